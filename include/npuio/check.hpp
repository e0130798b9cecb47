// Diagnosis of wrong results. docs/findings.md lists the codes.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "npuio/session.hpp"

namespace npuio {

enum class Severity : std::uint8_t { error, warning, note };

struct Finding {
  std::string code;
  Severity severity = Severity::note;
  std::string tensor;   ///< empty if the finding concerns the whole model
  std::string message;  ///< the evidence and the remedy
};

/// A tensor in the source and in the compiled model. Either may be missing.
struct TensorPair {
  bool is_input = false;
  std::optional<TensorDesc> source;
  std::optional<TensorDesc> compiled;
  std::string basis;  ///< "name", "decorated name", "producing layer", "shape", "position" or "values"
};

/// One output of the device against the source's.
struct Comparison {
  std::string tensor;
  double cosine = 0;
  double snr = 0;  ///< signal to noise, in dB
  double worst_error = 0;
  double saturated = 0;  ///< the fraction of values that the stored range clips
  bool agrees = false;
};

struct Report {
  std::vector<Finding> findings;
  std::vector<TensorPair> pairs;        ///< from diff and verify
  std::vector<Comparison> comparisons;  ///< from verify

  /// True if there is no error and no warning.
  [[nodiscard]] bool passed() const;
};

/// What compiling did to the inputs and outputs.
Report diff(const Model& source, const Model& compiled);

/// Faults that are detectable from one model, without its source.
Report check(const Model& model);

/// An image or .npy file, a frame, or an array as the compiled model's session takes it.
using InputData = std::variant<std::filesystem::path, Frame, Value>;
/// Device bytes, in a file or in memory.
using DumpData = std::variant<std::filesystem::path, std::span<const std::byte>>;

struct VerifyOptions {
  SessionOptions session;  ///< for the compiled model
  /// Its outputs, dumped on a board. If empty, the model is run on this machine's NPU.
  std::vector<DumpData> dumps;
  std::string dump_form;  ///< "device", "dense", "float32" or "source_order"; empty to infer it from the size
};

/// Compares the compiled model's results with the source's on the CPU, and names the fault that explains a mismatch.
Report verify(const std::filesystem::path& source, const std::filesystem::path& compiled,
              std::span<const InputData> inputs, const VerifyOptions& options = {});

/// Gives the compiled model's tensors the source's names, for each unambiguous pair in `report`.
void take_source_names(const Report& report, Model& compiled);

std::string to_json(const Report& report);
std::string to_text(const Report& report, const TextStyle& style = {});
std::string_view to_string(Severity severity);

}  // namespace npuio

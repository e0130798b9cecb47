// Reading a model's description. No vendor library is involved, and weights are not read.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "npuio/spec.hpp"
#include "npuio/tensor.hpp"

namespace npuio {

/// Inputs and outputs in the vendor runtime's order. On each side, names are unique and never empty.
struct Interface {
  std::vector<TensorDesc> inputs;
  std::vector<TensorDesc> outputs;

  /// Look-up by name or alias. Throws if there is no such tensor, or if an alias matches several.
  [[nodiscard]] const TensorDesc& input(std::string_view name) const;
  [[nodiscard]] const TensorDesc& output(std::string_view name) const;
};

enum class Device : std::uint8_t { npu, cpu };

/// A part of a model that runs as one unit.
struct Subgraph : Interface {
  std::string name;
  Device device = Device::npu;
  Attributes vendor;
  std::vector<std::string> operator_types;  ///< of a CPU subgraph, where the file lists them
  bool only_dequantizes = false;            ///< it converts an NPU's outputs to float, and does nothing else
};

/// A named entry point of a TFLite model. Its names for the tensors are their aliases.
struct Signature : Interface {
  std::string name;
  std::int64_t graph_index = 0;  ///< in the file; the model's own inputs and outputs are those of graph 0
};

/// An owning value: it keeps no reference to the file.
struct Model : Interface {
  std::string name;    ///< the path, or "model in memory"
  std::string format;  ///< "onnx", "tflite", "rknn", "tidl", "xmodel", "ncsdk" or "myriad"
  std::vector<Subgraph> subgraphs;
  std::vector<Signature> signatures;
  std::vector<Interface> shape_sets;  ///< each combination of shapes that a dynamic RKNN model allows
  HeadMeaning head;
  Attributes vendor;                            ///< target chip, compiler version and the like
  std::map<std::string, std::string> metadata;  ///< free text that the model's author stored
  std::vector<std::string> warnings;
  /// Where metadata or a sidecar file contradicts the model, or cannot be read. The model is believed.
  std::vector<std::string> conflicts;
};

struct LoadOptions {
  std::optional<std::filesystem::path> spec;  ///< instead of MODEL.npuio.yaml beside the model
  Spec overrides;                             ///< overrides the spec file
};

/// Reads a model file, a TIDL directory or a vendor's archive. The format is recognised by content.
Model load(const std::filesystem::path& path, const LoadOptions& options = {});
Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

/// What `npuio inspect --json` prints.
std::string to_json(const Model& model);

struct TextStyle {
  int columns = 100;
  bool color = false;
  bool verbose = false;  ///< also every vendor field, and the evidence for each inferred value
};

/// What `npuio inspect` prints. Control characters in the model's text are escaped.
std::string to_text(const Model& model, const TextStyle& style = {});

std::string_view to_string(Device device);

}  // namespace npuio

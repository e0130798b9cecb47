// The result for each frame, which `run` and `unpack` share.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "npuio/decode.hpp"

namespace npuio::app {

struct ResultOptions {
  int top_k = 5;
  /// Each output is saved there as a .npy file.
  std::optional<std::filesystem::path> output_directory;
};

/// One detection, one class of a classifier, or one class of a mask.
struct ResultEntry {
  std::int32_t class_index = 0;
  std::string label;  ///< empty if the class has none
  float score = 0;    ///< for segmentation, the class's fraction of the mask
  std::optional<Box> box;
  std::optional<std::int64_t> pixel_count;  ///< the class's cells in the mask
};

/// It holds no mask, so that a command's memory does not grow by one for each frame.
struct DecodedFrame {
  Task task = Task::detection;
  std::vector<ResultEntry> entries;
  std::optional<Size> mask_size;
};

/// The range of an output that is not decoded.
struct OutputSummary {
  std::string name;
  Shape shape;
  float lowest = 0;
  float highest = 0;
};

struct FrameResult {
  std::string name;
  std::variant<DecodedFrame, std::vector<OutputSummary>> content;
};

/// Whether the model has a head, or an open question about one.
bool has_head_information(const Model& model);

/// If the outputs cannot be decoded, it throws, unless `options.output_directory` makes the command useful without.
/// A head whose task has no decoder gives a warning and nothing.
std::optional<Decoder> create_decoder(const Model& model, std::vector<TensorDesc> outputs,
                                      std::optional<Size> input_size, const ResultOptions& options,
                                      const std::function<void(const std::string&)>& on_warning);

/// Throws if the head's task has no decoder, unless `options.output_directory` makes the command useful without.
void require_supported_head(const Model& model, const ResultOptions& options);

/// Reports metadata and sidecar files that were left out, for a command that opens no session.
void warn_of_conflicts(const Model& model, const std::function<void(const std::string&)>& on_warning);

DecodedFrame make_decoded_frame(const Found& found, const Decoder& decoder);

/// Omits outputs that are empty or not numeric.
std::vector<OutputSummary> summarize_outputs(std::span<const TensorDesc> descs, std::span<const Value> arrays);

}  // namespace npuio::app

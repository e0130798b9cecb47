// Output buffers to classes, boxes and masks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "npuio/image.hpp"
#include "npuio/model.hpp"
#include "npuio/value.hpp"

namespace npuio {

/// Corners, in the frame's pixels if a placement was given and in the input's otherwise.
struct Box {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
};

/// Decoder decodes the first three, and throws for the others.
enum class Task : std::uint8_t {
  classification,
  detection,
  segmentation,
  pose,  ///< boxes with key points, faces included
  instance_segmentation,
  rotated_detection,
  landmarks,  ///< key points with no box
  text_detection,
  text_recognition,
};

/// Decoded results for one image, sorted by descending score.
struct Found {
  Task task = Task::detection;
  std::vector<Box> boxes;             ///< for detection
  std::vector<float> scores;          ///< for segmentation, each class's fraction of the mask
  std::vector<std::int32_t> classes;  ///< the model's own indices
  /// For segmentation: a class per cell, row by row, over the part of the output that the frame covers.
  std::vector<std::int32_t> mask;
  Size mask_size;
};

struct DecodeOptions {
  /// Overrides what the model declares. The threshold is 0.25 and the IoU 0.45 where neither specifies them.
  HeadMeaning head;
  std::optional<Size> input_size;
  int top_k = 5;  ///< classes that a classifier reports
  /// The number of images that were run, for a list that holds the whole batch's rows.
  std::optional<std::int64_t> batch_size;
};

/// Reads device buffers as they are: quantized, padded or blocked. Any number of threads may call it at once.
class Decoder {
 public:
  /// Throws if the head is unknown or ambiguous; the message says how to resolve that.
  explicit Decoder(const Model& model, const DecodeOptions& options = {});
  explicit Decoder(std::vector<TensorDesc> outputs, const DecodeOptions& options = {});

  /// Raw memory of each output's descriptor. `item` selects one image of a batch.
  Found operator()(std::span<const std::span<const std::byte>> buffers, const std::optional<Placement>& placement = {},
                   std::int64_t item = 0) const;

  /// Arrays as a session returns them: in their logical order, dequantized or not, with dynamic shapes fixed.
  Found operator()(std::span<const Value> values, const std::optional<Placement>& placement = {},
                   std::int64_t item = 0) const;

  /// The same head, for the same outputs in another representation: with their shapes fixed, or as a runtime reports
  /// them.
  [[nodiscard]] Decoder rebound(std::vector<TensorDesc> outputs, std::optional<Size> input_size = {}) const;

  /// Empty if the class has none.
  [[nodiscard]] const std::string& label(std::int64_t class_index) const;
  /// Every setting in use, with its origin.
  [[nodiscard]] const HeadMeaning& head() const;
  [[nodiscard]] const std::vector<TensorDesc>& outputs() const;
  /// The number of images in the outputs; 1 while their shapes are dynamic.
  [[nodiscard]] std::int64_t batch() const;
  /// The number of images in these buffers or arrays. A list with an image column may hold more than batch().
  [[nodiscard]] std::int64_t batch(std::span<const std::span<const std::byte>> buffers) const;
  [[nodiscard]] std::int64_t batch(std::span<const Value> values, const std::optional<Placement>& placement = {}) const;

 private:
  class State;
  explicit Decoder(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

std::string_view to_string(Task task);

}  // namespace npuio

// A detector: a score filter and a box coder for each level, then NMS, then the mapping to the frame.
#pragma once

#include "decode/level.hpp"
#include "heads/head_decoder.hpp"

namespace npuio::heads {

/// Applies NMS to the candidates that a subclass collects, and maps them to the frame's pixels.
class Detector : public HeadDecoder {
 public:
  explicit Detector(const DecoderSetup& setup);

  [[nodiscard]] Found decode(decode::Buffers buffers, const std::optional<Placement>& placement,
                             std::int64_t item) const final;

 protected:
  /// Appends the boxes that score above the threshold, in input pixels.
  virtual void collect(decode::Buffers buffers, std::int64_t item,
                       std::vector<decode::Candidate>& candidates) const = 0;

 private:
  /// Throws for boxes that no detector gives: NaNs, or all in the wrong units.
  void check_boxes(std::span<const decode::Candidate> candidates) const;
  [[nodiscard]] Box to_frame(const Box& box, const std::optional<Placement>& placement) const;

  std::optional<Size> input_size_;
  TensorDesc box_output_;
  BoxUnits box_units_;
  std::optional<float> iou_;  ///< nothing if the model has done its own NMS
};

/// The rows that one box coder decodes.
struct LevelSetup {
  const DecoderSetup& decoder;
  const decode::FieldLocations& fields;
  int stride;             ///< 0 for a list or a fused output
  std::size_t map_index;  ///< of the stride, finest first
  int first_anchor;
};
using BoxCoderFactory = std::unique_ptr<decode::BoxCoder> (*)(const LevelSetup& level);

/// A detector for outputs whose columns are described by their meanings.
std::unique_ptr<HeadDecoder> create_detector(const DecoderSetup& setup, BoxCoderFactory create_box_coder);

/// For rows that hold finished coordinates: corners, a corner and a size, or a center and a size.
std::unique_ptr<decode::BoxCoder> create_coordinate_coder(const LevelSetup& level);
std::unique_ptr<HeadDecoder> create_coordinate_detector(const DecoderSetup& setup);

/// Throws if the input size is unknown.
Size require_input_size(const DecoderSetup& setup);

}  // namespace npuio::heads

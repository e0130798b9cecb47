// YOLOv3 and YOLOv4: feature maps with anchors. Their shapes are YOLOv5's, and their box formula is not.
#include "decode/scores.hpp"
#include "heads/common/feature_maps.hpp"
#include "heads/common/grid_boxes.hpp"
#include "heads/common/yolo_defaults.hpp"

namespace npuio::heads::yolov3 {
namespace {

struct BoxFormula {
  std::vector<float> anchors;
  ScoreKind kind;  ///< of the scores and the center; the size never has a sigmoid

  [[nodiscard]] float activate(float value) const { return kind == ScoreKind::logits ? decode::sigmoid(value) : value; }

  Box operator()(const BoxValues& values, const decode::GridCell& cell) const {
    const float x = cell.to_input_x(activate(values[0]));
    const float y = cell.to_input_y(activate(values[1]));
    const float* anchor = &anchors[2 * cell.anchor_index];
    return decode::make_centered_box(x, y, std::exp(values[2]) * anchor[0], std::exp(values[3]) * anchor[1]);
  }
};

HeadMatches match_outputs(const HeadMatchContext& context) {
  const FeatureLevels levels = find_feature_levels(context);
  auto match = bind_anchor_maps(context, levels, Head::yolov3);
  if (!match) return {};
  const bool is_activated = context.evidence[levels.get_finest()[0].output_index].is_probability();
  if (levels.has_several_strides() && !is_activated) match->evidence = {EvidenceLevel::candidate};
  return {*match};
}

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) {
  return create_detector(setup, create_anchor_coder<BoxFormula>);
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::yolov3,
          .aliases = {"yolov4"},
          .task = Task::detection,
          .defaults = {.input = kYoloInput, .nms = true, .anchors = get_coco_anchors()},
          .uses_grid = true,
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::yolov3

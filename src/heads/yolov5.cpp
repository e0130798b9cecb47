// YOLOv5 and YOLOv7: feature maps with anchors, or fused rows with objectness.
#include <algorithm>

#include "decode/scores.hpp"
#include "heads/common/feature_maps.hpp"
#include "heads/common/fused_rows.hpp"
#include "heads/common/grid_boxes.hpp"
#include "heads/common/yolo_defaults.hpp"

namespace npuio::heads::yolov5 {
namespace {

struct BoxFormula {
  std::vector<float> anchors;
  ScoreKind kind;  ///< one sigmoid covers the boxes and the scores

  [[nodiscard]] float activate(float value) const {
    return 2 * (kind == ScoreKind::logits ? decode::sigmoid(value) : value);
  }

  Box operator()(const BoxValues& values, const decode::GridCell& cell) const {
    const float x = cell.to_input_x(activate(values[0]) - 0.5F);
    const float y = cell.to_input_y(activate(values[1]) - 0.5F);
    const float width_root = activate(values[2]);
    const float height_root = activate(values[3]);
    const float* anchor = &anchors[2 * cell.anchor_index];
    return decode::make_centered_box(x, y, width_root * width_root * anchor[0], height_root * height_root * anchor[1]);
  }
};

HeadMatches match_maps(const HeadMatchContext& context) {
  const FeatureLevels levels = find_feature_levels(context);
  auto match = bind_anchor_maps(context, levels, Head::yolov5);
  if (!match) return {};
  const auto is_activated = [&](const auto& output) {
    return !output.second.has(Field::cx) || context.evidence[output.first].is_probability();
  };
  if (!levels.has_several_strides()) return {*match};
  // Without the sigmoid, nothing tells these maps from those of a head with another box formula.
  match->evidence = {EvidenceLevel::candidate};
  if (std::ranges::all_of(match->outputs, is_activated))
    match->evidence = {EvidenceLevel::shape,
                       "each stride has one map of 3 x (5 + classes) channels, all after a sigmoid"};
  return {*match};
}

HeadMatches match_rows(const HeadMatchContext& context) {
  const auto rows = find_fused_rows(context);
  if (!rows) return {};
  const std::span<const ColumnGroup> all_groups = context.evidence[rows->output_index].groups;
  const bool is_decoded = rows->box_kind == ValueKind::coordinate;
  // The fewest that a variant adds are a license plate's four corners.
  ClassColumnFacts facts{.minimum_extra_count = 8};
  std::span<const ColumnGroup> groups = rows->score_groups;
  bool has_objectness_group = false;
  if (is_decoded && !groups.empty()) {
    const bool is_constant_one = all_groups[all_groups.size() - groups.size() - 1].kind == ValueKind::constant;
    const bool is_separate = groups.size() > 1 && holds_finished_scores(groups[1]);
    has_objectness_group = is_constant_one || is_separate;
    if (is_separate) groups = groups.subspan(1);
    // With further groups, variants differ in their order, so only the column count is used.
    if (groups.size() == 1) facts.groups = groups;
  }
  EvidenceLevel maximum_level = EvidenceLevel::none;
  if (rows->row_count < 0 || (rows->rows_per_cell == 1 && !rows->are_columns_first))
    maximum_level = EvidenceLevel::candidate;
  if (rows->rows_per_cell == 3 || (has_objectness_group && maximum_level != EvidenceLevel::none))
    maximum_level = EvidenceLevel::graph;
  // Only this family's dynamic exports concatenate each stride's decoded rows.
  if (rows->row_count < 0 && !rows->are_columns_first && context.evidence[rows->output_index].has_levels_last &&
      is_decoded)
    maximum_level = EvidenceLevel::graph;
  if (groups.size() > 1 && !rows->prototypes) maximum_level = std::min(maximum_level, EvidenceLevel::candidate);
  // Rows that the graph did not decode are not coordinates.
  if (rows->box_kind == ValueKind::linear || rows->box_kind == ValueKind::probability)
    maximum_level = EvidenceLevel::none;
  return match_fused_rows(context, *rows, Head::yolov5, make_center_columns({{Field::objectness}}), facts,
                          maximum_level);
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  const HeadMatches matches = match_maps(context);
  return matches.empty() ? match_rows(context) : matches;
}

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) {
  return create_detector(setup, create_anchor_coder<BoxFormula>);
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::yolov5,
          .aliases = {"yolov7"},
          .task = Task::detection,
          .defaults = {.input = kYoloInput, .nms = true, .anchors = get_coco_anchors()},
          .uses_grid = true,
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::yolov5

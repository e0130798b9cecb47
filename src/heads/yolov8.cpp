// YOLOv8 and later: one box for each cell, as distances to its sides, with no objectness.
#include <fmt/format.h>

#include <algorithm>

#include "heads/common/feature_maps.hpp"
#include "heads/common/fused_rows.hpp"
#include "heads/common/grid_boxes.hpp"
#include "heads/common/tables.hpp"
#include "heads/common/yolo_defaults.hpp"

namespace npuio::heads::yolov8 {
namespace {

constexpr std::int64_t kBinCount = 16;              // PP-YOLOE has one more
constexpr std::int64_t kMinimumCommonBinCount = 8;  // PicoDet and NanoDet

bool is_box_width(std::int64_t width) { return width > 0 && width % 4 == 0 && width <= 4 * decode::kMaximumBinCount; }

struct BoxFormula {
  Box operator()(const BoxValues& distances, const decode::GridCell& cell) const {
    return {cell.to_input_x(0.5F - distances[0]), cell.to_input_y(0.5F - distances[1]),
            cell.to_input_x(0.5F + distances[2]), cell.to_input_y(0.5F + distances[3])};
  }
};

/// Attaches a table of all strides, which holds key points or angles. False if it can be neither.
bool add_shared_table(const HeadMatchContext& context, const FeatureMap& table, HeadMatch& match) {
  const std::int64_t width = table.channel_count;
  if (match.task.value_or(Task::detection) != Task::detection || (width != 1 && width % 3 != 0)) return false;
  if (width == 1 && is_score_sum(context.evidence[table.output_index])) return false;
  match.task = width == 1 ? Task::rotated_detection : Task::pose;
  match.keypoint_count = width / 3;
  match.outputs[table.output_index] =
      make_meaning({{width == 1 ? Field::angle : Field::keypoints, width}}, table.channel_axis);
  return true;
}

/// Appends the match, if the roles and the outputs beside the maps can be bound.
void add_map_match(const HeadMatchContext& context, const FeatureLevels& levels, std::span<const MapRole> roles,
                   HeadMatch match, HeadMatches& matches) {
  if (levels.shared.size() > 1 || (!levels.shared.empty() && !add_shared_table(context, levels.shared[0], match)))
    return;
  if (auto bound = bind_roles(context, levels, roles, std::move(match))) matches.push_back(std::move(*bound));
}

/// Each stride has one map of DFL bins, class scores and perhaps more.
HeadMatches match_joined_maps(const HeadMatchContext& context, const FeatureLevels& levels) {
  const FeatureMap& map = levels.get_finest()[0];
  const OutputEvidence& evidence = context.evidence[map.output_index];
  const std::span<const ColumnGroup> groups = evidence.groups;
  if (map.anchor_count != 1) return {};
  const std::int64_t first_width = groups.size() > 1 ? groups[0].count_columns(map.channel_count) : 0;
  const bool has_box_group = first_width > 0 && first_width % 4 == 0 && groups[0].kind == ValueKind::linear;
  std::int64_t box_width = has_box_group ? first_width : 4 * kBinCount;
  // With no other evidence, a declared class count gives the number of bins.
  const std::int64_t remaining_width =
      map.channel_count - stated_or(context.declared.values.classes, map.channel_count);
  const bool is_detection = !context.declared.values.task || context.declared.has_task(Task::detection);
  const bool could_be_bins = is_box_width(remaining_width) && remaining_width >= 4 * kMinimumCommonBinCount;
  if (!has_box_group && is_detection && levels.has_only_maps() && could_be_bins) box_width = remaining_width;
  if (!is_box_width(box_width)) return {};

  ClassColumnFacts facts{.column_count = map.channel_count - box_width, .prototypes = levels.prototypes};
  if (has_box_group) {
    facts.groups = groups.subspan(1);
    facts.class_count = groups[1].count_columns(map.channel_count);
  }
  // Other heads concatenate 4 box values and objectness, or the boxes of several anchors.
  const bool has_bins = box_width >= 4 * kMinimumCommonBinCount || (box_width == 4 && groups.size() == 2);
  const bool is_contradicted = evidence.is_probability() || groups[0].kind == ValueKind::coordinate ||
                               (groups.size() > 1 && (!has_box_group || !has_bins));
  // Rows of all strides are usually decoded already.
  if (levels.by_stride.contains(0) && !has_box_group) return {};
  HeadMatches matches;
  for (auto& [columns, match] : divide_class_columns(context, Head::yolov8, facts)) {
    if (is_contradicted) match.evidence = {};
    const MapRole role{join_columns(make_distance_columns(box_width / 4), columns)};
    add_map_match(context, levels, std::array{role}, std::move(match), matches);
  }
  return matches;
}

bool could_be_score_sum(const OutputEvidence& evidence) {
  return is_score_sum(evidence) ||
         (evidence.whole.kind == ValueKind::unknown && (!evidence.range || evidence.is_probability()));
}

bool could_be_angle(const OutputEvidence& evidence) {
  if (is_score_sum(evidence) || evidence.has_background_logit_range() || evidence.is_probability()) return false;
  return evidence.range || evidence.whole.kind != ValueKind::unknown;
}

/// `widths` are those of a box map, a class map, and any others.
void add_split_match(const HeadMatchContext& context, const FeatureLevels& levels, std::span<const std::int64_t> widths,
                     HeadMatches& matches) {
  const std::int64_t bin_count = widths[0] / 4;
  std::vector<MapRole> roles = {{make_distance_columns(bin_count), 1, could_be_boxes},
                                {{{Field::scores, widths[1]}}, 1, could_be_class_scores}};
  HeadMatch match{.head = Head::yolov8, .class_count = widths[1]};
  match.evidence = {
      EvidenceLevel::candidate,
      fmt::format("each stride has {} box values and {} class scores for each cell", widths[0], widths[1])};
  if (bin_count == 1 || bin_count == kMinimumCommonBinCount) match.evidence.level = EvidenceLevel::convention;
  if (bin_count == kBinCount || bin_count == kBinCount + 1) match.evidence.level = EvidenceLevel::shape;
  const auto limit_to_convention = [](HeadMatch weaker) {
    weaker.evidence.level = std::min(weaker.evidence.level, EvidenceLevel::convention);
    return weaker;
  };

  auto others = widths.subspan(2);
  if (levels.prototypes) {
    if (others.empty() || others[0] != levels.prototypes->channel_count) return;
    roles.push_back({{{Field::mask_coefficients, others[0]}}, 1, could_be_boxes});
    add_prototypes(*levels.prototypes, match);
    others = others.subspan(1);
  } else if (!others.empty() && others[0] % 3 == 0) {
    roles.push_back({{{Field::keypoints, others[0]}}, 1, could_be_boxes});
    match.task = Task::pose;
    match.keypoint_count = others[0] / 3;
    constexpr std::int64_t kCocoKeypointCount = 17;
    if (match.keypoint_count != kCocoKeypointCount) match = limit_to_convention(match);
    others = others.subspan(1);
  }
  if (others.empty()) return add_map_match(context, levels, roles, match, matches);
  if (others.size() != 1 || others[0] != 1) return;

  roles.push_back({{{Field::score_sum}}, 1, could_be_score_sum});
  const std::size_t first_added = matches.size();
  add_map_match(context, levels, roles, match, matches);
  // The sum of one class's probability is that probability, so their order does not matter.
  const auto is_probability = [&](const FeatureMap& map) {
    return map.channel_count != 1 || context.evidence[map.output_index].is_probability();
  };
  if (matches.size() > first_added && widths[1] == 1 && std::ranges::all_of(levels.get_finest(), is_probability))
    matches.back().ambiguity.reset();
  if (match.task) return;
  roles.back() = {{{Field::angle}}, 1, could_be_angle};
  match.task = Task::rotated_detection;
  match.evidence.text += ", and one channel that is not a probability";
  add_map_match(context, levels, roles, limit_to_convention(match), matches);
}

HeadMatches match_split_maps(const HeadMatchContext& context, const FeatureLevels& levels) {
  Shape widths;
  for (const FeatureMap& map : levels.get_finest()) widths.push_back(map.channel_count);
  std::ranges::sort(widths);
  HeadMatches matches;
  do {
    if (is_box_width(widths[0])) add_split_match(context, levels, widths, matches);
  } while (std::ranges::next_permutation(widths).found);
  if (!matches.empty() || widths.size() != 2 || std::ranges::count(widths, 4 * kBinCount) == 0) return matches;
  // The ranges contradict every role, so only a user who names the head gets the usual ones.
  const std::int64_t class_count = widths[0] + widths[1] - (4 * kBinCount);
  const std::array<MapRole, 2> roles = {{{make_distance_columns(kBinCount)}, {{{Field::scores, class_count}}}}};
  add_map_match(context, levels, roles, {Head::yolov8, {}, {}, class_count}, matches);
  return matches;
}

/// Decoded boxes and class scores of all strides, in two outputs.
HeadMatches match_two_tables(const HeadMatchContext& context) {
  const auto tables = find_box_and_score_tables(context);
  if (!tables || (tables->row_count >= 0 && count_rows_per_cell(tables->row_count, context.input.size) != 1)) return {};
  const OutputEvidence& boxes = context.evidence[tables->box_index];
  if (!could_be_coordinates(boxes) || boxes.box_format == BoxFormat::corners) return {};
  Evidence evidence{EvidenceLevel::candidate};
  if (tables->box_axis != get_last_axis(context.outputs[tables->box_index]) && boxes.range)
    evidence = {EvidenceLevel::convention, "a table of boxes with its columns first, beside one of class scores"};
  if (boxes.box_format && tables->row_count >= 0)
    evidence = {EvidenceLevel::graph, "the graph computes a center and a size for each cell, beside class scores"};
  return {tables->make_match(Head::yolov8, evidence, make_center_columns())};
}

HeadMatches match_rows(const HeadMatchContext& context) {
  const auto rows = find_fused_rows(context);
  if (!rows) return {};
  const OutputEvidence& evidence = context.evidence[rows->output_index];
  ClassColumnFacts facts{.has_rotation = evidence.has_rotation};
  const auto groups = rows->score_groups;
  const bool has_score_groups = !groups.empty() && rows->box_kind != ValueKind::linear && !groups[0].is_maximum &&
                                !groups[0].is_selected && (groups.size() == 1 || !holds_finished_scores(groups[1]));
  if (has_score_groups) {
    facts.groups = groups;
    facts.class_count = groups[0].count_columns(rows->columns.extent);
  }
  // With objectness, the scores' group would be narrower, or its channels would not be one layer's.
  const bool has_only_class_scores = groups.size() == 1 && groups[0].width == rows->columns.extent - 4;
  const bool has_cell_rows = rows->rows_per_cell == 1 || (rows->row_count < 0 && has_score_groups);
  EvidenceLevel maximum_level = EvidenceLevel::none;
  if (has_cell_rows) maximum_level = EvidenceLevel::candidate;
  if (has_cell_rows && (rows->are_columns_first || has_only_class_scores)) maximum_level = EvidenceLevel::graph;
  // One layer cannot compute the rows of several strides, so there it is a compiler's way to rescale them.
  const bool is_rescaled =
      evidence.last_operator == OperatorKind::weighted && context.outputs[rows->output_index].shape->size() == 3;
  const bool is_undecoded =
      (rows->box_kind == ValueKind::linear && !is_rescaled) || rows->box_kind == ValueKind::probability;
  if (is_undecoded || (!groups.empty() && !has_score_groups)) maximum_level = EvidenceLevel::none;
  const auto box = evidence.box_format == BoxFormat::corners ? make_corner_columns() : make_center_columns();
  return match_fused_rows(context, *rows, Head::yolov8, box, facts, maximum_level);
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  HeadMatches matches = match_two_tables(context);
  if (!matches.empty()) return matches;
  const FeatureLevels levels = find_feature_levels(context);
  const std::span<const FeatureMap> maps = levels.get_finest();
  const auto is_decoded = [&](const FeatureMap& map) {
    const OutputEvidence& evidence = context.evidence[map.output_index];
    return map.channel_count == 4 && levels.by_stride.contains(0) && could_be_coordinates(evidence);
  };
  constexpr std::size_t kMaximumMapCount = 4;
  if (maps.size() == 1) matches = match_joined_maps(context, levels);
  if (maps.size() > 1 && maps.size() <= kMaximumMapCount && std::ranges::none_of(maps, is_decoded))
    matches = match_split_maps(context, levels);
  return matches.empty() ? match_rows(context) : matches;
}

std::unique_ptr<decode::BoxCoder> create_box_coder(const LevelSetup& level) {
  if (!level.fields[Field::left] && level.stride == 0) return create_coordinate_coder(level);
  constexpr decode::BoxCoder::Fields kDistanceFields = {Field::left, Field::top, Field::right, Field::bottom};
  return std::make_unique<GridBoxCoder<BoxFormula>>(level, kDistanceFields, BoxFormula{});
}

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) {
  return create_detector(setup, create_box_coder);
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::yolov8,
          .aliases = {"yolov9", "yolo11", "yolov11"},
          .task = Task::detection,
          .defaults = {.input = kYoloInput, .nms = true},
          .uses_grid = true,
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::yolov8

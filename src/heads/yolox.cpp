// YOLOX: one box for each cell, as an offset and a logarithmic size, with objectness.
#include <cmath>

#include "heads/common/feature_maps.hpp"
#include "heads/common/fused_rows.hpp"
#include "heads/common/grid_boxes.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::yolox {
namespace {

struct BoxFormula {
  Box operator()(const BoxValues& values, const decode::GridCell& cell) const {
    return decode::make_centered_box(cell.to_input_x(values[0]), cell.to_input_y(values[1]),
                                     std::exp(values[2]) * cell.stride, std::exp(values[3]) * cell.stride);
  }
};

/// Whether the graph concatenates an undecoded box, one objectness column and class scores.
bool has_yolox_groups(const OutputEvidence& evidence, std::int64_t column_count) {
  const auto& groups = evidence.groups;
  return groups.size() == 3 && groups[0].kind == ValueKind::linear && groups[0].count_columns(column_count) == 4 &&
         groups[1].count_columns(column_count) == 1 && groups[1].kind == groups[2].kind;
}

constexpr std::string_view kGraphEvidence =
    "the graph concatenates 4 undecoded box columns, 1 objectness and the classes";

HeadMatches match_joined_maps(const HeadMatchContext& context, const FeatureLevels& levels) {
  const FeatureMap& map = levels.get_finest()[0];
  const OutputEvidence& evidence = context.evidence[map.output_index];
  HeadMatch match{.head = Head::yolox, .class_count = map.channel_count - 5};
  if (map.anchor_count != 1 || match.class_count < 1) return {};
  constexpr std::int64_t kCocoClassCount = 80;
  if (has_yolox_groups(evidence, map.channel_count)) {
    match.evidence = {EvidenceLevel::graph, std::string(kGraphEvidence)};
  } else if (evidence.groups.size() == 1 && !evidence.is_probability()) {
    match.evidence = {EvidenceLevel::candidate};
    if (match.class_count == kCocoClassCount && evidence.whole.kind == ValueKind::unknown)
      match.evidence = {EvidenceLevel::convention, "each stride has one map of 5 + 80 channels"};
  }
  const MapRole role{make_center_columns({{Field::objectness}, {Field::scores, match.class_count}})};
  const auto bound = bind_roles(context, levels, std::array{role}, match);
  return bound ? HeadMatches{*bound} : HeadMatches{};
}

HeadMatches match_split_maps(const HeadMatchContext& context, const FeatureLevels& levels) {
  std::int64_t class_count = -5;
  for (const FeatureMap& map : levels.get_finest()) class_count += map.channel_count;
  const std::array<MapRole, 3> roles = {{{make_center_columns(), 1, could_be_boxes},
                                         {{{Field::scores, class_count}}, 1, could_be_class_scores},
                                         {{{Field::objectness}}, 1, could_be_class_scores}}};
  const Evidence evidence{EvidenceLevel::convention,
                          "each stride has maps of 4 box values, objectness and class scores"};
  auto match = bind_roles(context, levels, roles, {Head::yolox, evidence, {}, class_count});
  if (!match) return {};
  if (class_count == 1) match->ambiguity.reset();  // the two scores are multiplied, so their order does not matter
  return {*match};
}

HeadMatches match_rows(const HeadMatchContext& context) {
  const auto rows = find_fused_rows(context);
  if (!rows || (rows->rows_per_cell != 1 && rows->row_count >= 0)) return {};
  const OutputEvidence& evidence = context.evidence[rows->output_index];
  ClassColumnFacts facts{.minimum_extra_count = 8};
  // Rows with objectness have the same shape whether or not the graph has added each cell's position.
  const bool is_undecoded = rows->box_kind == ValueKind::linear || rows->box_kind == ValueKind::unknown;
  EvidenceLevel maximum_level =
      is_undecoded && !rows->are_columns_first ? EvidenceLevel::candidate : EvidenceLevel::none;
  if (has_yolox_groups(evidence, rows->columns.extent)) {
    facts.groups = std::span(evidence.groups).last(1);
    maximum_level = EvidenceLevel::graph;
  }
  HeadMatches matches =
      match_fused_rows(context, *rows, Head::yolox, make_center_columns({{Field::objectness}}), facts, maximum_level);
  if (!facts.groups.empty() && !matches.empty()) matches[0].evidence.text = kGraphEvidence;
  return matches;
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  const FeatureLevels levels = find_feature_levels(context);
  if (!levels.has_only_maps() || levels.by_stride.contains(0) || context.outputs.size() == 1) {
    if (HeadMatches matches = match_rows(context); !matches.empty()) return matches;
  }
  if (!levels.has_only_maps()) return {};
  if (levels.get_finest().size() == 3) return match_split_maps(context, levels);
  return levels.get_finest().size() == 1 ? match_joined_maps(context, levels) : HeadMatches{};
}

std::unique_ptr<decode::BoxCoder> create_box_coder(const LevelSetup& level) {
  return std::make_unique<GridBoxCoder<BoxFormula>>(level, kCenterFields, BoxFormula{});
}

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) {
  return create_detector(setup, create_box_coder);
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::yolox,
          .task = Task::detection,
          .defaults = {.input = InputDefaults{ChannelOrder::bgr, Fit::letterbox_corner, 114, 1},
                       .nms = true,
                       .box_units = BoxUnits::pixels},
          .uses_grid = true,
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::yolox

// Any list of boxes that still needs NMS, with columns that are declared or that the graph shows.
#include <algorithm>

#include "heads/common/detector.hpp"
#include "heads/common/fused_rows.hpp"
#include "heads/common/tables.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::boxes {
namespace {

std::vector<Column> make_box_columns(BoxFormat format, const std::vector<Column>& others = {}) {
  return format == BoxFormat::corners ? make_corner_columns(others) : make_center_columns(others);
}

/// One match for the box format that the graph shows, or else a candidate with corners.
Evidence assess_box_format(const OutputEvidence& boxes, std::string text) {
  return {boxes.box_format ? EvidenceLevel::graph : EvidenceLevel::candidate, std::move(text)};
}

/// Rows of a box, the best score and its class.
HeadMatches match_best_class_rows(const HeadMatchContext& context) {
  const auto rows = find_fused_rows(context);
  constexpr std::int64_t kColumnCount = 6;
  if (!rows || context.outputs.size() != 1 || rows->columns.extent != kColumnCount) return {};
  const OutputEvidence& evidence = context.evidence[0];
  const auto& groups = evidence.groups;
  const bool is_shown = groups.size() >= 3 && groups.back().kind == ValueKind::index &&
                        groups[groups.size() - 2].is_maximum && !groups[0].is_selected;
  if (!is_shown && (rows->rows_per_cell == 0 || rows->are_columns_first || groups.size() > 1)) return {};
  const auto columns =
      make_box_columns(evidence.box_format.value_or(BoxFormat::corners), {{Field::score}, {Field::class_id}});
  return {{Head::boxes,
           is_shown ? assess_box_format(evidence, "the graph concatenates boxes, the best score and its class")
                    : Evidence{EvidenceLevel::candidate},
           {{0, make_meaning(columns, rows->columns.axis)}}}};
}

/// The same as three outputs.
HeadMatches match_best_class_outputs(const HeadMatchContext& context) {
  const auto list = find_split_list(context);
  if (!list || count_rows_per_cell(list->row_count, context.input.size) == 0) return {};
  const OutputEvidence& boxes = context.evidence[list->box_index];
  return {list->make_match(context, Head::boxes,
                           assess_box_format(boxes, "each cell has a box, the best score and its class"),
                           make_box_columns(boxes.box_format.value_or(BoxFormat::corners)))};
}

/// An SSD that decodes its priors in the graph. Its softmax has the background first.
HeadMatches match_decoded_priors(const HeadMatchContext& context) {
  const auto tables = find_box_and_score_tables(context);
  if (!tables || tables->scores.extent < 2) return {};
  const OutputEvidence& boxes = context.evidence[tables->box_index];
  if (!boxes.box_format || context.evidence[tables->score_index].whole.kind != ValueKind::distribution) return {};
  const Evidence evidence{EvidenceLevel::graph,
                          "the graph decodes boxes, beside a softmax over the background and classes"};
  HeadMatch match = tables->make_match(Head::boxes, evidence, make_box_columns(*boxes.box_format));
  match.class_count = tables->scores.extent - 1;
  match.outputs[tables->score_index].columns = {{Field::ignore}, {Field::scores, match.class_count}};
  return {match};
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  HeadMatches matches = match_best_class_rows(context);
  append_matches(matches, match_best_class_outputs(context));
  append_matches(matches, match_decoded_priors(context));
  return matches;
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::boxes,
          .task = Task::detection,
          .defaults = {.nms = true},
          .match_outputs = match_outputs,
          .create_decoder = create_coordinate_detector};
}

}  // namespace npuio::heads::boxes

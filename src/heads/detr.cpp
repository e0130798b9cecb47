// RT-DETR, D-FINE and RF-DETR: a normalized center and size for each query, with sigmoid scores and no NMS.
#include "heads/common/detector.hpp"
#include "heads/common/fused_rows.hpp"
#include "heads/common/tables.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::detr {
namespace {

constexpr std::int64_t kDefaultQueryCount = 300;

bool could_be_queries(const HeadMatchContext& context, std::int64_t row_count) {
  constexpr std::int64_t kMaximumQueryCount = 1000;
  return context.input.is_image && row_count <= kMaximumQueryCount &&
         count_rows_per_cell(row_count, context.input.size) == 0;
}

HeadMatches match_two_tables(const HeadMatchContext& context) {
  const auto tables = find_box_and_score_tables(context);
  if (!tables) return {};
  const OutputEvidence& boxes = context.evidence[tables->box_index];
  const OutputEvidence& scores = context.evidence[tables->score_index];
  const bool is_plausible = could_be_queries(context, tables->row_count) && could_be_coordinates(boxes) &&
                            scores.whole.kind != ValueKind::distribution && boxes.box_format != BoxFormat::corners;
  Evidence evidence{is_plausible ? EvidenceLevel::candidate : EvidenceLevel::none};
  // The original DETR has 100 queries and needs a softmax, whose last class is the background.
  if (is_plausible && tables->row_count == kDefaultQueryCount) {
    if (scores.get_score_kind() == ScoreKind::logits)
      evidence = {EvidenceLevel::convention, "300 queries each have a box and class logits"};
    if (boxes.whole.kind == ValueKind::probability)
      evidence = {EvidenceLevel::graph, "300 queries each have a box from a sigmoid, and class scores"};
  }
  return {tables->make_match(Head::detr, evidence, make_center_columns())};
}

HeadMatches match_rows(const HeadMatchContext& context) {
  const TensorDesc& desc = context.outputs[0];
  const auto axes = get_non_unit_axes(desc);
  if (axes.size() != 2 || axes[1].extent <= 4) return {};
  const auto& groups = context.evidence[0].groups;
  const bool has_sigmoid_boxes =
      groups.size() > 1 && groups[0].kind == ValueKind::probability && could_be_queries(context, axes[0].extent);
  const auto make_match = [&](const std::vector<Column>& scores, std::int64_t class_count, bool is_shown) {
    const Evidence evidence{EvidenceLevel::graph, "each query's box comes straight from a sigmoid"};
    return HeadMatch{Head::detr,
                     is_shown ? evidence : Evidence{},
                     {{0, make_meaning(make_center_columns(scores), axes[1].axis)}},
                     class_count};
  };
  const std::int64_t score_count = axes[1].extent - 4;
  const bool has_class_column = groups.back().kind == ValueKind::index;
  const bool has_class_scores = groups.size() == 2 && holds_finished_scores(groups[1]);
  // Six columns could also be two class scores, which the graph then shows.
  if (score_count == 2 && !has_class_scores)
    return {make_match({{Field::score}, {Field::class_id}}, 0, has_sigmoid_boxes && has_class_column)};
  return {make_match({{Field::scores, score_count}}, score_count, has_sigmoid_boxes && has_class_scores)};
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  return context.outputs.size() == 1 ? match_rows(context) : match_two_tables(context);
}

}  // namespace

HeadDescriptor make_descriptor() {
  // RT-DETR and D-FINE divide by 255, and RF-DETR uses ImageNet's mean and std.
  return {.head = Head::detr,
          .aliases = {"rtdetr", "rt-detr", "dfine", "d-fine", "rfdetr", "rf-detr"},
          .task = Task::detection,
          .defaults = {.input = InputDefaults{ChannelOrder::rgb, Fit::stretch, 0},
                       .box_units = BoxUnits::normalized,
                       .scores = ScoreKind::logits},
          .match_outputs = match_outputs,
          .create_decoder = create_coordinate_detector};
}

}  // namespace npuio::heads::detr

// YOLO-NAS, and PP-YOLOE without NMS: decoded corners and class scores of every cell, in two outputs.
#include "heads/common/detector.hpp"
#include "heads/common/fused_rows.hpp"
#include "heads/common/tables.hpp"
#include "heads/common/yolo_defaults.hpp"

namespace npuio::heads::yolo_nas {
namespace {

HeadMatches match_outputs(const HeadMatchContext& context) {
  const auto tables = find_box_and_score_tables(context);
  if (!tables) return {};
  const OutputEvidence& boxes = context.evidence[tables->box_index];
  const OutputEvidence& scores = context.evidence[tables->score_index];
  const bool is_plausible = count_rows_per_cell(tables->row_count, context.input.size) == 1 &&
                            could_be_coordinates(boxes) && boxes.box_format != BoxFormat::center_and_size &&
                            scores.whole.kind != ValueKind::distribution;
  Evidence evidence{is_plausible ? EvidenceLevel::candidate : EvidenceLevel::none};
  if (is_plausible && boxes.box_format)
    evidence = {EvidenceLevel::graph, "the graph computes two corners for each cell, beside class scores"};
  return {tables->make_match(Head::yolo_nas, evidence, make_corner_columns())};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::yolo_nas,
          .aliases = {"yolonas"},
          .task = Task::detection,
          .defaults = {.input = kYoloInput, .nms = true},
          .match_outputs = match_outputs,
          .create_decoder = create_coordinate_detector};
}

}  // namespace npuio::heads::yolo_nas

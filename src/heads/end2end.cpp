// Finished rows of corners, score and class: YOLOv10, YOLO26, and exports that include NMS.
#include "heads/common/detector.hpp"
#include "heads/common/fused_rows.hpp"
#include "heads/common/shapes.hpp"
#include "heads/common/tables.hpp"
#include "heads/common/yolo_defaults.hpp"

namespace npuio::heads::end2end {
namespace {

constexpr std::int64_t kColumnCount = 6;
constexpr std::int64_t kDefaultRowCount = 300;
constexpr std::int64_t kMaximumRowCount = 1000;

/// Whether the graph selects rows of decoded boxes, and follows them with their scores.
bool has_selected_rows(const OutputEvidence& evidence) {
  const auto& groups = evidence.groups;
  const bool has_boxes = groups[0].kind == ValueKind::coordinate || groups[0].kind == ValueKind::mixed;
  return groups.size() >= 3 && has_boxes && groups[0].is_selected && groups[1].is_selected &&
         groups[1].kind != ValueKind::index && groups[2].kind == ValueKind::index;
}

/// Gives the columns after the class a meaning. False if nothing shows which.
bool bind_extra_columns(const HeadMatchContext& context, std::size_t index, HeadMatch& match) {
  std::vector<Column>& columns = match.outputs[index].columns;
  const std::int64_t extra_count = get_last_extent(context.outputs[index]) - kColumnCount;
  const auto prototypes = context.outputs.size() == 2 ? find_prototypes(context, 1 - index) : std::nullopt;
  const OutputEvidence& evidence = context.evidence[index];
  constexpr std::int64_t kCocoKeypointColumnCount = 17 * 3;
  if (extra_count == 0) return context.outputs.size() == 1;
  if (prototypes && prototypes->channel_count == extra_count) {
    columns.push_back({Field::mask_coefficients, extra_count});
    add_prototypes(*prototypes, match);
  } else if (extra_count == 1 && (evidence.has_rotation || context.declared.has_task(Task::rotated_detection))) {
    columns = make_center_columns({{Field::score}, {Field::class_id}, {Field::angle}});
    match.task = Task::rotated_detection;
  } else if (context.declared.has_task(Task::pose) ||
             (extra_count == kCocoKeypointColumnCount && has_selected_rows(evidence))) {
    columns.push_back({Field::keypoints, extra_count});
    match.task = Task::pose;
    if (extra_count == kCocoKeypointColumnCount) match.keypoint_count = extra_count / 3;
  } else {
    columns.push_back({Field::ignore, extra_count});
    return false;
  }
  return true;
}

HeadMatches match_rows(const HeadMatchContext& context) {
  if (context.outputs.size() > 2) return {};
  const std::size_t index = context.outputs.size() == 2 && find_prototypes(context, 0) ? 1 : 0;
  const TensorDesc& desc = context.outputs[index];
  const auto axes = get_non_unit_axes(desc);
  if (axes.size() > 2 || get_last_extent(desc) < kColumnCount || desc.shape->size() < 2) return {};
  const auto columns = make_corner_columns({{Field::score}, {Field::class_id}});
  HeadMatch match{Head::end2end, {}, {{index, make_meaning(columns, get_last_axis(desc))}}};
  const bool are_columns_known = bind_extra_columns(context, index, match);
  const OutputEvidence& evidence = context.evidence[index];
  const bool is_list = axes.size() == 2 && axes[0].extent <= kMaximumRowCount && context.input.is_image &&
                       (axes[0].extent < 0 || count_rows_per_cell(axes[0].extent, context.input.size) == 0);
  // Boxes that come straight from a sigmoid are centers and sizes.
  const ValueKind box_kind = evidence.groups[0].kind;
  const bool is_contradicted =
      box_kind == ValueKind::probability || box_kind == ValueKind::distribution || box_kind == ValueKind::linear;
  if (!is_list || is_contradicted || (!are_columns_known && !has_selected_rows(evidence))) return {match};
  match.evidence = {EvidenceLevel::candidate};
  if (are_columns_known && axes[0].extent == kDefaultRowCount)
    match.evidence = {EvidenceLevel::convention, "the output is a list of 300 rows"};
  if (are_columns_known && has_selected_rows(evidence))
    match.evidence = {EvidenceLevel::graph, "the graph selects rows of decoded boxes, scores and classes"};
  return {match};
}

HeadMatches match_split_list(const HeadMatchContext& context) {
  const auto list = find_split_list(context);
  if (!list || count_rows_per_cell(list->row_count, context.input.size) > 0) return {};
  // TensorRT's NMS gives its count first. TensorFlow's, which has y before x, gives it last.
  const bool is_tensorflow =
      list->count_index &&
      (list->count_index != 0 || is_named_like(context.outputs[list->box_index], {"detection_boxes"}));
  Evidence evidence{is_tensorflow ? EvidenceLevel::candidate : EvidenceLevel::convention,
                    "separate outputs hold the boxes, scores and classes of one list"};
  if (context.evidence[list->box_index].last_operator_type == "EfficientNMS_TRT")
    evidence = {EvidenceLevel::graph, "the outputs come from EfficientNMS_TRT"};
  return {list->make_match(context, Head::end2end, evidence, make_corner_columns())};
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  return context.outputs.size() > 2 ? match_split_list(context) : match_rows(context);
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::end2end,
          .aliases = {"yolov10", "yolo26"},
          .task = Task::detection,
          .defaults = {.input = kYoloInput},
          .match_outputs = match_outputs,
          .create_decoder = create_coordinate_detector};
}

}  // namespace npuio::heads::end2end

// YOLOv7's export with NMS: one list for the whole batch, of image index, corners, class and score.
#include "heads/common/detector.hpp"
#include "heads/common/shapes.hpp"
#include "heads/common/yolo_defaults.hpp"

namespace npuio::heads::yolov7_end2end {
namespace {

HeadMatches match_outputs(const HeadMatchContext& context) {
  const auto columns = join_columns({{Field::image}}, make_corner_columns({{Field::class_id}, {Field::score}}));
  const TensorDesc& desc = context.outputs[0];
  if (context.outputs.size() != 1 || get_non_unit_axes(desc).size() > 2 || get_last_extent(desc) != std::ssize(columns))
    return {};
  const auto& groups = context.evidence[0].groups;
  Evidence evidence;
  const bool is_list = desc.shape->size() == 2 && (*desc.shape)[0].value != 1 && context.input.is_image;
  if (is_list && (groups.size() > 1 || groups[0].kind == ValueKind::unknown)) evidence = {EvidenceLevel::candidate};
  if (is_list && groups.size() == 4 && groups[1].is_selected && groups[2].kind == ValueKind::index &&
      groups[3].is_selected)
    evidence = {EvidenceLevel::graph, "the graph concatenates an image index with selected boxes, classes and scores"};
  return {{Head::yolov7_end2end, evidence, {{0, make_meaning(columns, get_last_axis(desc))}}}};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::yolov7_end2end,
          .task = Task::detection,
          .defaults = {.input = kYoloInput, .box_units = BoxUnits::pixels},
          .match_outputs = match_outputs,
          .create_decoder = create_coordinate_detector};
}

}  // namespace npuio::heads::yolov7_end2end

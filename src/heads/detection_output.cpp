// OpenVINO's and Caffe's DetectionOutput: rows of image index, class, score and normalized corners.
#include "heads/common/detector.hpp"
#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::detection_output {
namespace {

HeadMatches match_outputs(const HeadMatchContext& context) {
  using enum Field;
  const std::vector<Column> columns = {{image}, {class_id}, {score}, {x1}, {y1}, {x2}, {y2}};
  const TensorDesc& desc = context.outputs[0];
  const std::size_t axis_count = get_non_unit_axes(desc).size();
  if (context.outputs.size() != 1 || axis_count > 2 || get_last_extent(desc) != std::ssize(columns)) return {};
  Evidence evidence;
  if (axis_count == 2 && context.evidence[0].whole.kind == ValueKind::unknown) evidence = {EvidenceLevel::candidate};
  if (evidence.level != EvidenceLevel::none && desc.shape->size() == 4)
    evidence = {EvidenceLevel::convention, "the output is [1, 1, rows, 7]"};
  if (context.evidence[0].last_operator_type == "DetectionOutput")
    evidence = {EvidenceLevel::graph, "the output comes from DetectionOutput"};
  return {{Head::detection_output, evidence, {{0, make_meaning(columns, get_last_axis(desc))}}}};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::detection_output,
          .aliases = {"detectionoutput"},
          .task = Task::detection,
          .defaults = {.box_units = BoxUnits::normalized},
          .match_outputs = match_outputs,
          .create_decoder = create_coordinate_detector};
}

}  // namespace npuio::heads::detection_output

// The four outputs of TFLite_Detection_PostProcess, or of TensorFlow's combined NMS.
#include <algorithm>

#include "heads/common/detector.hpp"
#include "heads/common/shapes.hpp"
#include "heads/common/tables.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::tflite_ssd {
namespace {

/// In the order of the operator's outputs.
enum Role : std::int8_t { kUnknown = -1, kBoxes, kClasses, kScores, kCount };
using Roles = std::vector<std::int64_t>;

std::vector<Column> get_box_columns() { return {{Field::y1}, {Field::x1}, {Field::y2}, {Field::x2}}; }

/// The operator's outputs are named after it, with ":1" to ":3" after all but the first.
std::int64_t get_role_from_name(const std::string& name) {
  if (!name.starts_with("TFLite_Detection_PostProcess")) return kUnknown;
  return name.ends_with('s') ? kBoxes : std::max(0, name.back() - '0');
}

bool is_from_detection_operator(const HeadMatchContext& context, std::size_t index) {
  const OutputEvidence& evidence = context.evidence[index];
  // A reader may know the operator's order although the file names no operator.
  return context.outputs[index].producer.empty() ? evidence.last_operator_type.empty()
                                                 : evidence.last_operator == OperatorKind::detection;
}

HeadMatch make_match(const HeadMatchContext& context, const Roles& roles, Evidence evidence) {
  const auto find_output = [&](Role role) {
    return static_cast<std::size_t>(std::ranges::find(roles, role) - roles.begin());
  };
  const SplitList list{find_output(kBoxes), find_output(kScores), find_output(kClasses), find_output(kCount)};
  HeadMatch match = list.make_match(context, Head::tflite_ssd, std::move(evidence), get_box_columns());
  if (!context.outputs[list.box_index].shape) match.outputs[list.box_index].axis.reset();
  return match;
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  const auto outputs = context.outputs;
  if (outputs.size() != 4) return {};
  const Roles operator_order = {kBoxes, kClasses, kScores, kCount};
  Roles roles;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const auto& output_index = outputs[index].details.layer.output_index;
    const bool is_known = output_index && is_from_detection_operator(context, index);
    roles.push_back(is_known ? *output_index : get_role_from_name(outputs[index].name));
  }
  if (std::ranges::is_permutation(roles, operator_order))
    return {
        make_match(context, roles, {EvidenceLevel::graph, "the outputs are those of TFLite_Detection_PostProcess"})};

  if (const auto list = find_split_list(context); list && list->count_index) {
    const bool is_tensorflow = list->count_index != 0 || is_named_like(outputs[list->box_index], {"detection_boxes"});
    const Evidence evidence{is_tensorflow ? EvidenceLevel::convention : EvidenceLevel::candidate,
                            "the outputs are named as TensorFlow's combined NMS names them"};
    return {list->make_match(context, Head::tflite_ssd, evidence, get_box_columns())};
  }
  // Classes and scores share a shape. The other two outputs select one of the operator's two orders, but combined NMS
  // has a third, so this is not enough to select the head.
  const auto is_boxes = [](const TensorDesc& desc) {
    return get_last_extent(desc) == 4 && get_non_unit_axes(desc).size() == 2;
  };
  const auto is_count = [](const TensorDesc& desc) { return desc.shape && get_non_unit_axes(desc).empty(); };
  if (is_boxes(outputs[0]) && is_count(outputs[3])) {
    // Only combined NMS counts in integers.
    const Roles order = holds_integers(outputs[3]) ? Roles{kBoxes, kScores, kClasses, kCount} : operator_order;
    return {make_match(context, order, {EvidenceLevel::candidate})};
  }
  if (is_boxes(outputs[1]) && is_count(outputs[2]))
    return {make_match(context, {kScores, kBoxes, kCount, kClasses}, {EvidenceLevel::candidate})};
  return {};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::tflite_ssd,
          .aliases = {"tflite_detection_postprocess"},
          .task = Task::detection,
          .defaults = {.box_units = BoxUnits::normalized, .omits_background = true},
          .match_outputs = match_outputs,
          .create_decoder = create_coordinate_detector};
}

}  // namespace npuio::heads::tflite_ssd

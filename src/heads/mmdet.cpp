// MMDetection's `dets`, which are rows of corners and score, and `labels`.
#include "heads/common/detector.hpp"
#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::mmdet {
namespace {

HeadMatches match_outputs(const HeadMatchContext& context) {
  if (context.outputs.size() != 2) return {};
  const std::vector<Column> columns = make_corner_columns({{Field::score}});
  for (const std::size_t index : {0, 1}) {
    const TensorDesc& dets = context.outputs[index];
    const TensorDesc& labels = context.outputs[1 - index];
    const auto det_axes = get_non_unit_axes(dets);
    const auto label_axes = get_non_unit_axes(labels);
    if (get_last_extent(dets) != std::ssize(columns) || det_axes.size() > 2 || !labels.shape) continue;
    const std::int64_t row_count = det_axes.size() == 2 ? det_axes[0].extent : 1;
    const std::int64_t label_count = label_axes.empty() ? 1 : label_axes.back().extent;
    if (row_count != label_count) continue;
    const bool holds_classes = holds_integers(labels) || is_named_like(labels, {"label", "class"});
    const Evidence evidence{holds_classes ? EvidenceLevel::shape : EvidenceLevel::candidate,
                            "one output has rows of five, and the other a class for each row"};
    // Two plain layers are not a list.
    const bool is_layer_output = context.evidence[index].whole.kind == ValueKind::linear || det_axes.size() < 2;
    return {{Head::mmdet,
             is_layer_output ? Evidence{} : evidence,
             {{index, make_meaning(columns, get_last_axis(dets))}, {1 - index, make_meaning({{Field::class_id}})}}}};
  }
  return {};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::mmdet,
          .aliases = {"mmdetection"},
          .task = Task::detection,
          .defaults = {.default_box_units = BoxUnits::pixels, .integer_output = "labels"},
          .match_outputs = match_outputs,
          .create_decoder = create_coordinate_detector};
}

}  // namespace npuio::heads::mmdet

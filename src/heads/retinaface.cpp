// RetinaFace: offsets from two priors for each cell, a softmax with the background first, and five face points.
#include "heads/common/tables.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::retinaface {
namespace {

constexpr std::int64_t kKeypointCount = 5;
constexpr int kRowsPerCell = 2;

HeadMatches match_outputs(const HeadMatchContext& context) {
  const std::vector<Column> keypoints = {{Field::keypoints, 2 * kKeypointCount}};
  const auto binding =
      bind_tables(context, {{{Field::ignore}, {Field::score}}, make_center_columns(), keypoints}, kRowsPerCell);
  constexpr std::int64_t kMinimumRowCount = 100;
  if (!binding || !context.input.is_image || (binding->row_count >= 0 && binding->row_count < kMinimumRowCount))
    return {};
  const Evidence evidence{EvidenceLevel::shape, "each prior has 2 scores, 4 box values and 5 points"};
  return {{Head::retinaface, evidence, binding->outputs, 1, kKeypointCount}};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::retinaface,
          .task = Task::pose,
          .defaults = {.input = InputDefaults{ChannelOrder::bgr, Fit::letterbox, 0}, .nms = true},
          .match_outputs = match_outputs};
}

}  // namespace npuio::heads::retinaface

// YuNet: for each stride, class scores, objectness, boxes and five face points.
#include "heads/common/tables.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::yunet {
namespace {

constexpr std::int64_t kKeypointCount = 5;

HeadMatches match_outputs(const HeadMatchContext& context) {
  const std::vector<Column> keypoints = {{Field::keypoints, 2 * kKeypointCount}};
  const auto binding =
      bind_tables(context, {{{Field::score}}, {{Field::objectness}}, make_center_columns(), keypoints}, 1);
  if (!binding || binding->level_count < 2) return {};
  const Evidence evidence{EvidenceLevel::shape, "each stride has tables of two scores, 4 box values and 5 points"};
  return {{Head::yunet, evidence, binding->outputs, 1, kKeypointCount}};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::yunet,
          .task = Task::pose,
          .defaults = {.input = InputDefaults{ChannelOrder::bgr, Fit::letterbox_corner, 0, 1}, .nms = true},
          .match_outputs = match_outputs};
}

}  // namespace npuio::heads::yunet

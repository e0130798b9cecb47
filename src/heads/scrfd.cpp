// SCRFD: for each stride, two rows for each cell of a score, distances and five face points.
#include <algorithm>

#include "heads/common/tables.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::scrfd {
namespace {

constexpr std::int64_t kKeypointCount = 5;
constexpr int kRowsPerCell = 2;

HeadMatches match_outputs(const HeadMatchContext& context) {
  const std::vector<Column> keypoints = {{Field::keypoints, 2 * kKeypointCount}};
  const auto binding = bind_tables(context, {{{Field::score}}, make_distance_columns(1), keypoints}, kRowsPerCell);
  if (!binding || binding->level_count < 2) return {};
  // With one row for each cell, the same widths could be ten classes, boxes and objectness.
  const auto has_other_stride = [](const auto& output) { return output.second.stride == 0; };
  if (binding->row_count >= 0 && context.input.size && std::ranges::any_of(binding->outputs, has_other_stride))
    return {};
  const Evidence evidence{EvidenceLevel::shape, "each stride has tables of one score, 4 distances and 5 points"};
  return {{Head::scrfd, evidence, binding->outputs, 1, kKeypointCount}};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::scrfd,
          .task = Task::pose,
          .defaults = {.input = InputDefaults{ChannelOrder::rgb, Fit::letterbox_corner, 0}, .nms = true},
          .match_outputs = match_outputs};
}

}  // namespace npuio::heads::scrfd

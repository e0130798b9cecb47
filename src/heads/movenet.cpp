// MoveNet: COCO's 17 points as y, x and score, or as heat maps.
#include "heads/common/feature_maps.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::movenet {
namespace {

constexpr std::int64_t kKeypointCount = 17;

HeadMatches make_match(std::string text, std::vector<Column> columns, int axis, int stride = 0) {
  return {{Head::movenet,
           {EvidenceLevel::convention, std::move(text)},
           {{0, make_meaning(std::move(columns), axis, stride)}},
           1,
           kKeypointCount}};
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  if (context.outputs.size() != 1 || !context.input.is_image) return {};
  const TensorDesc& desc = context.outputs[0];
  const auto axes = get_non_unit_axes(desc);
  const auto has_extents = [&](std::int64_t rows, std::int64_t columns) {
    return axes.size() == 2 && axes[0].extent == rows && axes[1].extent == columns;
  };
  if (has_extents(kKeypointCount, 3) && desc.shape->size() == 4)
    return make_match("the output is [1, 1, 17, 3]", {{Field::keypoints, 3}}, axes[1].axis);
  constexpr std::int64_t kPersonCount = 6;
  using enum Field;
  const std::vector<Column> person = {{keypoints, 3 * kKeypointCount}, {y1}, {x1}, {y2}, {x2}, {score}};
  if (has_extents(kPersonCount, count_columns(person)))
    return make_match("the output is [1, 6, 56]", person, axes[1].axis);

  constexpr int kStride = 4;
  const FeatureLevels levels = find_feature_levels(context);
  if (!levels.by_stride.contains(kStride) || levels.get_finest()[0].channel_count != kKeypointCount) return {};
  HeadMatches matches = make_match("the output is 17 sigmoid heat maps at stride 4", {{keypoints, kKeypointCount}},
                                   levels.get_finest()[0].channel_axis, kStride);
  if (context.evidence[0].whole.kind != ValueKind::probability) matches[0].evidence = {EvidenceLevel::candidate};
  return matches;
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::movenet,
          .task = Task::pose,
          .defaults = {.input = InputDefaults{ChannelOrder::rgb, Fit::letterbox, 0}},
          .match_outputs = match_outputs};
}

}  // namespace npuio::heads::movenet

// FOMO: a softmax grid at stride 8, background first, that marks the centers of objects.
#include "heads/common/feature_maps.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::fomo {
namespace {

constexpr int kStride = 8;

HeadMatches match_outputs(const HeadMatchContext& context) {
  if (context.outputs.size() != 1) return {};
  const FeatureLevels levels = find_feature_levels(context);
  if (!levels.by_stride.contains(kStride) || levels.get_finest()[0].channel_count < 2) return {};
  const FeatureMap& map = levels.get_finest()[0];
  const std::int64_t class_count = map.channel_count - 1;
  // Labels may include the background.
  const bool counts_background = context.declared.get_class_count() == map.channel_count;
  // A coarse segmentation has the same graph, so this is never more than a candidate.
  const Evidence evidence{context.evidence[0].is_probability() ? EvidenceLevel::candidate : EvidenceLevel::none};
  const std::vector<Column> columns = {{Field::ignore}, {Field::scores, class_count}};
  return {{Head::fomo,
           evidence,
           {{0, make_meaning(columns, map.channel_axis, kStride)}},
           counts_background ? map.channel_count : class_count}};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::fomo, .task = Task::detection, .match_outputs = match_outputs};
}

}  // namespace npuio::heads::fomo

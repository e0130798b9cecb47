// BlazeFace and MediaPipe's other detectors: offsets of a box and its points from each prior, and one logit.
#include "heads/common/tables.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::blazeface {
namespace {

constexpr std::int64_t kMinimumKeypointCount = 4;
constexpr std::int64_t kMaximumKeypointCount = 13;  // wider rows are DFL bins
constexpr std::int64_t kMinimumRowCount = 500;

HeadMatches match_outputs(const HeadMatchContext& context) {
  if (!context.input.is_image) return {};
  for (std::int64_t count = kMinimumKeypointCount; count <= kMaximumKeypointCount; ++count) {
    auto binding = bind_tables(context, {{{Field::score}}, make_center_columns({{Field::keypoints, 2 * count}})}, 1);
    if (!binding || binding->row_count < kMinimumRowCount) continue;
    for (auto& [index, meaning] : binding->outputs) {
      const bool is_table = context.outputs[index].shape->size() <= 3;
      if (!is_table || (meaning.has(Field::cx) && context.evidence[index].is_probability())) return {};
      meaning.stride = 0;  // the priors for each cell differ from stride to stride
    }
    const Evidence evidence{EvidenceLevel::convention, "each prior has one score, and a box with pairs of coordinates"};
    return {{Head::blazeface, evidence, binding->outputs, 1, count}};
  }
  return {};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::blazeface,
          .task = Task::pose,
          .defaults = {.input = InputDefaults{ChannelOrder::rgb, Fit::letterbox, 0},
                       .nms = true,
                       .scores = ScoreKind::logits},
          .match_outputs = match_outputs};
}

}  // namespace npuio::heads::blazeface

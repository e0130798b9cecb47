// The coordinates of a fixed set of points on one crop, with no box.
#include <fmt/format.h>

#include <array>

#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::landmarks {
namespace {

struct LandmarkModel {
  std::int64_t value_count;
  std::int64_t keypoint_count;
  bool needs_presence_output;  ///< the count alone is too common
};

constexpr auto kLandmarkModels = std::to_array<LandmarkModel>({
    {1434, 478, false},  // face mesh with irises
    {1404, 468, false},  // face mesh
    {195, 39, true},     // body: x, y, z, visibility and presence
    {63, 21, true},      // hand
    {212, 106, false},   // face, in two dimensions
    {136, 68, false},
});

HeadMatch make_match(std::size_t index, const NonUnitAxis& values, std::int64_t keypoint_count, Evidence evidence) {
  return {Head::landmarks,
          std::move(evidence),
          {{index, make_meaning({{Field::keypoints, values.extent}}, values.axis)}},
          0,
          keypoint_count};
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  if (!context.input.is_image) return {};
  std::map<std::int64_t, std::size_t> vectors;  // the first output of each length
  for (std::size_t index = 0; index < context.outputs.size(); ++index) {
    const auto values = find_vector_axis(context.outputs[index]);
    if (values && context.evidence[index].whole.kind != ValueKind::distribution) vectors.emplace(values->extent, index);
  }
  for (const LandmarkModel& model : kLandmarkModels) {
    const auto found = vectors.find(model.value_count);
    if (found == vectors.end() || (model.needs_presence_output && !vectors.contains(1))) continue;
    const TensorDesc& desc = context.outputs[found->second];
    if (is_named_like(desc, {"logit", "class"})) continue;
    const Evidence evidence{EvidenceLevel::convention, fmt::format("{} values are the {} points of a known family",
                                                                   model.value_count, model.keypoint_count)};
    return {make_match(found->second, *find_vector_axis(desc), model.keypoint_count, evidence)};
  }
  // Any other vector may be points, of two coordinates unless their number is declared.
  if (context.outputs.size() != 1 || vectors.empty()) return {};
  const std::int64_t value_count = vectors.begin()->first;
  const std::int64_t keypoint_count = stated_or(context.declared.values.keypoint_count, value_count / 2);
  if (keypoint_count < 2 || value_count % keypoint_count != 0) return {};
  constexpr std::int64_t kMaximumValueCount = 250;
  const bool is_plausible = value_count <= kMaximumValueCount && value_count % 2 == 0;
  return {make_match(0, *find_vector_axis(context.outputs[0]), keypoint_count,
                     {is_plausible ? EvidenceLevel::candidate : EvidenceLevel::none})};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::landmarks, .task = Task::landmarks, .match_outputs = match_outputs};
}

}  // namespace npuio::heads::landmarks

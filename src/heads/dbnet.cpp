// DBNet, as PaddleOCR detects text with: one probability for each input pixel.
#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::dbnet {
namespace {

HeadMatches match_outputs(const HeadMatchContext& context) {
  const TensorDesc& desc = context.outputs[0];
  const auto axes = get_non_unit_axes(desc);
  if (context.outputs.size() != 1 || axes.size() != 2 || desc.shape->size() < 3 || holds_integers(desc)) return {};
  const OutputEvidence& output = context.evidence[0];
  const Size input = context.input.size.value_or(Size{-1, -1});
  const bool has_input_size = axes[0].extent < 0 || (axes[0].extent == input.height && axes[1].extent == input.width);
  Evidence evidence;
  const bool could_be_probability = output.is_probability() || !output.get_score_kind();
  if (context.input.is_image && has_input_size && could_be_probability) evidence = {EvidenceLevel::candidate};
  constexpr std::size_t kPyramidLevelCount = 4;
  if (evidence.level != EvidenceLevel::none && output.whole.kind == ValueKind::probability &&
      output.upsampling_count == 2 && output.pyramid_level_count == kPyramidLevelCount) {
    evidence = {EvidenceLevel::graph,
                "one sigmoid channel follows two transposed convolutions of four concatenated maps"};
  }
  return {{Head::dbnet, evidence, {{0, make_meaning({{Field::score}})}}}};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::dbnet, .task = Task::text_detection, .match_outputs = match_outputs};
}

}  // namespace npuio::heads::dbnet

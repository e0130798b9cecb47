// CTC text recognition: a score for each symbol, and for a blank, at each step along a line of text.
#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::ctc {
namespace {

constexpr std::int64_t kMinimumSymbolCount = 11;  // digits and the blank

/// The two axes other than the batch, which may be first or between them.
std::vector<NonUnitAxis> get_sequence_axes(const TensorDesc& desc) {
  auto axes = get_non_unit_axes(desc);
  const bool are_steps_first =
      axes.size() == 1 && desc.shape->size() == 3 && (*desc.shape)[0].value > 1 && axes[0].axis == 2;
  if (are_steps_first) axes.insert(axes.begin(), {0, (*desc.shape)[0].value});
  return axes;
}

/// Whether the input is one line of text, and `step_count` its width or a fraction of that.
bool reads_text_line(const InputFacts& input, std::int64_t step_count) {
  constexpr int kMaximumHeight = 64;
  constexpr int kGrayHeight = 32;  // other one-channel strips are spectrograms
  if (!input.is_image || !input.size || input.input_count != 1 || step_count < 1) return false;
  const auto [height, width] = *input.size;
  const bool is_strip =
      height <= kMaximumHeight && width >= 2 * height && (input.channel_count != 1 || height == kGrayHeight);
  return is_strip && (step_count == width || (step_count <= width / 3 && step_count >= width / 16));
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  if (context.outputs.size() != 1 || !context.outputs[0].shape || context.outputs[0].shape->size() < 3) return {};
  const auto axes = get_sequence_axes(context.outputs[0]);
  if (axes.size() != 2) return {};
  const bool are_symbols_first =
      reads_text_line(context.input, axes[1].extent) && !reads_text_line(context.input, axes[0].extent);
  const NonUnitAxis& symbols = axes[are_symbols_first ? 0 : 1];
  const NonUnitAxis& steps = axes[are_symbols_first ? 1 : 0];
  if (symbols.extent < kMinimumSymbolCount) return {};

  const OutputEvidence& output = context.evidence[0];
  const bool is_softmax =
      output.whole.kind == ValueKind::distribution || output.last_operator == OperatorKind::log_softmax;
  // Besides the alphabet, there is a blank and perhaps a space.
  const std::int64_t unlabeled_count = symbols.extent - context.declared.get_class_count();
  const bool has_alphabet = context.declared.values.labels && (unlabeled_count == 1 || unlabeled_count == 2);
  Evidence evidence;
  if (reads_text_line(context.input, steps.extent))
    evidence = {EvidenceLevel::convention, "a wide strip goes in, and symbols for each step come out"};
  if (context.input.is_image && context.input.channel_count != 1 && is_softmax && steps.extent < 0)
    evidence = {EvidenceLevel::graph, "an image of any width gives a softmax for each step"};
  if (context.input.is_image && is_softmax && has_alphabet)
    evidence = {EvidenceLevel::graph, "each step has a softmax over the alphabet and a blank"};
  return {{Head::ctc, evidence, {{0, make_meaning({{Field::scores, symbols.extent}}, symbols.axis)}}}};
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::ctc, .task = Task::text_recognition, .match_outputs = match_outputs};
}

}  // namespace npuio::heads::ctc

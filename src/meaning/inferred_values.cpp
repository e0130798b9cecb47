#include "meaning/inferred_values.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "heads/head_descriptor.hpp"

namespace npuio {
namespace {

using heads::ColumnGroup;
using heads::HeadDescriptor;
using heads::OutputEvidence;
using heads::ValueKind;

template <class T>
struct Inference {
  T value;
  std::string evidence;
};

std::string format_range(const RealRange& range) {
  return fmt::format("the quantized range is {:.3g} to {:.3g}", range.lowest, range.highest);
}

bool has_group(const OutputEvidence& evidence, ValueKind kind) {
  return std::ranges::count(evidence.groups, kind, &ColumnGroup::kind) > 0;
}

bool is_undecoded(const OutputMeaning& meaning) { return meaning.stride > 0 || meaning.has(Field::left); }

/// For an output that holds nothing but scores, or whose columns all have one activation.
std::optional<Inference<ScoreKind>> infer_from_whole_output(const OutputEvidence& evidence) {
  const auto kind = evidence.get_score_kind();
  if (!kind) return std::nullopt;
  switch (evidence.whole.kind) {
    case ValueKind::probability: return {{*kind, "they come from a sigmoid"}};
    case ValueKind::distribution: return {{*kind, "they come from a softmax"}};
    case ValueKind::percent: return {{*kind, "a sigmoid is multiplied by 100"}};
    case ValueKind::linear: return {{*kind, "no sigmoid or softmax follows the last layer"}};
    default: return {{*kind, format_range(*evidence.range)}};
  }
}

/// For undecoded boxes and scores in one output.
std::optional<Inference<ScoreKind>> infer_from_groups(const OutputEvidence& evidence) {
  if (has_group(evidence, ValueKind::probability)) return {{ScoreKind::probabilities, "they come from a sigmoid"}};
  if (evidence.whole.kind == ValueKind::linear) return infer_from_whole_output(evidence);
  // Over this span, one 8-bit step is 0.05 or more, which is too coarse for probabilities.
  constexpr double kMinimumLogitSpan = 12;
  const auto& range = evidence.range;
  if (range && range->lowest < -kMinimumLogitSpan / 2 && range->highest - range->lowest > kMinimumLogitSpan)
    return {{ScoreKind::logits, format_range(*range)}};
  return std::nullopt;
}

}  // namespace

void infer_score_kind(const heads::HeadMatchContext& context, const heads::HeadMatch& match, HeadMeaning& head) {
  const HeadDescriptor& descriptor = heads::get_head_descriptor(match.head);
  const bool is_finished_list = descriptor.task == Task::detection && !descriptor.defaults.nms;
  std::optional<Inference<ScoreKind>> inference;
  Fact<ScoreKind> recorded;
  bool may_be_logits = false;
  for (const auto& [index, meaning] : match.outputs) {
    if (inference || (!meaning.has(Field::scores) && !meaning.has(Field::score))) continue;
    const OutputEvidence& evidence = context.evidence[index];
    const bool has_only_scores = meaning.role() == "scores" && !(is_finished_list && meaning.has(Field::score));
    const bool has_one_activation = meaning.stride > 0 && !descriptor.defaults.anchors.empty();
    if (const auto& earlier = context.outputs[index].meaning) recorded = earlier->scores;
    may_be_logits = may_be_logits || has_only_scores || is_undecoded(meaning);
    if (has_group(evidence, ValueKind::percent)) {
      inference = {ScoreKind::percent, "a sigmoid is multiplied by 100"};
    } else if (has_only_scores || has_one_activation) {
      inference = infer_from_whole_output(evidence);
    } else if (is_undecoded(meaning) || heads::are_groups_linear(evidence) ||
               (meaning.has(Field::scores) && has_group(evidence, ValueKind::probability))) {
      inference = infer_from_groups(evidence);
    }
  }
  if (!inference && recorded && recorded->origin != Origin::generated)
    inference = {recorded->value, "the descriptors record it"};
  if (!inference && !may_be_logits)
    inference = {ScoreKind::probabilities, "decoded rows and lists hold finished scores"};
  if (!inference && descriptor.defaults.scores)
    inference = {*descriptor.defaults.scores, "the head's exporters give them"};

  if (inference) {
    head.scores = stated(inference->value, Origin::inferred);
    head.evidence["scores"] = inference->evidence;
  } else if (descriptor.create_decoder == nullptr || match.task != descriptor.task) {
    return;
  } else if (context.declared.values.name || !descriptor.uses_grid) {
    head.scores = stated(ScoreKind::probabilities, Origin::generated);
  } else {
    head.questions.push_back({"nothing shows whether the graph ends in a sigmoid",
                              {"the scores are probabilities", "they are logits"},
                              "give --scores, or name the head (--head) for the first",
                              {{"scores: probabilities"}, {"scores: logits"}}});
  }
}

void infer_box_units(const heads::HeadMatchContext& context, const heads::HeadMatch& match, HeadMeaning& head) {
  const HeadDescriptor& descriptor = heads::get_head_descriptor(match.head);
  const auto set = [&](BoxUnits units, std::string evidence) {
    head.box_units = stated(units, Origin::inferred);
    head.evidence["box_units"] = std::move(evidence);
  };
  if (descriptor.defaults.box_units) return set(*descriptor.defaults.box_units, "the head's definition");
  const auto box = std::ranges::find_if(match.outputs, [](const auto& output) {
    return output.second.role() == "boxes" || output.second.role() == "detections";
  });
  if (box == match.outputs.end() || descriptor.create_decoder == nullptr) return;
  if (is_undecoded(box->second)) return set(BoxUnits::pixels, "npuio decodes the boxes with their strides");

  const TensorDesc& desc = context.outputs[box->first];
  const OutputEvidence& evidence = context.evidence[box->first];
  const Fact<BoxUnits> recorded = desc.meaning ? desc.meaning->box_units : std::nullopt;
  // A 16-bit type's range may be far wider than its values.
  const auto units_from_range = size_of(desc.dtype) == 2 ? std::nullopt : evidence.get_box_units_from_range();
  // The graph's estimate is of the first columns.
  const Field first = box->second.columns.front().field;
  const bool starts_with_box = first == Field::x1 || first == Field::y1 || first == Field::cx;
  if (recorded && recorded->origin == Origin::file) {
    head.box_units = recorded;
  } else if (evidence.box_units && starts_with_box) {
    set(*evidence.box_units, fmt::format("the graph's constants scale the boxes to about {:.3g}", evidence.box_bound));
  } else if (units_from_range) {
    set(*units_from_range, format_range(*evidence.range));
  } else if (recorded || context.declared.fallback_box_units) {
    head.box_units = recorded ? recorded : context.declared.fallback_box_units;
    if (head.box_units->origin == Origin::inferred)
      head.evidence["box_units"] = "the model's sidecar files or descriptors";
  } else if (descriptor.defaults.default_box_units) {
    set(*descriptor.defaults.default_box_units, "the head's exporters give them");
  }
}

void infer_anchors(const heads::HeadMatch& match, HeadMeaning& head) {
  const Anchors& defaults = heads::get_head_descriptor(match.head).defaults.anchors;
  const auto map_count = std::ranges::count_if(
      match.outputs, [](const auto& output) { return output.second.stride > 0 && output.second.has(Field::cx); });
  if (defaults.empty() || map_count == 0) return;
  if (map_count == std::ssize(defaults)) {
    head.anchors = stated(defaults, Origin::inferred);
    head.evidence["anchors"] = "the family's defaults; training may have changed them";
  } else {
    head.questions.push_back({fmt::format("the anchors of these {} feature maps are not in the model", map_count),
                              {},
                              "specify them as `anchors` in a spec file"});
  }
}

}  // namespace npuio

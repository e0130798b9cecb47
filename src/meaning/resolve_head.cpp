#include "meaning/resolve_head.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "heads/head_descriptor.hpp"
#include "heads/select_head.hpp"
#include "meaning/inferred_values.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio {
namespace {

bool is_declared(Origin origin) { return origin != Origin::inferred && origin != Origin::generated; }

template <class T>
bool is_from_user(const Fact<T>& fact) {
  return fact && fact->origin == Origin::user;
}

const TensorDesc* find_image_input(std::span<const TensorDesc> inputs) {
  auto found = std::ranges::find_if(inputs, [](const TensorDesc& input) { return input.image.has_value(); });
  // An input of one channel is not marked until a head shows that it is an image.
  if (found == inputs.end()) found = std::ranges::find_if(inputs, is_image_shaped);
  return found == inputs.end() ? nullptr : &*found;
}

/// Sets the values that the match itself gives.
void apply_match(const heads::HeadMatch& match, HeadMeaning& head) {
  const std::string evidence =
      match.evidence.text.empty() ? "the head's definition and the outputs' shapes" : match.evidence.text;
  const auto set = [&]<class T>(std::string_view key, Fact<T>& fact, const T& value) {
    if (fact && fact->value == value) return;
    fact = stated(value, Origin::inferred);
    head.evidence[std::string(key)] = evidence;
  };
  if (head.name) head.name->value = match.head;  // it may be a variant of the named one
  set("head", head.name, match.head);
  set("task", head.task, std::string(to_string(*match.task)));
  if (match.class_count > 0) set("classes", head.classes, match.class_count);
  if (match.keypoint_count > 0) set("keypoint_count", head.keypoint_count, match.keypoint_count);
}

/// A count that the user gave and the outputs contradict is not replaced silently.
void check_class_count(const heads::DeclaredHead& declared, const heads::HeadMatch& match, HeadMeaning& head) {
  const std::int64_t count = stated_or(declared.values.classes, 0);
  if (!declared.is_class_count_from_user || match.class_count == 0 || match.class_count == count) return;
  head.classes = declared.values.classes;
  head.questions.push_back({fmt::format("`classes` is {}, and the outputs have {}", count, match.class_count),
                            {},
                            "correct it or leave it out"});
}

}  // namespace

heads::DeclaredHead collect_declared(const HeadMeaning& head, std::span<const TensorDesc> outputs) {
  heads::DeclaredHead declared;
  for_each_parameter_of<HeadMeaning>([&](const ParameterSpec& /*parameter*/, auto member) {
    if (head.*member && is_declared((head.*member)->origin)) declared.values.*member = head.*member;
  });
  declared.values.graph = head.graph;
  if (!declared.values.box_units) declared.fallback_box_units = head.box_units;
  declared.is_named_by_user = is_from_user(head.name);
  declared.is_task_from_user = is_from_user(head.task);
  declared.is_class_count_from_user = is_from_user(head.classes);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const auto& meaning = outputs[index].meaning;
    if (meaning && is_declared(meaning->origin)) declared.columns[index] = *meaning;
    if (meaning && meaning->origin == Origin::user) declared.are_columns_from_user = true;
  }
  // The user's head overrules the file's columns, unless it is the one for any columns.
  if (declared.is_named_by_user && !declared.are_columns_from_user && head.name->value != Head::boxes)
    declared.columns.clear();
  return declared;
}

heads::InputFacts collect_input_facts(std::span<const TensorDesc> inputs) {
  const TensorDesc* input = find_image_input(inputs);
  heads::InputFacts facts{.is_image = input != nullptr, .input_count = inputs.size()};
  if (input == nullptr || !input->shape) return facts;
  TensorDesc marked = *input;
  if (!marked.image) marked.image.emplace();
  facts.size = image_size(marked);
  const auto channel_axis = input->find_axis('C');
  facts.channel_count = channel_axis ? (*input->shape)[*channel_axis].value : 1;
  return facts;
}

ResolvedHead resolve_head(std::span<const TensorDesc> outputs, const heads::DeclaredHead& declared,
                          const heads::InputFacts& input) {
  if (outputs.empty()) fail("there are no outputs to decode");
  const auto evidence = heads::collect_evidence(outputs, declared.values.graph.get());
  const heads::HeadMatchContext context{outputs, evidence, declared, input};
  heads::HeadSelection selection = heads::select_head(context);
  ResolvedHead resolved{declared.values};
  HeadMeaning& head = resolved.head;
  head.questions = std::move(selection.questions);
  if (!selection.match) {
    if (!head.box_units) head.box_units = declared.fallback_box_units;
    return resolved;
  }
  const heads::HeadMatch& match = *selection.match;
  apply_match(match, head);
  check_class_count(declared, match, head);
  if (!head.scores) infer_score_kind(context, match, head);
  if (!head.box_units) infer_box_units(context, match, head);
  if (!head.anchors) infer_anchors(match, head);
  resolved.outputs = match.outputs;
  for (auto& [index, meaning] : resolved.outputs) {
    const std::string_view role = meaning.role();
    if (role == "detections" || role == "boxes") meaning.box_units = head.box_units;
    if (role == "detections" || role == "scores") meaning.scores = head.scores;
  }
  return resolved;
}

void assign_meanings(const ResolvedHead& resolved, std::span<TensorDesc> outputs) {
  for (TensorDesc& output : outputs) output.meaning.reset();
  for (const auto& [index, meaning] : resolved.outputs) outputs[index].meaning = meaning;
}

std::optional<std::string> explain_unsupported_head(const HeadMeaning& head) {
  if (!head.name) return std::nullopt;
  const heads::HeadDescriptor& descriptor = heads::get_head_descriptor(head.name->value);
  const std::string task = stated_or(head.task, std::string(to_string(descriptor.task)));
  const bool has_decoder = descriptor.create_decoder != nullptr;
  if (has_decoder && (task == to_string(descriptor.task) || !head.questions.empty())) return std::nullopt;
  const bool has_plain_boxes = has_decoder && task != to_string(Task::rotated_detection);
  return fmt::format(
      "decoding the task {} of the head {} is unsupported; {}save the outputs with -o and decode them yourself", task,
      to_string(descriptor.head), has_plain_boxes ? "get only its boxes with --task detection, or " : "");
}

std::optional<std::int64_t> find_batch_size(std::span<const TensorDesc> inputs) {
  const TensorDesc* input = find_image_input(inputs);
  if (input == nullptr || !input->shape) return std::nullopt;
  const auto axis = input->find_axis('N');
  const std::int64_t size = axis ? (*input->shape)[*axis].value : 1;
  return size > 0 ? std::optional(size) : std::nullopt;
}

}  // namespace npuio

#include "heads/select_head.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "heads/declared_columns.hpp"
#include "heads/head_descriptor.hpp"
#include "heads/questions.hpp"
#include "tensor/fail.hpp"

namespace npuio::heads {
namespace {

HeadMatches match_all_heads(const HeadMatchContext& context) {
  HeadMatches matches;
  for (const HeadDescriptor& descriptor : get_head_descriptors()) {
    for (HeadMatch& match : descriptor.match_outputs(context)) {
      if (!match.task) match.task = descriptor.task;
      matches.push_back(std::move(match));
    }
  }
  return matches;
}

/// Keeps the matches for which `predicate` holds, unless that leaves none.
void prefer(HeadMatches& matches, const std::function<bool(const HeadMatch&)>& predicate) {
  if (std::ranges::any_of(matches, predicate)) std::erase_if(matches, std::not_fn(predicate));
}

/// A user who asks for detection gets the boxes of a head that also has key points or masks.
void reduce_to_boxes(HeadMatch& match) {
  const bool has_plain_boxes = match.task == Task::pose || match.task == Task::instance_segmentation;
  if (!has_plain_boxes || match.evidence.level < EvidenceLevel::convention ||
      get_head_descriptor(match.head).create_decoder == nullptr)
    return;
  for (auto& [index, meaning] : match.outputs) {
    for (Column& column : meaning.columns) {
      const Field field = column.field;
      if (field == Field::keypoints || field == Field::mask_coefficients || field == Field::mask_prototypes)
        column.field = Field::ignore;
    }
  }
  std::erase_if(match.outputs, [](const auto& output) { return output.second.role() == "unused"; });
  match.task = Task::detection;
  match.keypoint_count = 0;
}

/// Removes the matches that a declared task or count contradicts.
void apply_declarations(const DeclaredHead& declared, HeadMatches& matches) {
  if (declared.is_task_from_user && declared.has_task(Task::detection)) std::ranges::for_each(matches, reduce_to_boxes);
  const auto has_declared_task = [&](const HeadMatch& match) { return declared.has_task(*match.task); };
  if (declared.is_named_by_user && !declared.is_task_from_user) {
    prefer(matches, has_declared_task);  // the user's head overrules the file's task
  } else if (declared.values.task) {
    std::erase_if(matches, std::not_fn(has_declared_task));
  }
  if (const auto& count = declared.values.classes)
    prefer(matches,
           [&](const HeadMatch& match) { return match.class_count == 0 || match.class_count == count->value; });
}

/// Whether the descriptors already record this match's columns, from the model that they were loaded with.
bool is_recorded(const HeadMatchContext& context, const HeadMatch& match) {
  return std::ranges::all_of(match.outputs, [&](const auto& output) {
    const auto& recorded = context.outputs[output.first].meaning;
    return recorded && recorded->columns == output.second.columns;
  });
}

/// What agrees with a match beside its own evidence; empty if nothing does.
std::string find_confirmation(const HeadMatchContext& context, const HeadMatch& match) {
  const DeclaredHead& declared = context.declared;
  if (is_recorded(context, match)) return "the descriptors record these columns";
  if (match.evidence.level == EvidenceLevel::none) return "";
  if (match.class_count > 0 && match.class_count == declared.get_class_count())
    return "the outputs match the declared number of classes or labels";
  // Many heads detect, so that task alone confirms none.
  if (match.task != Task::detection && declared.has_task(*match.task)) return "the outputs match the declared task";
  return "";
}

/// Keeps the matches with the highest level. Confirmation counts as a convention, and breaks ties.
void keep_best_matches(const HeadMatchContext& context, HeadMatches& matches) {
  if (matches.empty()) return;
  const auto get_rank = [&](const HeadMatch& match) {
    const EvidenceLevel own_level = match.evidence.level;
    const bool is_confirmed = !find_confirmation(context, match).empty();
    const EvidenceLevel level = is_confirmed ? std::max(own_level, EvidenceLevel::convention) : own_level;
    return std::tuple(level, is_confirmed, own_level);
  };
  const auto best_rank = get_rank(*std::ranges::max_element(matches, {}, get_rank));
  std::erase_if(matches, [&](const HeadMatch& match) { return get_rank(match) != best_rank; });
  for (HeadMatch& match : matches) {
    const EvidenceLevel level = std::get<0>(best_rank);
    if (match.evidence.level < level) match.evidence = {level, find_confirmation(context, match)};
  }
}

HeadSelection select_named(const HeadMatchContext& context, HeadMatches matches, Head head) {
  std::erase_if(matches, [&](const HeadMatch& match) {
    return match.head != head && get_head_descriptor(match.head).variant_of != head;
  });
  prefer(matches, [&](const HeadMatch& match) { return match.head == head; });
  apply_declarations(context.declared, matches);
  keep_best_matches(context, matches);
  // With nothing to say otherwise, a head's name stands for its plain task.
  prefer(matches, [](const HeadMatch& match) { return match.task == get_head_descriptor(match.head).task; });
  if (matches.size() == 1) return {matches.front()};
  if (!matches.empty()) return {.questions = {make_choice_question(matches)}};
  if (!std::ranges::all_of(context.outputs, &TensorDesc::has_fixed_shape)) return {};  // until the shapes are known
  const Question question = make_mismatch_question(context, head);
  if (context.declared.is_named_by_user) fail("{}", to_string(question));
  return {.questions = {question}};
}

HeadSelection select_unnamed(const HeadMatchContext& context, HeadMatches matches) {
  std::erase_if(matches, [&](const HeadMatch& match) {
    return match.evidence.level == EvidenceLevel::none && !is_recorded(context, match);
  });
  apply_declarations(context.declared, matches);
  keep_best_matches(context, matches);
  if (matches.empty()) return {};
  const HeadMatch& match = matches.front();
  if (matches.size() > 1 || match.evidence.level < EvidenceLevel::convention)
    return {.questions = {make_choice_question(matches)}};
  if (match.ambiguity) return {match, {*match.ambiguity}};
  return {match};
}

}  // namespace

HeadSelection select_head(const HeadMatchContext& context) {
  HeadMatches matches = match_all_heads(context);
  if (!context.declared.columns.empty()) return {match_declared_columns(context, matches)};
  const Fact<Head>& name = context.declared.values.name;
  return name ? select_named(context, std::move(matches), name->value) : select_unnamed(context, std::move(matches));
}

}  // namespace npuio::heads

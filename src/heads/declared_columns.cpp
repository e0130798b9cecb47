#include "heads/declared_columns.hpp"

#include <algorithm>

#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::heads {
namespace {

/// The last axis that has exactly `column_count` entries.
std::optional<int> find_exact_axis(const TensorDesc& desc, std::int64_t column_count) {
  std::optional<int> result;
  for (const auto& [axis, extent] : get_non_unit_axes(desc)) {
    if (extent == column_count) result = axis;
  }
  return result;
}

/// The shortest axis that has more than `column_count` entries, or else the last dynamic one.
std::optional<int> find_longer_axis(const TensorDesc& desc, std::int64_t column_count) {
  std::optional<NonUnitAxis> shortest;
  std::optional<int> dynamic;
  for (const NonUnitAxis& axis : get_non_unit_axes(desc)) {
    if (axis.extent < 0) dynamic = axis.axis;
    if (axis.extent > column_count && (!shortest || axis.extent <= shortest->extent)) shortest = axis;
  }
  return shortest ? shortest->axis : dynamic;
}

/// Finds the axis that the columns run along, and the count of a column that takes all remaining entries.
OutputMeaning bind_columns(const TensorDesc& desc, OutputMeaning meaning) {
  const auto remainder = std::ranges::find(meaning.columns, 0, &Column::count);
  const bool has_remainder = remainder != meaning.columns.end();
  std::int64_t column_count = 0;
  for (const Column& column : meaning.columns) column_count += meaning.repeats * column.count;
  if (!desc.shape || (column_count == 1 && !has_remainder)) return meaning;

  if (!meaning.axis)
    meaning.axis = has_remainder ? find_longer_axis(desc, column_count) : find_exact_axis(desc, column_count);
  if (meaning.axis && *meaning.axis < 0) *meaning.axis += static_cast<int>(desc.shape->size());
  if (!meaning.axis && !desc.has_fixed_shape()) return meaning;
  const bool is_valid_axis = meaning.axis && *meaning.axis >= 0 && *meaning.axis < std::ssize(*desc.shape);
  const std::int64_t extent = is_valid_axis ? (*desc.shape)[*meaning.axis].value : 0;
  if (extent >= 0 && (has_remainder ? extent <= column_count : extent != column_count)) {
    fail("{} has no axis that matches the columns {}; list every column, with 'ignore' for those not needed",
         describe(desc), to_string(meaning.columns));
  }
  if (has_remainder && extent > 0) remainder->count = extent - column_count;
  return meaning;
}

Task find_task(const DeclaredHead& declared, const HeadMatch& match) {
  const Task head_task = get_head_descriptor(match.head).task;
  if (head_task != Task::detection) return head_task;
  for (const auto& [index, meaning] : match.outputs) {
    if (meaning.has(Field::angle)) return Task::rotated_detection;
    if (meaning.has(Field::keypoints)) return Task::pose;
    if (meaning.has(Field::mask_coefficients)) return Task::instance_segmentation;
  }
  // A sidecar file's columns may leave out the key points that its task has. A user's columns are all that is wanted.
  const bool applies = declared.is_task_from_user || !declared.are_columns_from_user;
  for (const Task task : {Task::pose, Task::instance_segmentation, Task::rotated_detection}) {
    if (applies && declared.has_task(task)) return task;
  }
  return head_task;
}

bool have_equal_columns(const HeadMatch& a, const HeadMatch& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](const auto& left, const auto& right) {
    return left.first == right.first && left.second.columns == right.second.columns;
  });
}

}  // namespace

HeadMatch match_declared_columns(const HeadMatchContext& context, const HeadMatches& matches) {
  const HeadMeaning& declared = context.declared.values;
  HeadMatch result{stated_or(declared.name, Head::boxes), {EvidenceLevel::declared, "the declared columns"}};
  const auto same_head = std::ranges::find(matches, result.head, &HeadMatch::head);
  for (auto [index, meaning] : context.declared.columns) {
    // Feature maps keep the geometry that their head's matcher found.
    if (same_head != matches.end() && same_head->outputs.contains(index) && same_head->outputs.at(index).stride > 0) {
      const OutputMeaning& matched = same_head->outputs.at(index);
      meaning.axis = matched.axis;
      meaning.stride = matched.stride;
      meaning.repeats = matched.repeats;
    }
    result.outputs[index] = bind_columns(context.outputs[index], meaning);
    for (const Column& column : result.outputs[index].columns) {
      if (column.field == Field::scores) result.class_count = column.count;
    }
  }
  result.task = find_task(context.declared, result);
  // A finished list whose columns are a known head's takes that head's name.
  if (declared.name || stated_or(declared.nms, true)) return result;
  for (const HeadMatch& match : matches) {
    if (!get_head_descriptor(match.head).defaults.nms && have_equal_columns(match, result)) result.head = match.head;
  }
  return result;
}

}  // namespace npuio::heads

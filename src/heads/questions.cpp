#include "heads/questions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "heads/head_descriptor.hpp"

namespace npuio::heads {
namespace {

std::string format_match(const HeadMatch& match) {
  std::string text(to_string(match.head));
  if (match.task != Task::detection && text != to_string(*match.task))
    text += fmt::format(" {}", to_string(*match.task));
  if (match.class_count > 0)
    text += fmt::format(" with {} class{}", match.class_count, match.class_count == 1 ? "" : "es");
  if (match.keypoint_count > 0)
    text += fmt::format(" {} {} key points", match.class_count > 0 ? "and" : "with", match.keypoint_count);
  return text;
}

std::vector<std::string> make_spec_lines(const HeadMatch& match) {
  const HeadDescriptor& descriptor = get_head_descriptor(match.head);
  std::vector<std::string> lines = {fmt::format("head: {}", to_string(match.head))};
  if (match.task != descriptor.task) lines.push_back(fmt::format("task: {}", to_string(*match.task)));
  // Only the columns of a detector's cells can be divided in several ways.
  if (descriptor.uses_grid && match.class_count > 0) lines.push_back(fmt::format("classes: {}", match.class_count));
  if (match.keypoint_count > 0) lines.push_back(fmt::format("keypoint_count: {}", match.keypoint_count));
  return lines;
}

}  // namespace

Question make_choice_question(const HeadMatches& matches) {
  Question question{"the model does not show what its outputs hold"};
  for (const HeadMatch& match : matches) {
    question.readings.push_back(format_match(match));
    question.specs.push_back(make_spec_lines(match));
  }
  question.readings.emplace_back("something else");
  question.specs.emplace_back();
  question.remedy =
      "give one candidate's settings as flags (--head) or in a spec file, or specify each output's columns";
  return question;
}

Question make_mismatch_question(const HeadMatchContext& context, Head head) {
  constexpr std::size_t kMaximumShapeCount = 12;
  std::vector<std::string> shapes;
  for (const TensorDesc& desc : context.outputs.first(std::min(context.outputs.size(), kMaximumShapeCount)))
    shapes.push_back(to_string(desc.shape));
  const auto& task = context.declared.values.task;
  const bool lacks_size = get_head_descriptor(head).uses_grid && !context.input.size;
  return {fmt::format("the head {}{} does not match the outputs {}{}", to_string(head),
                      task ? " for the task " + task->value : "", fmt::join(shapes, ", "),
                      lacks_size ? " with no known input_size" : ""),
          {},
          "name another (--head), or specify each output's columns in a spec file"};
}

}  // namespace npuio::heads

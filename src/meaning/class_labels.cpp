#include "meaning/class_labels.hpp"

#include <algorithm>

#include "heads/head_descriptor.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

bool starts_with_background(const Labels& labels) {
  const std::string first = labels.empty() ? "label" : to_lowercase(labels.front());
  return first.empty() || first.find("background") != std::string::npos || first == "???" || first == "none" ||
         first == "dummy";
}

std::string get_label(const Labels& labels, std::int64_t index) {
  return index >= 0 && index < std::ssize(labels) ? labels[index] : "";
}

/// A list may have an entry for each id from 0, for each id from 1, or only for the classes that the model has.
Labels map_through_ids(const Labels& labels, const LabelIds& ids) {
  const auto [lowest, highest] = std::ranges::minmax_element(ids, {}, [](auto& entry) { return entry.second; });
  const bool by_id = starts_with_background(labels) || lowest->second < 1;
  if (!by_id && std::ssize(labels) < highest->second - 1) return labels;
  limits::kLabels.check(ids.rbegin()->first);
  Labels result(ids.rbegin()->first + 1);
  for (const auto& [index, id] : ids) {
    if (index >= 0) result[index] = get_label(labels, by_id ? id : id - 1);
  }
  return result;
}

Labels shift_labels(const Labels& labels, std::int64_t offset) {
  limits::kLabels.check(offset < 0 ? -(offset + 1) : offset);
  Labels result(std::max<std::int64_t>(std::ssize(labels) - offset, 0));
  for (std::int64_t index = 0; index < std::ssize(result); ++index) result[index] = get_label(labels, index + offset);
  return result;
}

}  // namespace

Labels labels_by_class(const HeadMeaning& head) {
  if (!head.labels) return {};
  Labels labels = head.labels->value;
  const std::int64_t classes = stated_or(head.classes, 0);
  const auto blank_count = std::ranges::count(labels, "");
  if (head.label_offset && (head.label_offset->origin == Origin::user || std::ssize(labels) != classes))
    return shift_labels(labels, head.label_offset->value);
  if (head.label_ids && !head.label_ids->value.empty()) return map_through_ids(labels, head.label_ids->value);
  if (head.name && head.name->value == Head::segmentation && labels.size() == 1 && classes <= 2)
    return {"", labels[0]};  // a mask's only label names its foreground
  const bool omits_background = head.name && heads::get_head_descriptor(head.name->value).defaults.omits_background;
  if (classes == 0 && omits_background && starts_with_background(labels)) return shift_labels(labels, 1);
  if (classes == 0 || std::ssize(labels) == classes) return labels;
  if (std::ssize(labels) - blank_count == classes) {
    std::erase(labels, "");
    return labels;
  }
  // Notes may follow the labels after a blank line.
  if (std::ranges::find(labels, "") - labels.begin() == classes && std::ssize(labels) > classes)
    return {labels.begin(), labels.begin() + classes};
  if (std::ssize(labels) == classes + 1 && starts_with_background(labels)) return shift_labels(labels, 1);
  fail(
      "there are {} label{} for {} classes; give one per line and class, with no heading, or specify label_offset in a "
      "spec file",
      labels.size(), labels.size() == 1 ? "" : "s", classes);
}

}  // namespace npuio

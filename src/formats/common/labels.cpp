#include "formats/common/labels.hpp"

#include <algorithm>
#include <map>

#include "formats/common/label_lines.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

using Lines = std::vector<std::string_view>;

/// Removes blank lines and comments from the start of `text`.
std::string_view skip_leading_comments(std::string_view text) {
  text = trim(text);
  while (text.starts_with("# ") || text.starts_with("// "))
    text = trim(text.substr(std::min(text.find('\n'), text.size())));
  return text;
}

/// Whether the first statement is "item {".
bool is_label_map(const Lines& lines) {
  const auto is_statement = [](std::string_view line) { return !line.empty() && !line.starts_with('#'); };
  const auto first = std::ranges::find_if(lines, is_statement);
  if (first == lines.end() || !first->starts_with("item")) return false;
  std::string_view after_key = first->substr(std::string_view("item").size());
  if (after_key.starts_with(':')) after_key.remove_prefix(1);
  if (after_key.empty() && first + 1 != lines.end()) after_key = first[1];
  return trim(after_key).starts_with('{');
}

/// TensorFlow's StringIntLabelMap. It reserves id 0 for the background, which its detectors do not count as a class.
std::vector<std::string> parse_label_map(std::string_view text) {
  const Document label_map = parse_prototxt(text);
  std::map<std::int64_t, std::string> labels_by_id;
  for (const Document* item : as_items(get_member(label_map, "item"))) {
    // Where there is a display name, `name` is a Knowledge Graph id such as "/m/01g317".
    std::string label = as_string(get_member(*item, "display_name"));
    if (label.empty()) label = as_string(get_member(*item, "name"));
    const auto id = as_integer(get_member(*item, "id"));
    if (!id || *id < 0 || label.empty())
      fail("item {} of the label map needs one `id` of 0 or more and one `name`", labels_by_id.size() + 1);
    if (!labels_by_id.emplace(*id, label).second) fail("the label id {} appears twice; keep one of them", *id);
  }
  if (labels_by_id.contains(0) && to_lowercase(labels_by_id[0]).find("background") != std::string::npos)
    labels_by_id.erase(0);
  const std::int64_t first_id = labels_by_id.contains(0) ? 0 : 1;
  std::vector<std::string> labels;
  for (const auto& [id, label] : labels_by_id) set_label(labels, id - first_id, label);
  return labels;
}

/// Whether the text is one bracketed list or map, unlike a vocabulary from "[PAD]" to "[UNK]".
bool is_bracketed(const Lines& lines) {
  const std::string_view first = lines.front();
  if (!first.starts_with('[') && !first.starts_with('{')) return false;
  const char closing = first.starts_with('[') ? ']' : '}';
  return lines.back().ends_with(closing) && (lines.size() == 1 || !first.ends_with(closing));
}

bool is_yaml_line(std::string_view line) {
  return line.starts_with("names:") || line.starts_with("labels:") || line.starts_with("- ");
}

/// The list or map of labels, which configuration files nest under a key.
const Document* find_label_container(const Document* value) {  // NOLINT(misc-no-recursion)
  for (const std::string_view key : {"names", "labels", "id2label"}) {
    if (get_member(*value, key).is_structured()) return find_label_container(&get_member(*value, key));
  }
  return value;
}

/// JSON, or else YAML's flow style, which also covers Python's lists and dictionaries.
Document parse_bracketed(std::string_view text) {
  if (!Document::accept(text)) return parse_yaml(text);
  Document document = parse_json(text);
  // Only the YAML parser keeps the spelling of a label such as 1.10.
  const Document& labels = *find_label_container(&document);
  const bool has_reals = std::ranges::any_of(labels, [](const Document& label) { return label.is_number_float(); });
  return has_reals ? parse_yaml(text) : std::move(document);
}

}  // namespace

void set_label(std::vector<std::string>& labels, std::int64_t index, std::string label) {
  if (index < 0) fail("a label has the index {}; indices start at 0", index);
  limits::kLabels.check(index);
  if (index >= std::ssize(labels)) labels.resize(index + 1);
  labels[index] = std::move(label);
}

std::vector<std::string> parse_label_document(const Document& value) {
  std::vector<std::string> labels;
  for (const auto& item : find_label_container(&value)->items()) {
    const auto index = as_integer(parse_scalar(item.key()));
    if (!index || item.value().is_structured())
      fail("labels must be a list of names, or a map from index to name; the entry '{}' is neither", item.key());
    set_label(labels, *index, as_string(item.value()));
  }
  return labels;
}

std::vector<std::string> parse_labels(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos || to_valid_utf8(text) != text)
    fail("this is not UTF-8 text; save it as UTF-8");
  std::string plain(text);
  if (plain.find('\n') == std::string::npos) std::ranges::replace(plain, '\r', '\n');
  const std::string_view content = skip_leading_comments(plain);
  Lines lines = split(content, '\n');
  std::ranges::transform(lines, lines.begin(), trim);
  if (lines.empty()) fail("it holds no labels; write one per line");
  limits::kLabels.check(lines.size());
  if (content.starts_with("```")) fail("it starts with a Markdown code fence; remove the lines that start with ```");

  if (is_label_map(lines)) return parse_label_map(plain);
  if (is_bracketed(lines)) return parse_label_document(parse_bracketed(content));
  if (std::ranges::any_of(lines, is_yaml_line)) return parse_label_document(parse_yaml(plain));
  return parse_label_lines(std::move(lines));
}

}  // namespace npuio

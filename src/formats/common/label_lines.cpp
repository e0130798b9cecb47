#include "formats/common/label_lines.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "formats/common/labels.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

/// A line such as "17 cat", "17: cat" or "17,cat".
struct NumberedLine {
  std::int64_t number = 0;
  std::string label;
  bool is_delimited = false;  ///< by punctuation or a tab, which "2 euro" and "16:9" are not
};

/// Spreadsheets end rows with empty cells. A line of separators alone, as in a character list, is a label.
std::string_view strip_empty_cells(std::string_view line) {
  const auto last = line.find_last_not_of(",;\t ");
  return last == std::string_view::npos ? line : line.substr(0, last + 1);
}

/// Spreadsheets quote a cell that holds a separator, and double each quote in it.
std::string unquote_cell(std::string_view cell) {
  const bool is_quoted = cell.size() >= 2 && cell.front() == cell.back() && (cell[0] == '"' || cell[0] == '\'');
  if (!is_quoted) return std::string(cell);
  const std::string_view content = cell.substr(1, cell.size() - 2);
  std::string label;
  for (std::size_t index = 0; index < content.size(); ++index) {
    label += content[index];
    if (content.substr(index, 2) == R"("")") ++index;
  }
  return label;
}

std::optional<NumberedLine> parse_numbered_line(std::string_view line) {
  const bool is_quoted = line.starts_with('"');
  if (is_quoted) line.remove_prefix(1);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number);
  if (error != std::errc{} || number < 0) return std::nullopt;
  line.remove_prefix(end - line.data());
  if (is_quoted && !line.starts_with('"')) return std::nullopt;
  if (is_quoted) line.remove_prefix(1);

  // In "7 ," and "7,;" the last character is the label.
  const auto label_start = std::min(line.find_first_not_of(" \t:,;"), line.size() - 1);
  if (line.empty() || label_start == 0) return std::nullopt;
  const std::string_view separator = line.substr(0, label_start);
  const bool has_punctuation = separator.find_first_not_of(' ') != std::string_view::npos;
  const bool is_inside_number =
      (separator == ":" || separator == ",") && std::isdigit(static_cast<unsigned char>(line[label_start])) != 0;
  return NumberedLine{number, unquote_cell(strip_empty_cells(line.substr(label_start))),
                      has_punctuation && !is_inside_number};
}

bool has_only_separators(std::string_view line) { return line.find_first_not_of(",;\t ") == std::string_view::npos; }

/// Empty unless every line starts with a number, apart from empty rows and a header above index 0. Throws if most
/// lines have a delimited index and another has none.
std::vector<NumberedLine> parse_numbered_lines(const std::vector<std::string_view>& lines) {
  std::vector<NumberedLine> numbered_lines;
  std::vector<std::string_view> other_lines;
  for (const auto line : lines) {
    if (has_only_separators(line)) continue;
    auto numbered = parse_numbered_line(line);
    if (!numbered) {
      other_lines.push_back(line);
      continue;
    }
    const bool follows_header = numbered_lines.empty() && numbered->number == 0 && numbered->is_delimited;
    if (follows_header && other_lines.size() == 1) other_lines.clear();
    numbered_lines.push_back(std::move(*numbered));
  }
  if (other_lines.empty()) return numbered_lines;
  if (std::ranges::count_if(numbered_lines, &NumberedLine::is_delimited) > std::ssize(other_lines))
    fail("the label line '{}' has no index, unlike most others; add its index, or remove the line", other_lines[0]);
  return {};
}

/// Whether the numbers are class indices, and not part of labels such as "2 euro".
bool are_numbers_indices(const std::vector<NumberedLine>& lines) {
  const bool is_delimited = std::ranges::all_of(lines, &NumberedLine::is_delimited);
  std::set<std::int64_t> numbers;
  std::set<std::string_view> labels;
  for (const NumberedLine& line : lines) {
    labels.insert(line.label);
    if (numbers.insert(line.number).second) continue;
    if (is_delimited) fail("the label index {} appears twice; keep one of them", line.number);
    return false;
  }
  if (is_delimited) return true;
  // Labels that differ mostly in their numbers, such as "90 degrees" and "180 degrees", include them.
  if (2 * labels.size() <= lines.size()) return false;

  const std::int64_t lowest = *numbers.begin();
  const bool is_sorted = std::ranges::is_sorted(lines, {}, &NumberedLine::number);
  const bool is_dense = *numbers.rbegin() <= 2 * std::ssize(lines);
  if (lowest == 0) return is_sorted || is_dense;
  if (lowest > 1 || !is_sorted) return false;
  if (is_dense) return true;
  fail(
      "the label lines '{} {}' to '{} {}' are ambiguous; write 'INDEX: LABEL' if the numbers are class indices, and "
      "otherwise put each label in double quotes",
      lines.front().number, lines.front().label, lines.back().number, lines.back().label);
}

/// If every row of a spreadsheet ends with empty cells, a row of separators alone is blank.
void clear_empty_rows(std::vector<std::string_view>& lines) {
  const auto ends_with_separator = [](std::string_view line) {
    return line.empty() || line.ends_with(',') || line.ends_with(';');
  };
  if (!std::ranges::all_of(lines, ends_with_separator) || std::ranges::all_of(lines, has_only_separators)) return;
  std::ranges::replace_if(lines, has_only_separators, "");
}

}  // namespace

std::vector<std::string> parse_label_lines(std::vector<std::string_view> lines) {
  std::erase_if(lines, [](std::string_view line) { return line.starts_with("# "); });
  clear_empty_rows(lines);
  std::vector<std::string> labels;
  const std::vector<NumberedLine> numbered_lines = parse_numbered_lines(lines);
  if (!numbered_lines.empty() && are_numbers_indices(numbered_lines)) {
    for (const NumberedLine& line : numbered_lines) set_label(labels, line.number, line.label);
  } else {
    for (const auto line : lines) labels.push_back(unquote_cell(strip_empty_cells(line)));
  }
  return labels;
}

}  // namespace npuio

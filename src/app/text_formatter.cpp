#include "app/text_formatter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tensor/text.hpp"

namespace npuio::app {
namespace {

constexpr int kColumnGap = 2;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }
int count_characters(std::string_view text) { return static_cast<int>(std::ranges::count_if(text, starts_character)); }

/// The parameter of the terminal's "select graphic rendition" sequence.
int get_sgr_code(TextAttribute attribute) {
  switch (attribute) {
    case TextAttribute::bold: return 1;
    case TextAttribute::dim: return 2;
    case TextAttribute::red: return 31;
    case TextAttribute::yellow: return 33;
    default: return 0;
  }
}

/// Removes a line of at most `width` characters from the front of `text`, ending at a space if there is one.
std::string_view consume_line(std::string_view& text, int width) {
  std::size_t end = 0;
  for (int character_count = 0; end < text.size(); ++end) {
    if (starts_character(text[end]) && ++character_count > std::max(width, 1)) break;
  }
  const auto space = text.substr(0, end + 1).rfind(' ');
  const bool at_space = end < text.size() && space != std::string_view::npos && space > 0;
  const std::string_view line = text.substr(0, at_space ? space : end);
  text.remove_prefix(at_space ? space + 1 : end);
  return line;
}

}  // namespace

std::string format_count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void TextFormatter::add_line(int indent, const std::string& text, TextAttribute attribute) {
  const std::string_view shown = std::string_view(text).substr(0, text.find_last_not_of(' ') + 1);
  text_.append(indent, ' ');
  text_ += style_.color && attribute != TextAttribute::plain
               ? fmt::format("\x1b[{}m{}\x1b[0m", get_sgr_code(attribute), shown)
               : std::string(shown);
  text_ += '\n';
}

void TextFormatter::add_paragraph(std::string_view text, int indent, TextAttribute attribute, int hang) {
  const std::string safe = escape_controls(text);
  int line_indent = indent;
  for (std::string_view remaining = safe; !remaining.empty();) {
    add_line(line_indent, std::string(consume_line(remaining, style_.columns - line_indent)), attribute);
    line_indent = indent + hang;
  }
}

void TextFormatter::add_table(std::vector<Row> rows, int indent) {
  std::vector<int> widths(rows[0].cells.size());
  for (Row& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      row.cells[column] = escape_controls(row.cells[column]);
      widths[column] = std::max(widths[column], count_characters(row.cells[column]));
    }
  }
  const int available_width = style_.columns - indent - (kColumnGap * (static_cast<int>(widths.size()) - 1));
  for (int total = std::reduce(widths.begin(), widths.end()); total > available_width && std::ranges::max(widths) > 1;
       --total)
    --*std::ranges::max_element(widths);

  for (const Row& row : rows) {
    std::vector<std::string_view> remaining(row.cells.begin(), row.cells.end());
    while (!std::ranges::all_of(remaining, &std::string_view::empty)) {
      std::string text;
      for (std::size_t column = 0; column < widths.size(); ++column) {
        const std::string_view part = consume_line(remaining[column], widths[column]);
        text.append(part).append(widths[column] + kColumnGap - count_characters(part), ' ');
      }
      add_line(indent, text, &row == &rows.front() ? TextAttribute::dim : TextAttribute::plain);
    }
    for (const auto& note : row.notes) add_paragraph(note, indent + std::min(widths[0], 4) + (2 * kColumnGap));
  }
}

}  // namespace npuio::app

// Laying text out for a terminal. Everything that is added is escaped, so it may come from a model.
#pragma once

#include <string>
#include <vector>

#include "npuio/model.hpp"

namespace npuio::app {

enum class TextAttribute : std::uint8_t { plain, bold, dim, red, yellow };

/// Such as "1 frame" or "2 frames".
std::string format_count(std::int64_t count, std::string_view noun);

class TextFormatter {
 public:
  explicit TextFormatter(const TextStyle& style) : style_(style) {}

  struct Row {
    std::vector<std::string> cells;
    std::vector<std::string> notes;  ///< shown below the row
  };

  void add_blank_line() { text_ += '\n'; }
  /// Wraps at spaces. Later lines are indented by `hang` more.
  void add_paragraph(std::string_view text, int indent = 0, TextAttribute attribute = TextAttribute::plain,
                     int hang = 2);
  /// The first row is the heading. A cell too long for the terminal's width is wrapped.
  void add_table(std::vector<Row> rows, int indent = 2);

  std::string take_text() { return std::move(text_); }

 private:
  void add_line(int indent, const std::string& text, TextAttribute attribute);

  TextStyle style_;
  std::string text_;
};

}  // namespace npuio::app

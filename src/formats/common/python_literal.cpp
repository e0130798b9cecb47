// Rewrites a Python literal as JSON. YAML comes close, but misreads backslashes and tuples.
#include <utf8.h>

#include <charconv>

#include "formats/common/document.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

[[noreturn]] void throw_malformed_literal() {
  fail("a Python literal in the metadata is malformed; export the model again");
}

/// Removes the escape sequence after a backslash from the front of `text`, and appends its character to `value`.
void consume_escape(std::string_view& text, std::string& value) {
  constexpr std::string_view kNamed = "nrt";
  constexpr std::string_view kNumeric = "xuU";  // with 2, 4 and 8 hexadecimal digits
  if (text.empty()) throw_malformed_literal();
  const char kind = text.front();
  text.remove_prefix(1);
  if (const auto index = kNumeric.find(kind); index != std::string_view::npos) {
    const std::string_view digits = text.substr(0, 2U << index);
    std::uint32_t code = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
    const bool is_scalar_value = code < 0xD800 || (code > 0xDFFF && code <= 0x10FFFF);
    utf8::append(is_scalar_value ? code : 0xFFFD, value);
    text.remove_prefix(digits.size());
  } else {
    value += kNamed.find(kind) == std::string_view::npos ? kind : "\n\r\t"[kNamed.find(kind)];
  }
}

std::string consume_string(std::string_view& text) {
  const char quote = text.front();
  text.remove_prefix(1);
  std::string value;
  while (!text.empty()) {
    const char character = text.front();
    text.remove_prefix(1);
    if (character == quote) return Document(to_valid_utf8(value)).dump();
    if (character == '\\') {
      consume_escape(text, value);
    } else {
      value += character;
    }
  }
  throw_malformed_literal();
}

std::string consume_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n,:()[]{}'\""));
  text.remove_prefix(word.size());
  if (text.starts_with(':')) return '"' + std::string(word) + '"';
  if (word == "None" || word == "nan" || word.ends_with("inf")) return "null";
  // A name before a bracket, as in PosixPath('a'), is dropped; its arguments remain as a list.
  return text.starts_with('(') ? "" : to_lowercase(word);
}

}  // namespace

Document parse_python_literal(std::string_view text) {
  limits::kMetadataBytes.check(text.size());
  std::string json;
  while (!text.empty()) {
    const char character = text.front();
    if (character == '\'' || character == '"') {
      json += consume_string(text);
    } else if (std::string_view(" \t\r\n,:()[]{}").find(character) == std::string_view::npos) {
      json += consume_word(text);
    } else {
      text.remove_prefix(1);
      if (character == ')' && json.ends_with(',')) json.pop_back();  // a tuple of one
      if (character == '(' || character == ')') {
        json += character == '(' ? '[' : ']';
      } else if (character > ' ') {
        json += character;
      }
    }
  }
  return parse_json(json);
}

}  // namespace npuio

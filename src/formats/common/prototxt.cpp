// Protobuf's text format. Its library needs a schema, and vendors' files hold more fields than npuio knows.
#include <utf8.h>

#include <algorithm>
#include <charconv>

#include "formats/common/document.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

class TextParser {
 public:
  explicit TextParser(std::string_view text)
      : text_(text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text), remaining_(text_) {}

  Document parse_message(std::uint64_t depth) {  // NOLINT(misc-no-recursion)
    limits::kNesting.check(depth);
    Document fields = Document::object();
    while (peek() != '\0' && peek() != '}') {
      Document& field = fields[to_valid_utf8(read_word())];
      const bool is_list = consume('[');
      while (!is_list || !consume(']')) {
        add_value(field, consume('{') ? parse_message(depth + 1) : read_scalar());
        if (!is_list) break;
      }
    }
    if (consume('}') != (depth > 0)) throw_syntax_error();
    return fields;
  }

 private:
  void add_value(Document& field, Document value) {
    limits::kDocumentValues.check(++value_count_);
    if (!field.is_null() && !field.is_array()) field = Document::array({std::move(field)});
    if (field.is_null()) {
      field = std::move(value);
    } else {
      field.push_back(std::move(value));
    }
  }

  /// The next character that is not a separator or in a comment.
  char peek() {
    while (true) {
      remaining_.remove_prefix(std::min(remaining_.find_first_not_of(" \t\r\n:,;"), remaining_.size()));
      if (!remaining_.starts_with('#')) return remaining_.empty() ? '\0' : remaining_.front();
      remaining_.remove_prefix(std::min(remaining_.find('\n'), remaining_.size()));
    }
  }

  bool consume(char expected) {
    const bool found = peek() == expected;
    if (found) remaining_.remove_prefix(1);
    return found;
  }

  std::string read_word() {
    const std::string_view found = remaining_.substr(0, remaining_.find_first_of(" \t\r\n:,;{}[]#\"'"));
    if (found.empty()) throw_syntax_error();
    remaining_.remove_prefix(found.size());
    return std::string(found);
  }
  static bool is_quote(char character) { return character == '"' || character == '\''; }

  Document read_scalar() {
    if (!is_quote(peek())) return parse_scalar(read_word());
    std::string value = read_string();
    // Strings that only white space separates are concatenated, as in C.
    while (true) {
      const auto next = remaining_.find_first_not_of(" \t\r\n");
      if (next == std::string_view::npos || !is_quote(remaining_[next])) return to_valid_utf8(value);
      remaining_.remove_prefix(next);
      value += read_string();
    }
  }

  char read_character() {
    if (remaining_.empty()) throw_syntax_error();
    const char character = remaining_.front();
    remaining_.remove_prefix(1);
    return character;
  }

  std::string read_string() {
    const char quote = read_character();
    std::string value;
    for (char character = read_character(); character != quote; character = read_character()) {
      if (character == '\\') {
        append_escape(value);
      } else {
        value += character;
      }
    }
    return value;
  }

  /// Empty, with nothing consumed, unless a digit of `base` follows.
  std::optional<std::uint32_t> read_digits(std::size_t max_count, int base) {
    const std::string_view digits = remaining_.substr(0, max_count);
    std::uint32_t code = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), code, base);
    if (error != std::errc{}) return std::nullopt;
    remaining_.remove_prefix(end - digits.data());
    return code;
  }

  /// Protobuf's own writer stores each byte of non-ASCII text as an octal escape.
  void append_escape(std::string& value) {
    constexpr std::string_view kNames = "abfnrtv\\'\"?";
    constexpr std::string_view kCharacters = "\a\b\f\n\r\t\v\\'\"?";
    if (const auto byte = read_digits(3, 8)) {
      value += static_cast<char>(*byte);
      return;
    }
    const char name = read_character();
    if (const auto index = kNames.find(name); index != std::string_view::npos) {
      value += kCharacters[index];
    } else if (const auto byte = name == 'x' ? read_digits(2, 16) : std::nullopt) {
      value += static_cast<char>(*byte);
    } else if (const auto code_point = name == 'u' ? read_digits(4, 16) : std::nullopt) {
      utf8::unchecked::append(*code_point, std::back_inserter(value));
    } else {
      value += {'\\', name};  // as in a Windows path
    }
  }

  [[noreturn]] void throw_syntax_error() const {
    fail("line {}: this is not protobuf text; correct that line",
         1 + std::ranges::count(text_.substr(0, text_.size() - remaining_.size()), '\n'));
  }

  std::string_view text_;
  std::string_view remaining_;
  std::uint64_t value_count_ = 0;
};

}  // namespace

Document parse_prototxt(std::string_view text) { return TextParser(text).parse_message(0); }

}  // namespace npuio

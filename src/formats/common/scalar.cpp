// The type of an unquoted scalar. yaml-cpp reports only its text.
#include <charconv>
#include <cmath>

#include "formats/common/document.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

/// Empty unless all of `text` is one number.
template <class Number, class... Base>
std::optional<Number> parse_entire(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

int get_base(std::string_view digits) {
  if (digits.starts_with("0x")) return 16;
  if (digits.starts_with("0o")) return 8;
  return digits.starts_with("0b") ? 2 : 10;
}

/// Null unless `text`, which is in lower case, is a finite number.
Document parse_number(std::string text) {
  const std::string sign = text.starts_with('-') ? "-" : "";
  if (text.starts_with('-') || text.starts_with('+')) text.erase(0, 1);
  if (text.find_first_of("0123456789.") != 0) return nullptr;
  std::erase(text, '_');
  if (const int base = get_base(text); base != 10) {
    const auto integer = parse_entire<std::int64_t>(sign + text.substr(2), base);
    return integer && text[2] != '-' ? Document(*integer) : Document();
  }
  if (const auto integer = parse_entire<std::int64_t>(sign + text)) {
    const bool has_leading_zero = text.size() > 1 && text[0] == '0';
    return has_leading_zero ? Document() : Document(*integer);
  }
  const auto real = parse_entire<double>(sign + text);
  return real && std::isfinite(*real) ? Document(*real) : Document();
}

/// Null unless `text`, which is in lower case, is a boolean.
Document parse_boolean(std::string_view text) {
  if (text == "true" || text == "yes" || text == "on") return true;
  if (text == "false" || text == "no" || text == "off") return false;
  return nullptr;
}

}  // namespace

Document parse_scalar(const std::string& text) {
  const std::string lower = to_lowercase(text);
  Document value = parse_number(lower);
  if (value.is_null()) value = parse_boolean(lower);
  if (value.is_null()) return to_valid_utf8(text);
  const bool is_canonical_integer = value.is_number_integer() && std::to_string(value.get<std::int64_t>()) == text;
  if (!is_canonical_integer) value.source_text = std::make_shared<const std::string>(text);
  return value;
}

}  // namespace npuio

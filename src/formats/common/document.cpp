#include "formats/common/document.hpp"

#include "tensor/limits.hpp"
#include "tensor/numeric.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

/// Counts values and depth ahead of parsing, so that an oversized document is rejected before it takes memory.
void check_json_limits(std::string_view text) {
  limits::kMetadataBytes.check(text.size());
  std::uint64_t values = 0;
  std::int64_t depth = 0;
  bool in_string = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char character = text[index];
    if (character == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (character == '\\') ++index;
    } else if (character == '[' || character == '{') {
      limits::kNesting.check(++depth);
      limits::kDocumentValues.check(++values);
    } else if (character == ']' || character == '}') {
      depth = std::max<std::int64_t>(depth - 1, 0);
    } else if (character == ',') {
      limits::kDocumentValues.check(++values);
    }
  }
}

template <class T, class Read>
std::vector<T> as_list(const Document& value, const Read& read) {
  std::vector<T> result;
  for (const Document* item : as_items(value)) {
    const auto number = read(*item);
    if (!number) return {};
    result.push_back(static_cast<T>(*number));
  }
  return result;
}

}  // namespace

Document parse_json(std::string_view text) {
  check_json_limits(text);
  try {
    return Document::parse(to_valid_utf8(text));
  } catch (const Document::exception& error) {
    const std::string_view message = error.what();
    constexpr std::size_t kMaxQuoteBytes = 200;
    fail("invalid JSON ({}); restore the original file", message.substr(message.find(' ') + 1, kMaxQuoteBytes));
  }
}

const Document& get_member(const Document& document, std::string_view key) {
  static const Document null;
  const auto found = document.find(key);
  return found == document.end() ? null : *found;
}

const Document& get_by_path(const Document& document, std::string_view path) {
  const Document* value = &document;
  for (const auto key : split(path, '/')) value = &get_member(*value, key);
  return *value;
}

std::optional<std::int64_t> as_integer(const Document& value) {
  if (value.is_number_unsigned()) return numeric_cast<std::int64_t>(value.get<std::uint64_t>());
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number() && std::trunc(value.get<double>()) == value.get<double>()) {
    return numeric_cast<std::int64_t>(value.get<double>());
  }
  return std::nullopt;
}

std::optional<double> as_number(const Document& value) {
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

std::optional<bool> as_boolean(const Document& value) {
  return value.is_boolean() ? std::optional(value.get<bool>()) : std::nullopt;
}

std::string as_string(const Document& value) {
  if (value.source_text) return *value.source_text;
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() || value.is_boolean() ? value.dump() : "";
}

std::vector<const Document*> as_items(const Document& value) {
  if (value.is_null()) return {};
  if (!value.is_array()) return {&value};
  std::vector<const Document*> items;
  for (const auto& item : value) items.push_back(&item);
  return items;
}

std::vector<float> as_floats(const Document& value) { return as_list<float>(value, as_number); }
std::vector<std::int64_t> as_integers(const Document& value) { return as_list<std::int64_t>(value, as_integer); }

std::vector<std::string> as_strings(const Document& value) {
  std::vector<std::string> result;
  for (const Document* item : as_items(value)) result.push_back(as_string(*item));
  return result;
}

}  // namespace npuio

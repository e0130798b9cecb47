#include "formats/common/settings.hpp"

#include "tensor/fail.hpp"

namespace npuio {
namespace {

template <class T>
using SettingConverter = std::optional<T> (*)(const Document&);

template <class T>
T convert_setting(const Document& value, std::string_view path, SettingConverter<T> convert,
                  std::string_view expected) {
  // Quoting a number does not change it.
  const auto result = value.is_string() ? convert(parse_scalar(as_string(value))) : convert(value);
  if (!result) {
    constexpr std::size_t kMaximumLength = 60;
    fail("{} is {}, which is not {}; correct it or remove it", path,
         value.dump(-1, ' ', true, Document::error_handler_t::replace).substr(0, kMaximumLength), expected);
  }
  return *result;
}

template <class T>
std::optional<T> read_setting(const Document& document, std::string_view path, SettingConverter<T> convert,
                              std::string_view expected) {
  const Document& value = get_by_path(document, path);
  if (value.is_null()) return std::nullopt;
  return convert_setting(value, path, convert, expected);
}

}  // namespace

std::optional<float> read_float_setting(const Document& document, std::string_view path) {
  return read_setting(document, path, as_number, "a number");
}

std::optional<std::int64_t> read_integer_setting(const Document& document, std::string_view path) {
  return read_setting(document, path, as_integer, "an integer");
}

std::optional<bool> read_boolean_setting(const Document& document, std::string_view path) {
  return read_setting(document, path, as_boolean, "true or false");
}

std::vector<float> read_float_settings(const Document& document, std::string_view path) {
  std::vector<float> values;
  for (const Document* item : as_items(get_by_path(document, path)))
    values.push_back(static_cast<float>(convert_setting(*item, path, as_number, "a number")));
  return values;
}

std::vector<std::int64_t> read_integer_settings(const Document& document, std::string_view path) {
  std::vector<std::int64_t> values;
  for (const Document* item : as_items(get_by_path(document, path)))
    values.push_back(convert_setting(*item, path, as_integer, "an integer"));
  return values;
}

}  // namespace npuio

#include "tensor/text.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "tensor/fail.hpp"

namespace npuio {
namespace {

/// C0 and C1 controls, Unicode's bidirectional controls, and its line and paragraph separators.
bool is_control(char32_t code_point) {
  const bool is_bidi_or_separator = code_point == 0x061C || code_point == 0x200E || code_point == 0x200F ||
                                    (code_point >= 0x2028 && code_point <= 0x202E) ||
                                    (code_point >= 0x2066 && code_point <= 0x2069);
  return code_point < 0x20 || (code_point >= 0x7F && code_point <= 0x9F) || is_bidi_or_separator;
}

}  // namespace

void vfail(fmt::string_view format, fmt::format_args args) { throw Error(escape_controls(fmt::vformat(format, args))); }

std::string to_valid_utf8(std::string_view text) {
  return utf8::is_valid(text) ? std::string(text) : utf8::replace_invalid(text);
}

std::string escape_controls(std::string_view text) {
  std::string result;
  for (const char32_t code_point : utf8::utf8to32(to_valid_utf8(text))) {
    if (!is_control(code_point)) {
      utf8::append(code_point, result);
    } else if (code_point < 0x100) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned>(code_point));
    } else {
      result += fmt::format("\\u{:04x}", static_cast<unsigned>(code_point));
    }
  }
  return result;
}

std::string to_lowercase(std::string_view text) {
  std::string result(text);
  for (char& character : result) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto first = text.find_first_not_of(kSpace);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const auto end = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string format_suggestion(std::string_view word, std::span<const std::string_view> choices) {
  constexpr std::size_t kMaxWordLength = 64;
  const std::string typed = to_lowercase(word.substr(0, kMaxWordLength));
  const auto compute_edit_distance = [&](std::string_view choice) {
    std::vector<std::size_t> row(typed.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char character : choice) {
      std::size_t diagonal = row[0]++;
      for (std::size_t index = 1; index < row.size(); ++index) {
        diagonal = std::exchange(row[index], std::min({row[index] + 1, row[index - 1] + 1,
                                                       diagonal + (typed[index - 1] == character ? 0 : 1)}));
      }
    }
    return row.back();
  };
  const auto nearest = std::ranges::min_element(choices, {}, compute_edit_distance);
  const bool is_near =
      nearest != choices.end() && compute_edit_distance(*nearest) <= std::max<std::size_t>(2, typed.size() / 3);
  return is_near ? fmt::format(" (did you mean '{}'?)", *nearest) : "";
}

std::string format_quoted_list(std::span<const std::string> names) {
  constexpr std::size_t kMaxListed = 24;
  std::string result;
  for (const auto& name : names.first(std::min(names.size(), kMaxListed))) {
    result += fmt::format("{}'{}'", result.empty() ? "" : ", ", name);
  }
  if (names.size() > kMaxListed) result += fmt::format(" and {} more", names.size() - kMaxListed);
  return result;
}

}  // namespace npuio

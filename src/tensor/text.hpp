// String utilities, and sanitizing of text that comes from a model.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npuio {

/// Replaces invalid UTF-8 with U+FFFD.
std::string to_valid_utf8(std::string_view text);

/// Escapes whatever could move a terminal's cursor or reorder its text.
std::string escape_controls(std::string_view text);

std::string to_lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// " (did you mean 'x'?)" if one of `choices` is a few edits from `word`; else empty.
std::string format_suggestion(std::string_view word, std::span<const std::string_view> choices);

/// "'a', 'b', 'c'", truncated if there are many.
std::string format_quoted_list(std::span<const std::string> names);

}  // namespace npuio

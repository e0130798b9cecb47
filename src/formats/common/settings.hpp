// Values of a sidecar file or of metadata. A key that is absent or null gives nothing; a value that is present but
// unusable throws an error that names its path.
#pragma once

#include "formats/common/document.hpp"

namespace npuio {

std::optional<float> read_float_setting(const Document& document, std::string_view path);
std::optional<std::int64_t> read_integer_setting(const Document& document, std::string_view path);
std::optional<bool> read_boolean_setting(const Document& document, std::string_view path);
/// A single number counts as a list of one.
std::vector<float> read_float_settings(const Document& document, std::string_view path);
std::vector<std::int64_t> read_integer_settings(const Document& document, std::string_view path);

}  // namespace npuio

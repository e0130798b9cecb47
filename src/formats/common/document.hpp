// JSON, YAML and Python literals, all read into one kind of tree, within the documented limits.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npuio {

/// The base class of each value in a Document.
struct ScalarSource {
  /// How the file spelled a number or boolean, such as "1.10" or "no", which may be meant as a name. Null if it prints
  /// back the same.
  std::shared_ptr<const std::string> source_text;
};

using Document =
    nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t, std::uint64_t, double, std::allocator,
                         nlohmann::adl_serializer, std::vector<std::uint8_t>, ScalarSource>;

Document parse_json(std::string_view text);
/// Applies merge keys (`<<`). A duplicate key or a second document is an error.
Document parse_yaml(std::string_view text);
/// The same, but as the vendors' PyYAML reads it: the last of two equal keys wins, and a leading 0 means octal.
Document parse_vendor_yaml(std::string_view text);
/// What Python's `repr` makes of dicts, lists, tuples, strings and numbers. Keys become strings.
Document parse_python_literal(std::string_view text);

/// Protobuf's text format, with no schema. A key that is repeated becomes a list.
Document parse_prototxt(std::string_view text);

/// A number or a boolean in any YAML spelling, such as +0.5, 0x72, 1_000 or off; else a string. An integer with a
/// leading zero stays a string, since it is octal in YAML 1.1 and decimal in 1.2.
Document parse_scalar(const std::string& text);

/// The value at a path such as "session/input_mean", or null. A key that itself has a '/' needs get_member().
const Document& get_by_path(const Document& document, std::string_view path);
const Document& get_member(const Document& document, std::string_view key);

/// These return an empty result for a value of another type, so that optional and nullable keys need no tests.
std::optional<std::int64_t> as_integer(const Document& value);
std::optional<double> as_number(const Document& value);
std::optional<bool> as_boolean(const Document& value);
/// Any scalar, as the file spelled it: a name can look like a number or a boolean.
std::string as_string(const Document& value);
/// A list's items; a single value as one item; nothing for null.
std::vector<const Document*> as_items(const Document& value);
/// Empty unless every item is a number.
std::vector<float> as_floats(const Document& value);
std::vector<std::int64_t> as_integers(const Document& value);
std::vector<std::string> as_strings(const Document& value);

}  // namespace npuio

// The names of enumerators, as options, spec files and JSON spell them. magic_enum is slow to compile, so only source
// files include this header.
#pragma once

#include <algorithm>
#include <magic_enum/magic_enum.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "npuio/tensor.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

template <>
constexpr magic_enum::customize::customize_t magic_enum::customize::enum_name(npuio::DType value) noexcept {
  if (value == npuio::DType::boolean) return "bool";
  return default_tag;
}

template <>
constexpr magic_enum::customize::customize_t magic_enum::customize::enum_name(npuio::Origin value) noexcept {
  if (value == npuio::Origin::side_file) return "side file";
  return default_tag;
}

namespace npuio {

/// The index of `name` in `names`, ignoring case and the difference between '-' and '_'. Throws if it is absent;
/// `description` names the enumeration in that message.
std::size_t find_enum_index(std::string_view name, std::span<const std::string_view> names,
                            std::string_view description);

template <class Enum>
Enum parse_enum(std::string_view name, std::string_view description) {
  return magic_enum::enum_value<Enum>(find_enum_index(name, magic_enum::enum_names<Enum>(), description));
}

}  // namespace npuio

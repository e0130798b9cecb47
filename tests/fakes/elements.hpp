// Loading and storing elements of any type, as doubles.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace {

/// Numbered as rknn_tensor_type.
enum Type : std::uint8_t { kFloat32, kFloat16, kInt8, kUint8, kInt16, kUint16, kInt32, kUint32, kInt64, kBool };

[[maybe_unused]] std::size_t get_element_bytes(std::uint32_t type) {
  constexpr std::array<std::size_t, 10> kSizes = {4, 2, 1, 1, 2, 2, 4, 4, 8, 1};
  return kSizes.at(type);
}

template <class T>
double load_as(const std::uint8_t* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return static_cast<double>(value);
}

[[maybe_unused]] double load_element(std::uint32_t type, const std::uint8_t* element) {
  switch (type) {
    case kFloat32: return load_as<float>(element);
    case kInt8: return load_as<std::int8_t>(element);
    case kInt16: return load_as<std::int16_t>(element);
    case kInt32: return load_as<std::int32_t>(element);
    case kInt64: return load_as<std::int64_t>(element);
    case kFloat16: {
      const auto bits = static_cast<int>(load_as<std::uint16_t>(element));
      const int exponent = (bits >> 10) & 31;
      const int mantissa = (bits & 1023) + (exponent == 0 ? 0 : 1024);
      return std::ldexp(bits >> 15 != 0 ? -mantissa : mantissa, std::max(exponent, 1) - 25);
    }
    default: return *element;
  }
}

/// Integers wrap around. Float16 is rounded to the nearest even, and must be finite.
[[maybe_unused]] void store_element(std::uint32_t type, double value, std::uint8_t* element) {
  if (type == kFloat32) {
    const auto single = static_cast<float>(value);
    std::memcpy(element, &single, sizeof single);
    return;
  }
  auto bits = static_cast<std::int64_t>(value);
  if (type == kFloat16) {
    const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
    const auto mantissa = static_cast<std::int64_t>(std::nearbyint(std::ldexp(std::fabs(value), 10 - exponent)));
    bits = (value < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + mantissa;
  }
  std::memcpy(element, &bits, get_element_bytes(type));
}

}  // namespace

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace npuio {

/// An element type. Those up to `float64` can be converted; the rest are only described.
enum class DType : std::uint8_t {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  int4,
  uint4,
  float4_e2m1fn,
  float8_e8m0fnu,
  int2,
  uint2,
  string,
  unknown,
};

/// NumPy's spelling, such as "float32" or "bool".
std::string_view to_string(DType dtype);
std::optional<DType> find_dtype(std::string_view name);
/// Throws if `name` is unknown.
DType parse_dtype(std::string_view name);

/// Bytes per element; 0 where an element is smaller than a byte or has no fixed size.
std::int64_t size_of(DType dtype);

constexpr bool is_integer(DType dtype) { return dtype >= DType::int8 && dtype <= DType::uint64; }
constexpr bool is_float(DType dtype) { return dtype >= DType::float16 && dtype <= DType::float64; }
constexpr bool is_convertible(DType dtype) { return dtype <= DType::float64; }

}  // namespace npuio

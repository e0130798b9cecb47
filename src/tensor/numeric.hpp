// The arithmetic of single values. This is the specification that every SIMD kernel must equal.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "npuio/tensor.hpp"
#include "tensor/fail.hpp"

namespace npuio {

struct Half {
  std::uint16_t bits;
};
struct BFloat {
  std::uint16_t bits;
};
/// Any non-zero byte is true, which a C++ `bool` does not allow.
struct Bool {
  std::uint8_t byte;
};

/// Calls `visitor` with a zero of the C++ type that stores `dtype`.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::boolean: return visitor(Bool{});
    case DType::int8: return visitor(std::int8_t{});
    case DType::uint8: return visitor(std::uint8_t{});
    case DType::int16: return visitor(std::int16_t{});
    case DType::uint16: return visitor(std::uint16_t{});
    case DType::int32: return visitor(std::int32_t{});
    case DType::uint32: return visitor(std::uint32_t{});
    case DType::int64: return visitor(std::int64_t{});
    case DType::uint64: return visitor(std::uint64_t{});
    case DType::float16: return visitor(Half{});
    case DType::bfloat16: return visitor(BFloat{});
    case DType::float32: return visitor(float{});
    case DType::float64: return visitor(double{});
    default: fail("{} values cannot be converted; use a bool, integer or floating-point type", to_string(dtype));
  }
}

template <class T>
T load_unaligned(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void store_unaligned(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

inline float to_float(BFloat value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16U); }

// float16 has 5 exponent and 10 mantissa bits, float32 8 and 23: fields are 13 bits apart, and biases 112.
// 0x7C00 is float16's infinity, and 0x400000 is the quiet bit of a float32 NaN.
inline float to_float(Half value) {
  const std::uint32_t sign = (value.bits & 0x8000U) << 16U;
  const std::uint32_t shifted = (value.bits & 0x7FFFU) << 13U;
  const std::uint32_t quiet = shifted > 0x7C00U << 13U ? 0x400000U : 0;
  if (shifted >= 0x7C00U << 13U) return std::bit_cast<float>(sign | 0x7F800000U | shifted | quiet);
  // The product moves the exponent bias from 15 to 127, and normalizes subnormals.
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F));
}

inline BFloat to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = std::isnan(value) ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16U) & 1U);
  return {static_cast<std::uint16_t>(rounded >> 16U)};
}

inline Half to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const float magnitude = std::fabs(value);
  std::uint32_t magnitude_bits = 0x7C00U;
  if (std::isnan(value)) {
    magnitude_bits = 0x7E00U | ((bits >> 13U) & 0x3FFU);
  } else if (magnitude < 0x1p-14F) {  // subnormal, in units of 2^-24
    magnitude_bits = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else if (magnitude < 65520.0F) {  // 65520 is the lowest value that rounds to infinity
    magnitude_bits = ((bits & 0x7FFFFFFFU) - (112U << 23U) + 0xFFFU + ((bits >> 13U) & 1U)) >> 13U;
  }
  return {static_cast<std::uint16_t>(((bits >> 16U) & 0x8000U) | magnitude_bits)};
}

/// Narrows so that a later rounding to 16 bits is as if it were the only one: an inexact result is made odd.
template <class Wide>
float to_float_odd(Wide value) {
  if constexpr (std::is_integral_v<Wide>) {
    // Bits that a double would lose are first folded into one that it keeps.
    constexpr Wide kLostBits = 0x7FF;
    const bool exceeds_double = std::fabs(static_cast<double>(value)) >= 0x1p53;
    return to_float_odd(
        static_cast<double>(exceeds_double ? (value | ((value & kLostBits) + kLostBits)) & ~kLostBits : value));
  } else {
    const auto nearest = static_cast<float>(value);
    const std::uint32_t overshot = std::fabs(double{nearest}) > std::fabs(value) ? 1 : 0;
    const std::uint32_t inexact = double{nearest} != value ? 1 : 0;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshot) | inexact);
  }
}

template <class Real>
Real round_to_integer(Real value, Rounding rounding) {
  switch (rounding) {
    case Rounding::half_up: return std::floor(value) + (value - std::floor(value) >= Real{0.5} ? Real{1} : Real{0});
    case Rounding::half_away: return std::round(value);
    case Rounding::toward_zero: return std::trunc(value);
    default: return std::nearbyint(value);
  }
}

/// The nearest `To`: ties go to even, integers saturate, and NaN becomes the integer 0.
template <class To, class From>
To numeric_cast(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Bool>) {
    return numeric_cast<To>(static_cast<std::uint8_t>(value.byte != 0));
  } else if constexpr (std::is_class_v<From>) {
    return numeric_cast<To>(to_float(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {static_cast<std::uint8_t>(value != 0)};
  } else if constexpr (std::is_class_v<To> && !std::is_same_v<From, float>) {
    using Wide = std::conditional_t<sizeof(From) == 8, From, double>;
    return numeric_cast<To>(to_float_odd(static_cast<Wide>(value)));
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(value);
  } else if constexpr (std::is_same_v<To, BFloat>) {
    return to_bfloat(value);
  } else if constexpr (std::is_floating_point_v<To>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_integral_v<From>) {
    using FromLimits = std::numeric_limits<From>;
    constexpr From kLowest = std::in_range<From>(Limits::min()) ? static_cast<From>(Limits::min()) : FromLimits::min();
    constexpr From kHighest = std::in_range<From>(Limits::max()) ? static_cast<From>(Limits::max()) : FromLimits::max();
    return static_cast<To>(std::clamp(value, kLowest, kHighest));
  } else {
    const From rounded = std::nearbyint(value);
    const bool too_high = rounded >= static_cast<From>(Limits::max());
    const From low_clamped = rounded < static_cast<From>(Limits::min()) ? static_cast<From>(Limits::min()) : rounded;
    const auto in_range = static_cast<To>(too_high || rounded != rounded ? From{0} : low_clamped);
    return too_high ? Limits::max() : in_range;
  }
}

/// value + shift, saturated. `shift` is a difference of zero points, so it is far from the 64-bit limits.
template <class To, class From>
To shifted_cast(From value, std::int64_t shift) {
  To sum{};
  if (!__builtin_add_overflow(value, shift, &sum)) return sum;
  return static_cast<double>(value) + static_cast<double>(shift) < 0 ? std::numeric_limits<To>::min()
                                                                     : std::numeric_limits<To>::max();
}

/// ONNX DequantizeLinear.
template <class Stored>
float dequantize(Stored stored, float scale, std::int64_t zero_point) {
  return static_cast<float>(static_cast<double>(stored) - static_cast<double>(zero_point)) * scale;
}

/// ONNX QuantizeLinear, with a choice of rounding.
template <class Stored>
Stored quantize(float real, float scale, std::int64_t zero_point, Rounding rounding) {
  const float steps = std::isnan(real) ? 0 : round_to_integer(real / scale, rounding);
  return numeric_cast<Stored>(double{steps} + static_cast<double>(zero_point));
}

struct IntegerRange {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;  ///< saturated for uint64
};

inline IntegerRange get_integer_range(DType dtype) {
  return visit_dtype(dtype, []<class T>(T /*zero*/) -> IntegerRange {
    if constexpr (std::is_integral_v<T>) {
      return {std::numeric_limits<T>::min(), numeric_cast<std::int64_t>(std::numeric_limits<T>::max())};
    } else {
      return {};
    }
  });
}

}  // namespace npuio

// Size arithmetic on numbers that come from files and callers.
#pragma once

#include <cstdint>
#include <span>

#include "tensor/fail.hpp"

namespace npuio {

[[noreturn]] inline void throw_overflow() { fail("a size overflows 64 bits; check the shape and the strides"); }

inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw_overflow();
  return sum;
}

inline std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw_overflow();
  return product;
}

inline std::int64_t checked_product(std::span<const std::int64_t> factors) {
  std::int64_t product = 1;
  for (const auto factor : factors) product = checked_mul(product, factor);
  return product;
}

/// For a >= 0 and b > 0.
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a / b) + (a % b != 0 ? 1 : 0); }
inline std::int64_t round_up(std::int64_t a, std::int64_t multiple) {
  return checked_mul(ceil_div(a, multiple), multiple);
}

}  // namespace npuio

#pragma once

#include "npuio/value.hpp"

namespace npuio {

/// A value's dtype, shape and strides: the cache key of a conversion plan.
struct ValueLayout {
  DType dtype = DType::unknown;
  Shape shape;
  Shape strides;

  static ValueLayout of(const Value& value) { return {value.dtype, value.shape, value.strides}; }
  [[nodiscard]] bool matches(const Value& value) const {
    return dtype == value.dtype && shape == value.shape && strides == value.strides;
  }
};

}  // namespace npuio

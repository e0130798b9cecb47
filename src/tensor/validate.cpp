// TensorDesc::validate. Code that takes a validated descriptor relies on each rule here.
#include <algorithm>
#include <cmath>

#include "npuio/tensor.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"
#include "tensor/limits.hpp"
#include "tensor/numeric.hpp"

namespace npuio {
namespace {

const Extent* find_extent(const TensorDesc& desc, std::optional<int> axis) {
  return axis && desc.shape && *axis >= 0 && *axis < std::ssize(*desc.shape) ? &(*desc.shape)[*axis] : nullptr;
}

void validate_axes(const TensorDesc& desc) {
  const auto is_distinct_capital = [&](char letter) {
    return letter >= 'A' && letter <= 'Z' && std::ranges::count(desc.axes, letter) == 1;
  };
  if (!desc.shape || desc.axes.size() != desc.shape->size() || !std::ranges::all_of(desc.axes, is_distinct_capital)) {
    fail("the axes '{}' are invalid; give one distinct capital letter per axis, as in 'NCHW'", desc.axes);
  }
}

void validate_memory(const TensorDesc& desc, const MemoryLayout& layout) {
  const Shape shape = desc.fixed_shape();
  limits::kTensorBytes.check(checked_mul(checked_product(shape), size_of(desc.dtype)));
  if (layout.bytes < 0 || size_of(desc.dtype) == 0) fail("the buffer has no valid size");
  limits::kTensorBytes.check(layout.bytes);
  Shape capacity(shape.size(), 1);
  std::vector<int> appearances(shape.size());
  for (const auto& dim : layout.dims) {
    if (dim.axis < 0 || dim.axis >= std::ssize(shape) || ++appearances[dim.axis] > 2) {
      fail("the memory layout names axis {} too often, or it does not exist", dim.axis);
    }
    if (dim.extent < appearances[dim.axis] - 1) fail("axis {} has the stored extent {}", dim.axis, dim.extent);
    limits::kTensorBytes.check(std::max(dim.stride, checked_mul(dim.stride, -1)));
    capacity[dim.axis] = checked_mul(capacity[dim.axis], dim.extent);
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (capacity[axis] < shape[axis]) fail("axis {} has a stored extent of only {} elements", axis, capacity[axis]);
  }
  const ByteRange range = get_occupied_range(desc);
  if (range.begin < 0 || range.end > layout.bytes) {
    fail("its elements occupy bytes {} to {} of a buffer of {}; check the strides", range.begin, range.end,
         layout.bytes);
  }
}

void validate_quantization(const TensorDesc& desc, const Quantization& quantization) {
  if (is_float(desc.dtype) || desc.dtype == DType::boolean) fail("only integer types can have a scale");
  const auto count = std::ssize(quantization.scale);
  if (count == 0 || std::ssize(quantization.zero_point) != count) fail("give as many zero points as scales");
  if (!quantization.axis && count != 1) fail("{} scales were given; specify their axis", count);
  if (quantization.axis && (desc.shape || *quantization.axis < 0)) {
    const Extent* extent = find_extent(desc, quantization.axis);
    if (extent == nullptr || (extent->is_fixed() && extent->value != count)) {
      fail("{} scales do not match axis {}; give one per index of an existing axis", count, *quantization.axis);
    }
  }
  for (const float scale : quantization.scale) {
    if (!std::isfinite(scale) || scale <= 0) fail("the scale {} is not a positive, finite number", scale);
  }
  // Wide types have a zero point of 0 in every format; 32 bits keep the arithmetic free of overflow.
  const IntegerRange range =
      get_integer_range(size_of(desc.dtype) > 4 || !is_integer(desc.dtype) ? DType::int32 : desc.dtype);
  for (const auto zero_point : quantization.zero_point) {
    if (zero_point < range.lowest || zero_point > range.highest) {
      fail("the zero point {} is outside {} to {}", zero_point, range.lowest, range.highest);
    }
  }
}

void validate_normalization(const TensorDesc& desc, const Normalization& normalization) {
  const Extent* channels = find_extent(desc, desc.find_axis('C'));
  for (const auto count : {std::ssize(normalization.mean), std::ssize(normalization.std)}) {
    if (count == 0 || (count > 1 && channels != nullptr && channels->is_fixed() && count != channels->value)) {
      fail("mean or std has {} values; give one, or one per channel", count);
    }
  }
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(normalization.mean, is_finite) || !std::ranges::all_of(normalization.std, is_finite) ||
      std::ranges::count(normalization.std, 0.0F) > 0) {
    fail("mean and std must be finite, and std must not be 0");
  }
}

}  // namespace

void TensorDesc::validate() const {
  if (shape) limits::kRank.check(shape->size());
  try {
    if (!axes.empty()) validate_axes(*this);
    if (memory) validate_memory(*this, *memory);
    if (quantization) validate_quantization(*this, *quantization);
    if (normalization) validate_normalization(*this, *normalization);
  } catch (const Error& error) {
    fail("{}: {}", describe(*this), error.what());
  }
}

}  // namespace npuio

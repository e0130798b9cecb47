// Random descriptors and data for property tests.
#pragma once

#include <fmt/format.h>

#include <numeric>

#include "support.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"
#include "tensor/numeric.hpp"

namespace npuio::test {

/// Any order of axes, with blocks, padding blocks, gaps, reversed axes and an offset.
inline MemoryLayout make_random_layout(Random& random, const Shape& shape, std::int64_t element_bytes) {
  MemoryLayout layout = make_dense_layout(shape, element_bytes);
  if (!random.draw_one_in(3)) random.shuffle(layout.dims);
  while (!shape.empty() && layout.dims.size() < shape.size() + 2 && random.draw_one_in(3)) {
    MemoryDim& dim = layout.dims[random.draw_index(std::ssize(shape))];
    if (dim.extent != shape[dim.axis] || std::ranges::count(layout.dims, dim.axis, &MemoryDim::axis) > 1) break;
    const std::int64_t block = random.draw_choice({4, 8, 16, 16, 3, 5});
    dim.extent = ((dim.extent + block - 1) / block) + (random.draw_one_in(4) ? 1 : 0);
    layout.dims.push_back({dim.axis, block});
  }
  const int gap_period = random.draw_choice({1000, 1000, 4, 2});
  std::int64_t span = element_bytes;
  for (auto dim = layout.dims.rbegin(); dim != layout.dims.rend(); ++dim) {
    dim->stride =
        span +
        (random.draw_one_in(gap_period) ? random.draw_integer(1, 5) * (random.draw_one_in(8) ? 1 : element_bytes) : 0);
    span = dim->stride * dim->extent;
    if (random.draw_one_in(12) && dim->extent > 0) {
      layout.offset += (dim->extent - 1) * dim->stride;
      dim->stride = -dim->stride;
    }
  }
  const std::int64_t leading_bytes = random.draw_one_in(gap_period) ? random.draw_integer(1, 70) : 0;
  layout.offset += leading_bytes;
  layout.bytes = span + leading_bytes;
  return layout;
}

inline Quantization make_random_quantization(Random& random, const Shape& shape, DType dtype) {
  Quantization quantization;
  quantization.rounding = random.draw_one_in(2) ? Rounding::half_even : static_cast<Rounding>(random.draw_index(4));
  if (!shape.empty() && random.draw_one_in(3)) quantization.axis = random.draw_index(std::ssize(shape));
  const IntegerRange range = get_integer_range(size_of(dtype) > 2 ? DType::uint8 : dtype);
  for (std::int64_t index = 0; index < (quantization.axis ? shape[*quantization.axis] : 1); ++index) {
    quantization.scale.push_back(
        random.draw_choice({random.draw_real(0.001F, 3), random.draw_real(0.01F, 0.1F), 1.0F, 0.5F, 2.0F}));
    quantization.zero_point.push_back(random.draw_one_in(3) ? 0 : random.draw_integer(range.lowest, range.highest));
  }
  return quantization;
}

inline TensorDesc make_random_desc(Random& random, const Shape& shape) {
  const DType common =
      random.draw_choice({DType::int8, DType::uint8, DType::float32, DType::float32, DType::float16, DType::int16});
  const DType dtype =
      random.draw_one_in(3) ? static_cast<DType>(random.draw_index(static_cast<int>(DType::float64) + 1)) : common;
  TensorDesc desc = TensorDesc::dense(shape, dtype, std::string_view("CABDEF").substr(0, shape.size()));
  desc.memory = make_random_layout(random, shape, size_of(dtype));
  if (is_integer(dtype) && !random.draw_one_in(3)) desc.quantization = make_random_quantization(random, shape, dtype);
  return desc;
}

/// Floats are mostly ordinary, with ties and arbitrary bit patterns among them.
inline void fill_random(Random& random, const TensorDesc& desc, std::span<std::byte> bytes) {
  random.fill(bytes);
  if (!is_float(desc.dtype) || random.draw_one_in(6)) return;
  const int tie_period = random.draw_choice({4, 200});
  visit_dtype(desc.dtype, [&]<class T>(T /*zero*/) {
    for (std::size_t offset = desc.layout().offset % sizeof(T); offset + sizeof(T) <= bytes.size();
         offset += sizeof(T)) {
      const float value = random.draw_one_in(tie_period) ? static_cast<float>(random.draw_integer(-600, 600)) / 4
                                                         : random.draw_real(-20, 20);
      if (!random.draw_one_in(5 * tie_period)) store_unaligned(&bytes[offset], numeric_cast<T>(value));
    }
  });
}

inline std::string format_details(const TensorDesc& desc) {
  std::string text = fmt::format("{} offset {}", describe(desc), desc.layout().offset);
  for (const auto& dim : desc.layout().dims) text += fmt::format(" ({}: {} x {})", dim.axis, dim.extent, dim.stride);
  if (desc.quantization) text += fmt::format(" quantized on axis {}", desc.quantization->axis.value_or(-1));
  return text;
}

}  // namespace npuio::test

// Building memory layouts, and finding elements in them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio {

/// Gives `dims` the strides of a C-ordered array of their extents.
MemoryLayout make_packed_layout(std::vector<MemoryDim> dims, std::int64_t element_bytes);
MemoryLayout make_dense_layout(const Shape& shape, std::int64_t element_bytes);
/// Parses a name such as "NCHW16c".
MemoryLayout parse_named_layout(const Shape& shape, std::int64_t element_bytes, std::string_view axes,
                                std::string_view name);

/// Makes an axis run backwards through the same memory. It must not be blocked.
void reverse_axis(MemoryLayout& layout, int axis);

/// How an index along one logical axis becomes a byte offset.
struct AxisAddress {
  std::int64_t block = 0;         ///< elements per block; 0 if the axis is not blocked
  std::int64_t block_stride = 0;  ///< bytes from one block to the next
  std::int64_t stride = 0;        ///< bytes from one element to the next, inside a block

  [[nodiscard]] std::int64_t offset(std::int64_t index) const {
    return block == 0 ? index * stride : (index / block * block_stride) + (index % block * stride);
  }
};

AxisAddress get_axis_address(const MemoryLayout& layout, int axis);

/// The bytes from the lowest element's start to the highest one's end.
struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};
ByteRange get_occupied_range(const TensorDesc& desc);

/// Throws unless a buffer of `bytes` bytes is valid for `desc`. The message says if another element type explains the
/// size.
void check_buffer_size(const TensorDesc& desc, std::int64_t bytes);

}  // namespace npuio

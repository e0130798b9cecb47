// How toolkit2's runtime lays out a tensor for zero-copy I/O: the answer to its native query.
#pragma once

#include <string_view>

#include "npuio/tensor.hpp"

namespace npuio::rknn {

/// A tensor as the FlatBuffer stores it.
struct StoredTensor {
  bool is_input = false;
  DType dtype = DType::unknown;
  int layout_code = 0;
  Shape logical_shape;  ///< for one batch item
  Shape native_shape;
  std::int64_t reserved_bytes = 0;
};

struct Target {
  std::string generation;  ///< such as "RKNPU v2"
  std::int64_t batch = 1;
  std::uint64_t container_version = 0;
  bool is_mini = false;
};

struct NativeLayout {
  Shape shape;  ///< logical, with the batch
  MemoryLayout memory;
  std::string_view fmt;
  Shape dims;
  std::int64_t w_stride = 0;
};

NativeLayout native_layout(const StoredTensor& tensor, const Target& target);

/// `shape` is NCHW. Rows take `row_pixels` pixels, padding included.
MemoryLayout make_nhwc_layout(const Shape& shape, std::int64_t row_pixels, std::int64_t element_bytes);

struct BlockedGeometry {
  std::int64_t block_count = 0;   ///< C1, which can exceed what the channels need
  std::int64_t plane_cells = 0;   ///< H x W, and any padding after the last row
  std::int64_t block_size = 0;    ///< C2
  std::int64_t batch_factor = 1;  ///< the compiler's rknn_batch_size, which is a factor of N
};

/// NC1HWC2. `shape` is NCHW.
MemoryLayout make_blocked_layout(const Shape& shape, const BlockedGeometry& geometry, std::int64_t element_bytes);

/// What to add to a compiled mean to get pixel units. For an int8 source, the compiler records the mean in that
/// model's stored values, which are pixels less 128.
inline float get_pixel_shift(const TensorDesc& input) { return input.source_dtype == DType::int8 ? 128 : 0; }

}  // namespace npuio::rknn

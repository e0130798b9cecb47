// The few general kernels that plans are made of. Each works on a two-dimensional block.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio::convert {

/// No instruction set in use has longer vectors.
constexpr std::int64_t kMaxVectorBytes = 64;

/// A value kernel's constants. Each list has one entry per index of the axis that they vary along.
struct Parameters {
  std::vector<float> offset;      ///< zero point or mean
  std::vector<float> scale;       ///< scale or std
  std::vector<float> reciprocal;  ///< for `quantize`: 1 / scale; empty if a scale is too extreme to multiply by that
  /// For `quantize`, numbers just below and above 1 / scale. For `normalize_pixels`, two that sum to 1 / std.
  std::vector<float> low, high;
  std::vector<std::int64_t> zero_point;  ///< exact, for wide integers; for `shift` and `add_byte`, what to add
  std::vector<std::array<std::uint8_t, 256>> tables;
  Rounding rounding = Rounding::half_even;
};

using VectorBytes = std::array<std::uint8_t, kMaxVectorBytes>;

/// A byte shuffle that repeats: each step fills up to one vector from a few windows of the source.
struct Shuffle {
  static constexpr std::size_t kMaxWindows = 8;
  /// An index with this bit takes nothing from its window.
  static constexpr std::uint8_t kUnused = 0x80;
  struct Window {
    std::int64_t start = 0;  ///< bytes from a step's first row
    VectorBytes indices;
  };

  std::vector<Window> windows;  ///< in ascending order
  std::int64_t rows_per_step = 0;
  std::int64_t source_end = 0;  ///< bytes from the block's first row to the end of its highest element
  std::int64_t safe_first = 0;  ///< steps that start at rows from here to `safe_last` keep whole vectors in the block
  std::int64_t safe_last = -1;
};

struct Block {
  std::int64_t rows = 1;
  std::int64_t length = 0;              ///< elements in a row; bytes, for `copy` and `shuffle`
  std::int64_t source_stride = 0;       ///< bytes between rows
  std::int64_t destination_stride = 0;  ///< bytes between rows, which for `transpose` are the source's columns
  std::int64_t parameter_stride = 0;    ///< between rows
  /// Where parameters vary along a row, they repeat after this many entries. Lists then have one extra vector.
  std::int64_t parameter_period = 0;
  const Parameters* parameters = nullptr;
  const Shuffle* shuffle = nullptr;
  /// For `transpose` and `shuffle`: bytes after each row of the destination that are set to `padding`.
  std::int64_t padding_bytes = 0;
  std::uint64_t padding = 0;  ///< an element, repeated
};

/// `parameter` is the index of the first element's parameters. Source and destination do not overlap.
using Kernel = void (*)(const Block& block, const std::byte* source, std::byte* destination, std::int64_t parameter);

struct ValueKernel {
  Kernel per_row = nullptr;
  Kernel per_element = nullptr;  ///< null if parameters cannot vary along a row
};

enum class ValueOperation : std::uint8_t {
  cast,              ///< between any type and an intermediate type
  shift,             ///< int64 or uint64 to any integer
  dequantize,        ///< any integer to float32
  quantize,          ///< float32 to any integer
  normalize,         ///< float32 to float32
  normalize_pixels,  ///< uint8 to float32, with no division; null where there is no fused multiply-add
  look_up,           ///< a byte to a byte
  add_byte,          ///< a byte to a byte, wrapping
};

/// Casts go to or from one of these, so that there need not be a kernel for every pair of types.
constexpr bool is_intermediate_type(DType dtype) {
  return dtype == DType::int32 || dtype == DType::int64 || dtype == DType::uint64 || dtype == DType::float32 ||
         dtype == DType::float64;
}

ValueKernel find_value_kernel(ValueOperation operation, DType from, DType to);

struct MoveKernels {
  Kernel copy;
  std::array<Kernel, Shuffle::kMaxWindows> shuffles;  ///< for one window, for two, and so on
  std::int64_t shuffle_bytes;                         ///< of a step, and of a window
};

MoveKernels find_move_kernels();

/// Vectors consist of 128-bit subvectors, and shuffles within a subvector are cheaper than those across them.
constexpr std::int64_t kSubvectorBytes = 16;

constexpr std::int64_t kMaxTransposeElementBytes = 8;

/// `element_bytes` is 1, 2, 4 or 8.
Kernel find_transpose_kernel(std::int64_t element_bytes);

}  // namespace npuio::convert

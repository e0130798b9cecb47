// Two layouts as nests of loops.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "convert/arithmetic.hpp"

namespace npuio::convert {

/// An index into a Position: byte offsets in the two buffers, then the index of each Operation's parameters.
enum StrideIndex : std::uint8_t {
  kSource,
  kDestination,
  kFirstParameter,
  kStrideCount = kFirstParameter + int{kOperationCount}
};
using Position = std::array<std::int64_t, kStrideCount>;

struct Loop {
  std::int64_t extent = 1;
  Position strides{};
};

/// A rectangular part of a tensor.
struct Nest {
  Position start{};
  std::vector<Loop> loops;
};

inline Position advance_position(Position position, const Position& strides, std::int64_t steps = 1) {
  for (int stride_index = 0; stride_index < kStrideCount; ++stride_index)
    position[stride_index] += strides[stride_index] * steps;
  return position;
}

/// Nests that together visit each element once. A channel count that does not fill its last block needs two.
std::vector<Nest> make_nests(const TensorDesc& source, const TensorDesc& destination, const Arithmetic& arithmetic);

/// Each of `nests` joined with each of `parts`, which cover another axis.
std::vector<Nest> multiply_nests(const std::vector<Nest>& nests, const std::vector<Nest>& parts);

/// Drops loops of one step, merges contiguous ones, and sorts by the stride at `stride_index`, innermost first.
void merge_loops(std::vector<Loop>& loops, StrideIndex stride_index);

}  // namespace npuio::convert

// Makes an output row from two source rows, following a list of taps. Swapping, dropping and repeating channels are
// all just choices of taps, so this one kernel serves every pixel format.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "image/pixel_math.hpp"
#include "npuio/value.hpp"

namespace npuio::image {

class Resampler {
 public:
  /// Rows must have this many readable bytes, and results this many writable ones after their end.
  static constexpr std::int64_t kWindowBytes = 128;

  /// Taps are byte offsets into rows of `row_bytes` bytes. The two of a pair lie at most 4 bytes apart.
  Resampler(std::span<const Tap> taps, std::int64_t row_bytes);

  /// The rows that the next call will read, which this call prefetches.
  struct PrefetchRows {
    const std::uint8_t* upper;
    const std::uint8_t* lower;
  };

  /// `weight` is the lower row's.
  void operator()(const std::uint8_t* upper, const std::uint8_t* lower, std::int16_t weight, std::uint8_t* result,
                  PrefetchRows prefetch_rows) const {
    kernel_(program_, upper, lower, weight, result, prefetch_rows);
  }

  /// The row is split into groups. A group loads two windows of the source, and makes up to `lanes` results from them.
  struct Group {
    std::array<std::int32_t, 2> windows;
    std::int32_t result;
  };
  struct Program {
    std::vector<Group> groups;
    /// For each step, a vector of pairs and then a vector of weights, aligned. A pair is both taps' positions in the
    /// two windows, the first in the low byte.
    Value lanes;
  };
  using Kernel = void (*)(const Program&, const std::uint8_t*, const std::uint8_t*, std::int16_t, std::uint8_t*,
                          PrefetchRows);
  struct Kernels {
    Kernel blending;
    Kernel non_blending;  ///< for taps whose weights are all 0
    int lanes;
    int window_bytes;
    int groups_per_step;
  };

 private:
  Program program_;
  Kernel kernel_;
};

Resampler::Kernels find_resampler_kernels();

}  // namespace npuio::image

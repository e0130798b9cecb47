// One kernel applied to one tile.
#pragma once

#include <memory>
#include <vector>

#include "convert/kernels.hpp"
#include "convert/nest.hpp"

namespace npuio::convert {

/// The two scratch buffers live on the stack, and stay in L1.
enum Buffer : std::uint8_t { kSourceBuffer, kDestinationBuffer, kScratchA, kScratchB };
constexpr std::int64_t kScratchBytes = 16384;

/// In a stage, the stride indices kSource and kDestination mean what it reads and writes, and kFirstParameter its
/// parameters.
struct Stage {
  Kernel kernel = nullptr;
  Block block;
  Nest outer_nest;  ///< the loops that the block does not cover, innermost first
  Buffer reads = kSourceBuffer;
  Buffer writes = kDestinationBuffer;
  /// The plan's stride index for the parameters, if the tile's position matters to them.
  std::optional<int> parameter_stride_index;
  std::shared_ptr<const void> constants;  ///< what `block` points to
};

/// What a move may do with the bytes between the destination's elements.
struct GapPolicy {
  bool may_rewrite = false;  ///< read them and write them back
  /// If not 0, each run of `used_bytes` starts a block of `block_bytes`, whose remainder may be set to `padding`.
  std::int64_t used_bytes = 0;
  std::int64_t block_bytes = 0;
  std::uint64_t padding = 0;
};

/// A stage that moves the elements of `loops`.
Stage plan_move(std::vector<Loop> loops, std::int64_t element_bytes, const GapPolicy& gaps);

/// Removes and returns the best loop for a block's rows from `loops`, which is sorted innermost first.
Loop extract_row_loop(std::vector<Loop>& loops);

}  // namespace npuio::convert

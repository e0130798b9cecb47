// A conversion, compiled: nests are split into tiles, and each tile passes through a few stages.
#pragma once

#include <vector>

#include "convert/stage.hpp"

namespace npuio::convert {

struct TileLoop {
  Nest tiles;  ///< loops innermost first
  std::vector<Stage> stages;
};

/// Writes elements. The Padding class writes the padding, except where writing it with the elements is cheaper.
class Plan {
 public:
  Plan() = default;
  /// The descriptors must be valid and have the same order of axes. `may_pad` says that the destination is a whole
  /// tensor, and not some rows of one.
  Plan(const TensorDesc& source, const TensorDesc& destination, const ConvertOptions& options, bool may_pad = false);

  /// The caller has checked the buffers' sizes.
  void run(const std::byte* source, std::byte* destination) const;

  /// Whether run() pads the remainder of each partial innermost block.
  [[nodiscard]] bool pads_blocks() const { return pads_blocks_; }

 private:
  std::vector<TileLoop> tile_loops_;
  bool pads_blocks_ = false;
};

}  // namespace npuio::convert

// Kept boxes of NMS, indexed by size and position, for boxes that a single uniform grid cannot separate.
#pragma once

#include <map>

#include "decode/nms.hpp"

namespace npuio::decode {

/// Two boxes can only overlap by more than an IoU if their widths, and their heights, differ by less than that factor.
/// So each pair of binary exponents of a width and a height has a sparse grid of its own, with cells of that size.
class SizeClassIndex {
 public:
  void add(const Box& box);
  [[nodiscard]] bool has_overlap(const Box& box, float iou) const;

 private:
  using Pair = std::pair<std::int64_t, std::int64_t>;
  using Cells = std::map<Pair, BoxList>;  ///< by the column and row of a box's top left corner

  std::map<Pair, Cells> size_classes_;
};

}  // namespace npuio::decode

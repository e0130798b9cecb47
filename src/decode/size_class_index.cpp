#include "decode/size_class_index.hpp"

#include <algorithm>
#include <cmath>

namespace npuio::decode {
namespace {

/// The exponent of the smallest power of two above `length`.
int get_size_exponent(double length) { return std::ilogb(length) + 1; }

std::int64_t to_cell(double position, std::int64_t exponent) {
  constexpr double kMaximumCell = 1e18;
  return static_cast<std::int64_t>(
      std::clamp(std::floor(std::ldexp(position, -static_cast<int>(exponent))), -kMaximumCell, kMaximumCell));
}

/// Calls `predicate` for the entries whose keys are from `first` to `last` in both parts, until it returns true.
template <class Map, class Predicate>
bool any_in_rectangle(const Map& map, typename Map::key_type first, typename Map::key_type last,
                      const Predicate& predicate) {
  for (auto entry = map.lower_bound(first); entry != map.end() && entry->first.first <= last.first;) {
    const auto [column, row] = entry->first;
    if (row < first.second) {
      entry = map.lower_bound({column, first.second});
    } else if (row > last.second) {
      entry = map.lower_bound({column + 1, first.second});
    } else if (predicate(*entry++)) {
      return true;
    }
  }
  return false;
}

}  // namespace

void SizeClassIndex::add(const Box& box) {
  const double width = double{box.x2} - box.x1;
  const double height = double{box.y2} - box.y1;
  if (width <= 0 || height <= 0) return;  // it overlaps nothing
  const Pair exponents{get_size_exponent(width), get_size_exponent(height)};
  size_classes_[exponents][{to_cell(box.x1, exponents.first), to_cell(box.y1, exponents.second)}].add(box);
}

bool SizeClassIndex::has_overlap(const Box& box, float iou) const {
  const double width = double{box.x2} - box.x1;
  const double height = double{box.y2} - box.y1;
  if (width <= 0 || height <= 0 || iou >= 1) return false;
  constexpr double kMinimumRatio = 1e-90;                            // spans every float's exponent
  const double ratio = std::max<double>(iou, kMinimumRatio) * 0.99;  // with a margin for rounding
  const auto overlaps_size_class = [&](const auto& size_class) {
    const auto [x_exponent, y_exponent] = size_class.first;
    // A box of this class is at most one cell long, so it may start in the cell before.
    return any_in_rectangle(size_class.second, {to_cell(box.x1, x_exponent) - 1, to_cell(box.y1, y_exponent) - 1},
                            {to_cell(box.x2, x_exponent), to_cell(box.y2, y_exponent)},
                            [&](const auto& cell) { return cell.second.has_overlap(box, iou); });
  };
  return any_in_rectangle(size_classes_, {get_size_exponent(width * ratio), get_size_exponent(height * ratio)},
                          {get_size_exponent(width / ratio), get_size_exponent(height / ratio)}, overlaps_size_class);
}

}  // namespace npuio::decode

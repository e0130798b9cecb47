// The feature-map cell that each row of a detector's output belongs to.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "npuio/meaning.hpp"

namespace npuio::decode {

struct GridCell {
  float column;
  float row;
  float stride;  ///< input pixels per cell
  std::int64_t anchor_index;

  /// A position in input pixels, from an offset in cells from this cell's top left corner.
  [[nodiscard]] float to_input_x(float offset) const { return (column + offset) * stride; }
  [[nodiscard]] float to_input_y(float offset) const { return (row + offset) * stride; }
};

/// Rows are ordered by anchor, then stride, then grid row, then grid column.
class CellGrid {
 public:
  CellGrid(Size input_size, std::span<const int> strides);

  [[nodiscard]] GridCell locate(std::int64_t row_index) const {
    for (std::int64_t anchor_index = 0;; ++anchor_index) {
      for (const FeatureMap& map : maps_) {
        if (row_index < map.cell_count) {
          const std::int64_t grid_row = row_index / map.width;
          return {static_cast<float>(row_index % map.width), static_cast<float>(grid_row), map.stride, anchor_index};
        }
        row_index -= map.cell_count;
      }
    }
  }

 private:
  struct FeatureMap {
    std::int64_t width;
    std::int64_t cell_count;
    float stride;
  };
  std::vector<FeatureMap> maps_;
};

std::int64_t count_cells(Size input_size, int stride);

/// The strides of the feature maps that have `cell_count` cells together; empty if no common set does.
std::vector<int> find_strides(std::int64_t cell_count, Size input_size);

}  // namespace npuio::decode

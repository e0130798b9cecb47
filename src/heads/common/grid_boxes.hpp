// Box coders whose values are relative to a feature map's cell.
#pragma once

#include "decode/cell_grid.hpp"
#include "heads/common/detector.hpp"

namespace npuio::heads {

using BoxValues = std::array<float, 4>;
constexpr decode::BoxCoder::Fields kCenterFields = {Field::cx, Field::cy, Field::w, Field::h};

/// The cells of the level's stride, or of all strides if its rows are fused. `field` is one of its box's fields.
decode::CellGrid make_cell_grid(const LevelSetup& level, Field field);

/// The width and height of each anchor from the level's first on, in pixels. Throws if their count is wrong.
std::vector<float> get_level_anchors(const LevelSetup& level);

/// `Formula` gives a box in input pixels from `BoxValues` and a `GridCell`.
template <class Formula>
class GridBoxCoder final : public decode::BoxCoder {
 public:
  GridBoxCoder(const LevelSetup& level, Fields box_fields, Formula formula)
      : BoxCoder(box_fields), grid_(make_cell_grid(level, box_fields[0])), formula_(std::move(formula)) {}

  void decode(const std::array<decode::GroupValues, 4>& values, std::span<const decode::RowMaximum> group,
              std::span<decode::Candidate> candidates) const override {
    for (std::size_t row = 0; row < candidates.size(); ++row) {
      const BoxValues row_values = {values[0][row], values[1][row], values[2][row], values[3][row]};
      candidates[row].box = formula_(row_values, grid_.locate(group[row].row));
    }
  }

 private:
  decode::CellGrid grid_;
  Formula formula_;
};

/// For heads whose feature maps hold offsets from anchors, and whose fused rows hold coordinates.
/// `Formula` is constructed from the level's anchors and from the kind of its values.
template <class Formula>
std::unique_ptr<decode::BoxCoder> create_anchor_coder(const LevelSetup& level) {
  if (level.stride == 0) return create_coordinate_coder(level);
  Formula formula{get_level_anchors(level), stated_or(level.decoder.head.scores, {})};
  return std::make_unique<GridBoxCoder<Formula>>(level, kCenterFields, std::move(formula));
}

}  // namespace npuio::heads

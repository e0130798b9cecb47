#include "heads/common/grid_boxes.hpp"

#include "tensor/checked.hpp"
#include "tensor/describe.hpp"

namespace npuio::heads {

decode::CellGrid make_cell_grid(const LevelSetup& level, Field field) {
  const Size input_size = require_input_size(level.decoder);
  // A missing field is reported with the level's other columns.
  if (level.stride > 0 || !level.fields[field]) return {input_size, std::array{std::max(level.stride, 1)}};
  const std::int64_t row_count = level.fields[field].table->get_row_count();
  const std::vector<int> strides = decode::find_strides(row_count, input_size);
  if (strides.empty()) {
    fail("{} rows do not come from the feature maps of a {}x{} input; check the input size", row_count,
         input_size.width, input_size.height);
  }
  return {input_size, strides};
}

std::vector<float> get_level_anchors(const LevelSetup& level) {
  const decode::FieldLocation& box = level.fields[Field::cx];
  if (!box) return {};
  const TensorDesc& desc = box.table->get_desc();
  const std::int64_t cell_count = decode::count_cells(require_input_size(level.decoder), level.stride);
  const std::int64_t anchor_count = ceil_div(box.table->get_row_count(), cell_count) * desc.meaning->repeats;
  const auto anchors = stated_or(level.decoder.head.anchors, {});
  if (level.map_index >= anchors.size() || std::ssize(anchors[level.map_index]) != 2 * anchor_count) {
    fail("{} needs {} anchors, as list {} of the anchors; give one list per feature map, finest first", describe(desc),
         anchor_count, level.map_index + 1);
  }
  const std::vector<float>& sizes = anchors[level.map_index];
  return {sizes.begin() + (2LL * level.first_anchor), sizes.end()};
}

}  // namespace npuio::heads

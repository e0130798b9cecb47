#include "decode/cell_grid.hpp"

#include "tensor/checked.hpp"

namespace npuio::decode {

CellGrid::CellGrid(Size input_size, std::span<const int> strides) {
  for (const int stride : strides)
    maps_.push_back({ceil_div(input_size.width, stride), count_cells(input_size, stride), static_cast<float>(stride)});
}

std::int64_t count_cells(Size input_size, int stride) {
  return ceil_div(input_size.height, stride) * ceil_div(input_size.width, stride);
}

std::vector<int> find_strides(std::int64_t cell_count, Size input_size) {
  for (const std::vector<int>& strides : {std::vector{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}) {
    std::int64_t total = 0;
    for (const int stride : strides) total += count_cells(input_size, stride);
    if (total == cell_count) return strides;
  }
  return {};
}

}  // namespace npuio::decode

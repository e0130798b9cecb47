#include "formats/rknn/native_layout.hpp"

#include <algorithm>
#include <array>

#include "formats/common/source.hpp"
#include "tensor/checked.hpp"
#include "tensor/layout.hpp"

namespace npuio::rknn {
namespace {

constexpr int kPlain = 0;
constexpr int kNchw = 2;
constexpr int kBlocked = 64;
enum Axis : std::uint8_t { kN, kC, kH, kW };

/// An image input's width is padded so that one channel of a row takes a multiple of this many bytes.
std::int64_t get_row_alignment(std::string_view generation) {
  constexpr auto kWideRowGenerations = std::to_array<std::string_view>(
      {"RKNPU v2", "RKNPU t3", "RKNPU t4", "RKNPU f2", "RKNPU f3", "RKNPU w1", "RKNPU w2"});
  if (generation == "RKNPU lite") return 8;
  if (std::ranges::count(kWideRowGenerations, generation) > 0) return 16;
  fail("the NPU generation '{}' is newer than those npuio knows, so its row padding is unknown; update npuio",
       generation);
}

void set_nhwc_layout(NativeLayout& native, const StoredTensor& tensor, const Target& target) {
  const Shape& shape = native.shape;
  const std::int64_t element_bytes = size_of(tensor.dtype);
  native.fmt = "NHWC";
  native.dims = {shape[kN], shape[kH], shape[kW], shape[kC]};
  native.w_stride =
      round_up(shape[kW], std::max<std::int64_t>(get_row_alignment(target.generation) / element_bytes, 1));
  native.memory = make_nhwc_layout(shape, native.w_stride, element_bytes);
}

void set_blocked_layout(NativeLayout& native, const StoredTensor& tensor, const Target& target) {
  const Shape& shape = native.shape;
  const std::int64_t cells = checked_mul(shape[kH], shape[kW]);
  // Container version 2 gives an output an even number of blocks.
  const bool pairs_blocks = target.container_version == 2 && !tensor.is_input;
  const bool pads_plane = !tensor.is_input && cells > 1;
  constexpr std::int64_t kPlaneAlignment = 4;
  const BlockedGeometry geometry{.block_count = round_up(tensor.native_shape[1], pairs_blocks ? 2 : 1),
                                 .plane_cells = pads_plane ? round_up(cells, kPlaneAlignment) : cells,
                                 .block_size = tensor.native_shape[4],
                                 .batch_factor = target.batch};
  native.fmt = "NC1HWC2";
  // The runtime reports a padded plane as one row.
  native.dims = geometry.plane_cells == cells
                    ? Shape{shape[kN], geometry.block_count, shape[kH], shape[kW], geometry.block_size}
                    : Shape{shape[kN], geometry.block_count, 1, geometry.plane_cells, geometry.block_size};
  native.w_stride = tensor.is_input || target.is_mini ? shape[kW] : 0;
  native.memory = make_blocked_layout(shape, geometry, size_of(tensor.dtype));
}

}  // namespace

MemoryLayout make_nhwc_layout(const Shape& shape, std::int64_t row_pixels, std::int64_t element_bytes) {
  MemoryLayout layout =
      make_packed_layout({{kN, shape[kN]}, {kH, shape[kH]}, {kW, row_pixels}, {kC, shape[kC]}}, element_bytes);
  layout.dims[2].extent = shape[kW];
  return layout;
}

MemoryLayout make_blocked_layout(const Shape& shape, const BlockedGeometry& geometry, std::int64_t element_bytes) {
  const std::int64_t cell_bytes = checked_mul(geometry.block_size, element_bytes);
  const std::int64_t plane_bytes = checked_mul(geometry.plane_cells, cell_bytes);
  const std::int64_t item_bytes = checked_mul(geometry.block_count, plane_bytes);
  const std::int64_t graph_batch = shape[kN] / geometry.batch_factor;
  const std::int64_t used_block_count = ceil_div(shape[kC], geometry.block_size);

  MemoryLayout layout{.bytes = checked_mul(shape[kN], item_bytes)};
  if (graph_batch <= 1 || used_block_count >= geometry.block_count) {
    layout.dims = {{kN, shape[kN], item_bytes}, {kC, geometry.block_count, plane_bytes}};
  } else {
    // The items of the graph's own batch follow each other with no spare planes; those all come after the last item.
    if (geometry.batch_factor > 1) layout.dims.push_back({kN, geometry.batch_factor, graph_batch * item_bytes});
    layout.dims.push_back({kN, graph_batch, used_block_count * plane_bytes});
    layout.dims.push_back({kC, used_block_count, plane_bytes});
  }
  layout.dims.push_back({kH, shape[kH], checked_mul(shape[kW], cell_bytes)});
  layout.dims.push_back({kW, shape[kW], cell_bytes});
  layout.dims.push_back({kC, geometry.block_size, element_bytes});
  return layout;
}

NativeLayout native_layout(const StoredTensor& tensor, const Target& target) {
  const Shape& stored = tensor.native_shape;
  const auto is_valid = [](const Shape& shape) {
    return std::ranges::all_of(shape, [](auto extent) { return extent > 0; });
  };
  if (!is_valid(stored) || !is_valid(tensor.logical_shape)) throw_corrupt_file("a tensor has an extent below 1");
  if (size_of(tensor.dtype) == 0) fail("its element type is one that npuio does not know; update npuio");

  NativeLayout native{.shape = tensor.logical_shape};
  if (native.shape.empty()) native.shape = {1};
  native.shape[0] = checked_mul(native.shape[0], target.batch);
  if (tensor.layout_code == kPlain || tensor.layout_code == kNchw) {
    native.fmt = tensor.layout_code == kNchw ? "NCHW" : "UNDEFINED";
    native.dims = native.shape;
    native.memory = make_dense_layout(native.shape, size_of(tensor.dtype));
    if (tensor.layout_code == kNchw && tensor.is_input) native.w_stride = native.shape.back();
    if (target.is_mini && !tensor.is_input && tensor.layout_code == kPlain) {
      native.memory.bytes = std::max(native.memory.bytes, tensor.reserved_bytes);
    }
    return native;
  }
  if (tensor.layout_code != kBlocked || stored.size() != 5 || native.shape.size() != 4) {
    fail("its layout (code {}, stored as {}) is one that npuio does not know; update npuio", tensor.layout_code,
         to_string(stored));
  }
  const bool is_pixels = tensor.is_input && native.shape[kC] <= 4 && stored[1] == 1 && stored[4] == native.shape[kC];
  if (is_pixels) {
    set_nhwc_layout(native, tensor, target);
  } else {
    set_blocked_layout(native, tensor, target);
  }
  // Version 2's runtime adds an output's spare block to what the file reserves.
  const bool has_spare_block = target.container_version == 2 && !tensor.is_input;
  const std::int64_t spare = has_spare_block ? get_axis_address(native.memory, kC).block_stride : 0;
  if ((native.memory.bytes / target.batch) - spare > tensor.reserved_bytes) {
    fail(
        "the file reserves {} bytes for it where the known padding rules need {}, so its layout is unknown; update "
        "npuio",
        tensor.reserved_bytes, native.memory.bytes / target.batch);
  }
  return native;
}

}  // namespace npuio::rknn

#include "tensor/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "tensor/checked.hpp"
#include "tensor/describe.hpp"

namespace npuio {
namespace {

/// The element types that would make `desc` take `bytes` bytes.
std::string_view find_dtypes_by_size(std::int64_t elements, std::int64_t bytes) {
  if (elements == 0 || bytes % elements != 0) return {};
  switch (bytes / elements) {
    case 1: return "uint8 or int8";
    case 2: return "float16 or int16";
    case 4: return "float32 or int32";
    case 8: return "float64 or int64";
    default: return {};
  }
}

std::string explain_size(const TensorDesc& desc, std::int64_t bytes) {
  const std::int64_t elements = checked_product(desc.fixed_shape());
  if (bytes == elements * size_of(desc.dtype)) return "that is its size without padding, so describe it as dense";
  auto types = find_dtypes_by_size(elements, bytes);
  if (types.empty()) types = find_dtypes_by_size(desc.layout().bytes / size_of(desc.dtype), bytes);
  if (types.empty()) return "check that the buffer belongs to this tensor";
  return fmt::format("that size matches {} elements, so convert the data or describe it with that type", types);
}

}  // namespace

MemoryLayout make_packed_layout(std::vector<MemoryDim> dims, std::int64_t element_bytes) {
  std::int64_t stride = element_bytes;
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
    dim->stride = stride;
    stride = checked_mul(stride, dim->extent);
  }
  return {.bytes = stride, .dims = std::move(dims)};
}

MemoryLayout make_dense_layout(const Shape& shape, std::int64_t element_bytes) {
  std::vector<MemoryDim> dims;
  dims.reserve(shape.size());
  for (const auto extent : shape) dims.push_back({static_cast<int>(dims.size()), extent});
  return make_packed_layout(std::move(dims), element_bytes);
}

MemoryLayout parse_named_layout(const Shape& shape, std::int64_t element_bytes, std::string_view axes,
                                std::string_view name) {
  const auto throw_invalid_layout = [&] {
    fail("layout '{}' does not match the axes '{}'; give each axis once in capitals, then any block as in 'NCHW16c'",
         name, axes);
  };
  std::vector<MemoryDim> dims;
  for (std::size_t index = 0; index < name.size(); ++index) {
    std::int64_t block = 0;
    index = static_cast<std::size_t>(std::from_chars(name.data() + index, name.data() + name.size(), block).ptr -
                                     name.data());
    if (index == name.size()) throw_invalid_layout();
    const auto letter = static_cast<unsigned char>(name[index]);
    const auto position = axes.find(static_cast<char>(std::toupper(letter)));
    if (position >= shape.size() || block < 0 || (block > 0) != (std::islower(letter) != 0)) throw_invalid_layout();
    const int axis = static_cast<int>(position);
    if (std::ranges::count(dims, axis, &MemoryDim::axis) != (block > 0 ? 1 : 0)) throw_invalid_layout();
    if (block > 0) std::ranges::find(dims, axis, &MemoryDim::axis)->extent = ceil_div(shape[position], block);
    dims.push_back({axis, block > 0 ? block : shape[position]});
  }
  if (!std::ranges::all_of(axes, [&](char letter) { return name.find(letter) != std::string_view::npos; }))
    throw_invalid_layout();
  return make_packed_layout(std::move(dims), element_bytes);
}

void reverse_axis(MemoryLayout& layout, int axis) {
  for (MemoryDim& dim : layout.dims) {
    if (dim.axis != axis) continue;
    layout.offset += (dim.extent - 1) * dim.stride;
    dim.stride = -dim.stride;
  }
}

AxisAddress get_axis_address(const MemoryLayout& layout, int axis) {
  AxisAddress address;
  bool seen = false;
  for (const auto& dim : layout.dims) {
    if (dim.axis != axis) continue;
    address = seen ? AxisAddress{dim.extent, address.stride, dim.stride} : AxisAddress{0, 0, dim.stride};
    seen = true;
  }
  return address;
}

ByteRange get_occupied_range(const TensorDesc& desc) {
  const MemoryLayout& layout = desc.layout();
  const Shape shape = desc.fixed_shape();
  if (checked_product(shape) == 0) return {};
  ByteRange range{layout.offset, checked_add(layout.offset, size_of(desc.dtype))};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisAddress address = get_axis_address(layout, axis);
    const std::int64_t last = shape[axis] - 1;
    const std::int64_t block = address.block == 0 ? shape[axis] : address.block;
    const std::int64_t last_block = last / block * block;
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    // An offset is linear inside a block and across blocks, so its extremes lie at these corners.
    for (const auto index : {std::min(block - 1, last), std::max<std::int64_t>(last_block - 1, 0), last_block, last}) {
      const auto offset =
          checked_add(checked_mul(index / block, address.block_stride), checked_mul(index % block, address.stride));
      lowest = std::min(lowest, offset);
      highest = std::max(highest, offset);
    }
    range = {checked_add(range.begin, lowest), checked_add(range.end, highest)};
  }
  return range;
}

void check_buffer_size(const TensorDesc& desc, std::int64_t bytes) {
  const MemoryLayout& layout = desc.layout();
  if (bytes == layout.bytes) return;
  const std::int64_t min_bytes = layout.open_ended ? get_occupied_range(desc).end : layout.bytes;
  if (bytes >= min_bytes && bytes <= layout.bytes) return;
  fail("{} takes {}{} bytes, but the buffer has {}; {}", describe(desc),
       min_bytes < layout.bytes ? fmt::format("{} to ", min_bytes) : "", layout.bytes, bytes,
       explain_size(desc, bytes));
}

std::string layout_name(const TensorDesc& desc) {
  if (desc.axes.empty() || !desc.memory) return desc.axes;
  auto dims = desc.memory->dims;
  std::ranges::stable_sort(dims, std::greater{}, [](const MemoryDim& dim) { return std::abs(dim.stride); });
  std::string name;
  for (const auto& dim : dims) {
    const char letter = desc.axes[dim.axis];
    const bool is_block = name.find(letter) != std::string::npos;
    name += is_block ? fmt::format("{}{}", dim.extent, static_cast<char>(std::tolower(letter))) : std::string{letter};
  }
  return name;
}

std::optional<Shape> stored_shape(const TensorDesc& desc) {
  const MemoryLayout& layout = desc.layout();
  if (layout.offset != 0) return std::nullopt;
  auto dims = layout.dims;
  // A dimension of one element has no meaningful stride, and keeps its listed position.
  std::vector<MemoryDim> non_unit_dims;
  std::ranges::copy_if(dims, std::back_inserter(non_unit_dims), [](const MemoryDim& dim) { return dim.extent != 1; });
  std::ranges::stable_sort(non_unit_dims, std::greater{}, &MemoryDim::stride);
  auto next = non_unit_dims.begin();
  for (auto& dim : dims) {
    if (dim.extent != 1) dim = *next++;
  }

  Shape shape;
  std::int64_t span = layout.bytes;
  for (const auto& dim : dims) {
    const bool has_next = &dim != &dims.back();
    const bool divides_span = dim.stride > 0 && span % dim.stride == 0 && span / dim.stride >= dim.extent;
    // Padding rows or planes belong to the next axis that has more than one element.
    const bool holds_padding = divides_span && (dim.extent != 1 || !has_next);
    if (!holds_padding && dim.extent != 1 && layout.bytes != 0) return std::nullopt;
    shape.push_back(holds_padding ? span / dim.stride : dim.extent);
    if (holds_padding) span = dim.stride;
  }
  if (span != size_of(desc.dtype) && layout.bytes != 0) return std::nullopt;
  return shape;
}

}  // namespace npuio

#include "convert/padding.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "convert/arithmetic.hpp"
#include "convert/kernels.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"

namespace npuio::convert {
namespace {

/// Gaps with a shorter stride than this, in bytes, are cheaper to fill together with the elements between them.
constexpr std::int64_t kShortStride = 256;

/// A memory dimension, with the number of indices that hold any element (used) and that hold no padding (full).
struct UsedDim {
  MemoryDim dim;
  std::int64_t used_extent = 0;
  std::int64_t full_extent = 0;
};

/// Outermost first, without the dimensions of extent 1.
std::vector<UsedDim> get_used_dims(const TensorDesc& desc) {
  const Shape shape = desc.fixed_shape();
  std::vector<UsedDim> used_dims;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisAddress address = get_axis_address(desc.layout(), axis);
    const std::int64_t block = address.block == 0 ? shape[axis] : std::min(address.block, shape[axis]);
    used_dims.push_back({{axis, 0, address.block_stride}, ceil_div(shape[axis], block), shape[axis] / block});
    used_dims.push_back({{axis, 0, address.stride}, block, block});
  }
  std::erase_if(used_dims, [](const UsedDim& used_dim) { return used_dim.used_extent == 1; });
  std::ranges::sort(used_dims, std::greater{}, [](const UsedDim& used_dim) { return std::abs(used_dim.dim.stride); });
  return used_dims;
}

}  // namespace

void check_writable(const TensorDesc& desc) {
  if (checked_product(desc.fixed_shape()) == 0) return;
  const std::vector<UsedDim> used_dims = get_used_dims(desc);
  std::int64_t inner_bytes = size_of(desc.dtype);
  for (auto used_dim = used_dims.rbegin(); used_dim != used_dims.rend(); ++used_dim) {
    const std::int64_t stride = std::abs(used_dim->dim.stride);
    if (stride < inner_bytes) {
      fail(
          "{} cannot be written: the stride {} of axis {} makes elements overlap; strides are in bytes, and this one "
          "must be at least {}",
          describe(desc), used_dim->dim.stride, used_dim->dim.axis, inner_bytes);
    }
    inner_bytes += (used_dim->used_extent - 1) * stride;
  }
}

std::int64_t get_innermost_block_bytes(const TensorDesc& desc) {
  const auto& dims = desc.layout().dims;
  if (dims.empty() || dims.back().stride != size_of(desc.dtype) || dims.back().extent < 2) return 0;
  const std::int64_t bytes = dims.back().extent * dims.back().stride;
  const bool are_strides_multiples = std::all_of(
      dims.begin(), dims.end() - 1, [&](const MemoryDim& dim) { return dim.stride > 0 && dim.stride % bytes == 0; });
  const bool is_aligned = desc.layout().offset % size_of(desc.dtype) == 0;
  if (!are_strides_multiples || !is_aligned || desc.layout().open_ended) return 0;
  return bytes <= kMaxVectorBytes ? bytes : 0;
}

std::uint64_t make_padding_word(const TensorDesc& desc) {
  auto bytes = make_padding_element(desc);
  for (std::size_t position = 0; position < bytes.size(); ++position)
    bytes[position] = bytes[position % size_of(desc.dtype)];
  return std::bit_cast<std::uint64_t>(bytes);
}

Padding::Padding(TensorDesc desc, bool blocks_are_padded) : element_(make_padding_element(desc)) {
  if (blocks_are_padded) {
    const MemoryDim block = desc.layout().dims.back();
    Shape shape = desc.fixed_shape();
    shape[block.axis] = round_up(shape[block.axis], block.extent);
    desc.shape = to_extents(shape);
  }
  const std::int64_t element_bytes = size_of(desc.dtype);
  const MemoryLayout& layout = desc.layout();
  const bool has_uniform_bytes =
      std::count(element_.begin(), element_.begin() + element_bytes, element_[0]) == element_bytes;
  period_ = has_uniform_bytes ? 1 : element_bytes;
  std::int64_t data_bytes = checked_product(desc.fixed_shape()) * element_bytes;
  if (data_bytes == layout.bytes) return;
  const std::vector<UsedDim> used_dims = data_bytes == 0 ? std::vector<UsedDim>{} : get_used_dims(desc);
  const bool is_regular =
      data_bytes > 0 && std::ranges::all_of(used_dims, [&](const UsedDim& used_dim) {
        // A partial last block can be treated as a gap only if it lies outside its own elements.
        return used_dim.dim.stride > 0 && (used_dim.used_extent == used_dim.full_extent ||
                                           used_dim.dim.stride > get_axis_address(layout, used_dim.dim.axis).stride);
      });
  if (!is_regular) {
    gaps_.push_back({0, layout.bytes, {}});
    return;
  }

  gaps_.push_back({0, layout.offset, {}});
  std::vector<MemoryDim> repeats;
  std::int64_t span = layout.bytes - layout.offset;
  std::int64_t filled_from = element_bytes;
  for (auto used_dim = used_dims.begin(); used_dim != used_dims.end(); ++used_dim) {
    std::int64_t inner_bytes = element_bytes;
    for (auto inner = used_dim + 1; inner != used_dims.end(); ++inner) inner_bytes *= inner->full_extent;
    const bool is_contiguous = inner_bytes == used_dim->dim.stride;
    if (is_contiguous || used_dim->dim.stride < kShortStride) {
      filled_from = is_contiguous ? used_dim->full_extent * used_dim->dim.stride : 0;
      break;
    }
    gaps_.push_back({layout.offset + (used_dim->full_extent * used_dim->dim.stride),
                     span - (used_dim->full_extent * used_dim->dim.stride), repeats});
    repeats.push_back({used_dim->dim.axis, used_dim->full_extent, used_dim->dim.stride});
    span = used_dim->dim.stride;
  }
  gaps_.push_back({layout.offset + filled_from, span - filled_from, repeats});
  std::erase_if(gaps_, [](const Gap& gap) { return gap.bytes <= 0; });
}

void Padding::fill(std::span<std::byte> buffer) const {
  for (const Gap& gap : gaps_) fill(buffer, gap.offset, gap.bytes, gap.repeats);
}

void Padding::fill(std::span<std::byte> buffer, std::int64_t offset, std::int64_t bytes,  // NOLINT(misc-no-recursion)
                   std::span<const MemoryDim> repeats) const {
  const MemoryDim outer = repeats.empty() ? MemoryDim{0, 1, 0} : repeats.front();
  for (std::int64_t index = 0; index < outer.extent; ++index, offset += outer.stride) {
    const std::int64_t end = std::min<std::int64_t>(offset + bytes, std::ssize(buffer));
    if (repeats.size() > 1) {
      fill(buffer, offset, bytes, repeats.subspan(1));
    } else if (period_ == 1 && offset < end) {
      std::memset(&buffer[offset], std::to_integer<int>(element_[0]), end - offset);
    } else if (offset < end) {
      // Writes 8 bytes one by one, then doubles the filled range with memcpy, in chunks that stay in L1.
      constexpr std::int64_t kMaxChunkBytes = 4096;
      std::int64_t position = offset;
      for (; position < std::min<std::int64_t>(end, offset + sizeof element_); ++position)
        buffer[position] = element_[position & (period_ - 1)];
      for (std::int64_t chunk_bytes = 0; position < end; position += chunk_bytes) {
        chunk_bytes = std::min({position - offset, end - position, kMaxChunkBytes});
        std::memcpy(&buffer[position], &buffer[offset], chunk_bytes);
      }
    }
  }
}

}  // namespace npuio::convert

#include "npuio/tensor.hpp"

#include <algorithm>

#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"
#include "tensor/limits.hpp"

namespace npuio {
namespace {

TensorDesc make_desc_without_memory(const Shape& shape, DType dtype, std::string_view axes) {
  if (std::ranges::any_of(shape, [](auto extent) { return extent < 0; })) {
    fail("the shape {} has a negative extent; give the real size", to_string(shape));
  }
  TensorDesc desc{.dtype = dtype, .shape = to_extents(shape), .axes = std::string(axes)};
  desc.validate();
  if (size_of(dtype) == 0) fail("{} elements have no size in bytes, so they cannot be laid out", to_string(dtype));
  return desc;
}

}  // namespace

bool Normalization::is_identity() const {
  return std::ranges::count(mean, 0.0F) == std::ssize(mean) && std::ranges::count(std, 1.0F) == std::ssize(std);
}

TensorDesc TensorDesc::dense(const Shape& shape, DType dtype, std::string_view axes, std::string_view layout) {
  TensorDesc desc = make_desc_without_memory(shape, dtype, axes);
  desc.memory = layout.empty() ? make_dense_layout(shape, size_of(dtype))
                               : parse_named_layout(shape, size_of(dtype), axes, layout);
  desc.validate();
  return desc;
}

TensorDesc TensorDesc::strided(const Shape& shape, DType dtype, std::span<const std::int64_t> strides,
                               std::string_view axes) {
  TensorDesc desc = make_desc_without_memory(shape, dtype, axes);
  if (strides.size() != shape.size()) {
    fail("{} strides were given for the shape {}; give one per axis, in bytes", strides.size(), to_string(shape));
  }
  MemoryLayout& layout = desc.memory.emplace();
  layout.open_ended = true;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    layout.dims.push_back({axis, shape[axis], strides[axis]});
    layout.bytes = std::max(layout.bytes, checked_mul(strides[axis], shape[axis]));
  }
  layout.offset = checked_mul(get_occupied_range(desc).begin, -1);
  layout.bytes = std::max(layout.bytes, get_occupied_range(desc).end);
  desc.validate();
  return desc;
}

bool TensorDesc::has_fixed_shape() const { return shape && std::ranges::all_of(*shape, &Extent::is_fixed); }

Shape TensorDesc::fixed_shape() const {
  if (!shape || !has_fixed_shape()) fail("{} has no fixed shape; bind it to one first", describe(*this));
  Shape extents;
  extents.reserve(shape->size());
  for (const auto& extent : *shape) extents.push_back(extent.value);
  return extents;
}

const MemoryLayout& TensorDesc::layout() const {
  if (!memory) {
    fail("{} has no memory layout; {}", describe(*this),
         size_of(dtype) == 0 ? "only whole-byte numeric types have one" : "bind it to a fixed shape first");
  }
  return *memory;
}

std::optional<int> TensorDesc::find_axis(char letter) const {
  const auto position = axes.find(letter);
  return position == std::string::npos ? std::nullopt : std::optional(static_cast<int>(position));
}

bool TensorDesc::answers_to(std::string_view other_name) const {
  return name == other_name || std::ranges::find(aliases, other_name) != aliases.end();
}

TensorDesc TensorDesc::bound_to(const Shape& extents) const {
  if (!allows_shape(*this, extents)) fail("{} cannot take the shape {}", describe(*this), to_string(extents));
  if (memory) return *this;
  if (shape && std::ranges::any_of(*shape, [](const Extent& extent) { return !extent.choices.empty(); })) {
    fail("{} has a device layout for each shape; take it from the model's shape_sets", describe(*this));
  }
  TensorDesc bound = *this;
  bound.shape = to_extents(extents);
  bound.memory = dense(extents, dtype).memory;
  bound.validate();
  return bound;
}

TensorDesc TensorDesc::as_real() const {
  const bool widens = quantization || dtype == DType::float16 || dtype == DType::bfloat16;
  TensorDesc real = dense(fixed_shape(), widens ? DType::float32 : dtype, axes);
  real.name = name;
  return real;
}

}  // namespace npuio

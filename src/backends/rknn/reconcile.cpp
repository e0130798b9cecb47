#include "backends/rknn/reconcile.hpp"

#include <algorithm>

#include "formats/common/reader.hpp"
#include "formats/rknn/native_layout.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"
#include "tensor/text.hpp"

namespace npuio::backends::rknn {
namespace {

/// By rknn_tensor_type.
constexpr std::array kTypes = {DType::float32, DType::float16, DType::int8,  DType::uint8,
                               DType::int16,   DType::uint16,  DType::int32, DType::uint32,
                               DType::int64,   DType::boolean, DType::int4,  DType::bfloat16};

enum Axis : std::uint8_t { kN, kC, kH, kW };

Shape get_dims(const TensorAttr& attr) {
  return {attr.dims.begin(), attr.dims.begin() + std::min<std::size_t>(attr.n_dims, attr.dims.size())};
}

std::optional<MemoryLayout> get_nhwc_layout(const Shape& shape, const TensorAttr& attr, std::int64_t element_bytes) {
  if (shape.size() != 4 || get_dims(attr) != Shape{shape[kN], shape[kH], shape[kW], shape[kC]}) return std::nullopt;
  const std::int64_t row_pixels = attr.w_stride == 0 ? shape[kW] : attr.w_stride;
  if (row_pixels < shape[kW]) return std::nullopt;
  return npuio::rknn::make_nhwc_layout(shape, row_pixels, element_bytes);
}

std::optional<MemoryLayout> get_blocked_layout(const Shape& shape, const TensorAttr& attr, std::int64_t element_bytes,
                                               std::int64_t batch_factor) {
  const Shape dims = get_dims(attr);
  if (shape.size() != 4 || dims.size() != 5 || dims[0] != shape[kN]) return std::nullopt;
  const npuio::rknn::BlockedGeometry geometry{.block_count = dims[1],
                                              .plane_cells = checked_mul(dims[2], dims[3]),
                                              .block_size = dims[4],
                                              .batch_factor = batch_factor};
  // A padded plane is reported as one row, whose length is then no row stride; neither is `w_stride`.
  const bool is_folded = dims[2] == 1 && dims[3] >= checked_mul(shape[kH], shape[kW]);
  const bool is_dense = dims[2] == shape[kH] && dims[3] == shape[kW] && attr.w_stride <= shape[kW];
  if (!(is_folded || is_dense) || checked_mul(geometry.block_count, geometry.block_size) < shape[kC])
    return std::nullopt;
  return npuio::rknn::make_blocked_layout(shape, geometry, element_bytes);
}

std::optional<MemoryLayout> get_plain_layout(const Shape& shape, const TensorAttr& attr, std::int64_t element_bytes) {
  const Shape dims = get_dims(attr);
  const bool has_padded_rows = !dims.empty() && attr.w_stride > dims.back();
  if (has_padded_rows || checked_product(dims) != checked_product(shape)) return std::nullopt;
  if (attr.fmt == kNchw && dims.size() == shape.size() && dims != shape) return std::nullopt;
  return make_dense_layout(shape, element_bytes);
}

std::optional<MemoryLayout> get_toolkit2_layout(const Shape& shape, const TensorAttr& attr, std::int64_t element_bytes,
                                                std::int64_t batch_factor) {
  std::optional<MemoryLayout> layout;
  switch (attr.fmt) {
    case kNhwc: layout = get_nhwc_layout(shape, attr, element_bytes); break;
    case kNc1hwc2: layout = get_blocked_layout(shape, attr, element_bytes, batch_factor); break;
    case kNchw:
    case kUndefined: layout = get_plain_layout(shape, attr, element_bytes); break;
    default: break;
  }
  if (!layout || attr.size_with_stride == 0 || attr.size_with_stride == layout->bytes) return layout;
  // The mini runtime reports the file's reservation for a plain tensor. Any other extra bytes are unknown padding.
  if (attr.fmt != kUndefined || batch_factor > 1 || attr.size_with_stride < layout->bytes) return std::nullopt;
  layout->bytes = attr.size_with_stride;
  return layout;
}

std::optional<MemoryLayout> get_toolkit1_layout(const Shape& shape, const TensorAttr& attr,
                                                std::int64_t element_bytes) {
  if (attr.n_elems != checked_product(shape)) return std::nullopt;
  MemoryLayout layout = make_dense_layout(shape, element_bytes);
  layout.bytes = std::max<std::int64_t>(layout.bytes, attr.size);
  return layout;
}

}  // namespace

DType get_dtype(const TensorAttr& attr) { return dtype_from_code(kTypes, attr.type); }

std::int32_t get_type_code(DType dtype) {
  return static_cast<std::int32_t>(std::ranges::find(kTypes, dtype) - kTypes.begin());
}

std::string get_name(const TensorAttr& attr) { return {attr.name.begin(), std::ranges::find(attr.name, '\0')}; }

TensorDesc apply_ordinary_attr(TensorDesc desc, const TensorAttr& ordinary) {
  add_alias(desc, to_valid_utf8(get_name(ordinary)));
  if (get_dtype(ordinary) == DType::boolean) desc.source_dtype = DType::boolean;
  return desc;
}

std::optional<TensorDesc> apply_native_attr(TensorDesc desc, const TensorAttr& native, RuntimeKind kind,
                                            std::int64_t batch_factor) {
  desc.dtype = get_dtype(native);
  const std::int64_t element_bytes = size_of(desc.dtype);
  if (element_bytes == 0) return std::nullopt;
  desc.memory = kind == RuntimeKind::toolkit1
                    ? get_toolkit1_layout(desc.fixed_shape(), native, element_bytes)
                    : get_toolkit2_layout(desc.fixed_shape(), native, element_bytes, batch_factor);
  if (!desc.memory) return std::nullopt;
  if (!is_integer(desc.dtype)) desc.quantization.reset();
  const bool is_affine_in_file = attribute_or<std::string>(desc.vendor, "qnt_type", "").ends_with("ASYMMETRIC");
  if (desc.quantization && native.qnt_type == kAffine && is_affine_in_file)
    desc.quantization = Quantization::per_tensor(native.scale, native.zp);
  desc.validate();
  return desc;
}

bool have_same_storage(const TensorDesc& first, const TensorDesc& second) {
  const Shape shape = first.fixed_shape();
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisAddress first_address = get_axis_address(first.layout(), axis);
    const AxisAddress second_address = get_axis_address(second.layout(), axis);
    for (const std::int64_t index : {std::min<std::int64_t>(1, shape[axis] - 1), shape[axis] - 1}) {
      if (first_address.offset(index) != second_address.offset(index)) return false;
    }
  }
  return first.dtype == second.dtype && first.quantization == second.quantization &&
         first.layout().bytes == second.layout().bytes;
}

bool crashes_32_bit_runtime(const TensorAttr& native, std::int64_t batch_factor) {
  const bool has_graph_batch = native.dims[0] > batch_factor;
  const bool has_padded_rows = native.fmt == kNhwc && native.w_stride > native.dims[2];
  return native.n_dims == 1 || (has_graph_batch && has_padded_rows);
}

}  // namespace npuio::backends::rknn

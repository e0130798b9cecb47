#include "decode/table.hpp"

#include "tensor/numeric.hpp"

namespace npuio::decode {

template <class T>
void Table::read_as(const std::byte* field, std::span<const Row> rows, const Scaling* scaling, float* values) {
  for (const Row& row : rows)
    *values++ = scaling[row.parameter](numeric_cast<float>(load_unaligned<T>(field + row.offset)));
}

Table::Table(const TensorDesc& desc, std::optional<int> field_axis, bool has_batch)
    : desc_(desc),
      offset_(desc.layout().offset),
      read_(visit_dtype(desc.dtype, []<class T>(T /*zero*/) { return &read_as<T>; })) {
  const Shape shape = desc.fixed_shape();
  if (desc.quantization) {
    scaling_.resize(desc.quantization->scale.size());
    std::ranges::transform(
        desc.quantization->scale, desc.quantization->zero_point, scaling_.begin(),
        [](float scale, std::int64_t zero_point) { return Scaling{scale, static_cast<float>(zero_point)}; });
    parameter_axis_ = desc.quantization->axis.value_or(-1);
  }
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    const AxisAddress address = get_axis_address(desc.layout(), axis);
    if (axis == field_axis) {
      field_count_ = shape[axis];
      field_address_ = address;
      parameter_step_ = axis == parameter_axis_ ? 1 : 0;
    } else if (axis == 0 && has_batch) {
      batch_address_ = address;
      varies_by_item_ = parameter_axis_ == 0;
    } else if (shape[axis] != 1) {
      // Height and width usually continue each other, and then need no division to tell apart.
      RowAxis* inner = row_axes_.empty() ? nullptr : &row_axes_.front();
      const bool continues = inner != nullptr && parameter_axis_ < 0 && address.block == 0 &&
                             inner->address.block == 0 && address.stride == inner->address.stride * inner->extent;
      if (continues) {
        inner->extent *= shape[axis];
      } else {
        row_axes_.insert(row_axes_.begin(), {axis, shape[axis], row_count_, address});
      }
      row_count_ *= shape[axis];
    }
  }
}

}  // namespace npuio::decode

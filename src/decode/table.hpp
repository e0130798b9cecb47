// One batch item of a tensor as rows of fields, read in place whatever its layout and quantization.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "npuio/tensor.hpp"
#include "tensor/layout.hpp"

namespace npuio::decode {

using Buffers = std::span<const std::span<const std::byte>>;

class Table {
 public:
  /// Fields run along `field_axis`; the other axes, less the batch, number the rows in their logical order.
  Table(const TensorDesc& desc, std::optional<int> field_axis, bool has_batch);

  /// An axis that rows run along.
  struct RowAxis {
    int axis;
    std::int64_t extent;
    std::int64_t step;  ///< rows from one index to the next
    AxisAddress address;
  };

  [[nodiscard]] std::int64_t get_row_count() const { return row_count_; }
  [[nodiscard]] std::int64_t get_field_count() const { return field_count_; }
  [[nodiscard]] const TensorDesc& get_desc() const { return desc_; }
  [[nodiscard]] const std::vector<RowAxis>& get_row_axes() const { return row_axes_; }
  [[nodiscard]] const AxisAddress& get_field_address() const { return field_address_; }
  [[nodiscard]] const std::byte* get_item_start(std::span<const std::byte> buffer, std::int64_t item) const {
    return buffer.data() + offset_ + batch_address_.offset(item);
  }

  /// A row's offset in bytes from its item's start, and its index among the quantization's parameters.
  struct Row {
    std::int64_t offset = 0;
    std::int64_t parameter = 0;
  };

  [[nodiscard]] Row locate_row(std::int64_t item, std::int64_t index) const {
    Row row{0, varies_by_item_ ? item : 0};
    for (const RowAxis& axis : row_axes_) {
      const std::int64_t position = axis.step == 1 ? index : index / axis.step;
      index -= position * axis.step;
      row.offset += axis.address.offset(position);
      if (axis.axis == parameter_axis_) row.parameter = position;
    }
    return row;
  }

  /// One field's real value in each of `rows`. `start` is their item's.
  void read(const std::byte* start, std::span<const Row> rows, std::int64_t field, float* values) const {
    read_(start + field_address_.offset(field), rows, &scaling_[field * parameter_step_], values);
  }

  [[nodiscard]] float read_value(std::span<const std::byte> buffer, std::int64_t item, std::int64_t index,
                                 std::int64_t field = 0) const {
    float value = 0;
    read(get_item_start(buffer, item), std::array{locate_row(item, index)}, field, &value);
    return value;
  }

  /// The real value of one that is stored in that row and field.
  [[nodiscard]] float dequantize(float stored, std::int64_t item, std::int64_t index, std::int64_t field) const {
    return scaling_[parameter_axis_ < 0 ? 0 : locate_row(item, index).parameter + (field * parameter_step_)](stored);
  }

 private:
  struct Scaling {
    float scale = 1;
    float zero_point = 0;
    float operator()(float stored) const { return (stored - zero_point) * scale; }
  };
  template <class T>
  static void read_as(const std::byte* field, std::span<const Row> rows, const Scaling* scaling, float* values);

  TensorDesc desc_;
  std::int64_t offset_;
  std::int64_t row_count_ = 1;
  std::int64_t field_count_ = 1;
  std::vector<RowAxis> row_axes_;  ///< outermost first
  AxisAddress field_address_;
  AxisAddress batch_address_;
  decltype(&read_as<float>) read_;
  std::vector<Scaling> scaling_{1};
  int parameter_axis_ = -1;
  std::int64_t parameter_step_ = 0;
  bool varies_by_item_ = false;
};

}  // namespace npuio::decode

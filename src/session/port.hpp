// One input or output: the values that callers may give or get, and their conversions to the backend's descriptor.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "backends/backend.hpp"
#include "npuio/convert.hpp"
#include "tensor/input_conversion.hpp"
#include "tensor/value_layout.hpp"

namespace npuio::session {

using WarningHandler = std::function<void(const std::string&)>;

/// The descriptor of one part of a tensor whose batch items are allocated apart.
TensorDesc describe_batch_item(TensorDesc desc);

/// Pixels are integers up to 255; normalized values are small, and most are not integers.
bool looks_normalized(const Value& value);

/// Whether the caller gave no value for an input.
inline bool is_absent(const Value& value) { return value.dtype == DType::unknown && value.kind == TensorKind::tensor; }

enum class Representation : std::uint8_t {
  array,   ///< a CPU runtime's tensor, which callers see as it is
  device,  ///< a compiled model's tensor, which callers see as dense real values
};

class Port {
 public:
  /// `native` has the backend's descriptor in each shape set.
  Port(std::vector<TensorDesc> native, std::string name, Representation representation, backends::Side side,
       const SessionOptions& options);

  [[nodiscard]] const NodeArg& get_node() const { return node_; }
  [[nodiscard]] const TensorDesc& get_native(std::size_t shape_set) const { return native_[shape_set]; }
  void set_host_desc(const TensorDesc& desc);

  /// Whether a value has a type and shape that this tensor takes in one shape set.
  [[nodiscard]] bool accepts(const Value& value, std::size_t shape_set) const;
  /// Throws unless accepts().
  void check_value(const Value& value, std::size_t shape_set) const;
  [[noreturn]] void throw_type_mismatch(const Value& value) const;

  /// Converts between a caller's value and a device's memory. An output without `data` is allocated.
  void write(const Value& value, const backends::Parts& parts, std::size_t shape_set, const WarningHandler& warn);
  void read(const backends::Parts& parts, std::size_t shape_set, Value& value);

  /// Whether a CPU runtime can take or fill this value as it is.
  [[nodiscard]] bool can_borrow(const Value& value) const;
  /// The dense array that a CPU runtime takes for this value.
  Value convert_to_array(const Value& value);
  /// A CPU runtime's result in the layout that the caller asked for.
  void convert_from_array(Value result, Value& value);

 private:
  /// The conversion for values of one layout.
  struct CachedConversion {
    ValueLayout value_layout;
    Shape native_shape;
    std::size_t part_count;
    Converter converter;
    std::int64_t part_stride;  ///< bytes in the caller's memory from one part to the next
    bool expects_pixels;
  };

  [[nodiscard]] TensorDesc describe_for_caller(const TensorDesc& native) const;
  [[nodiscard]] bool is_nhwc_pixels(const Value& value, const TensorDesc& native) const;
  /// These three need `mutex_`.
  [[nodiscard]] TensorDesc describe_host_memory(const Value& value, const TensorDesc& native) const;
  [[nodiscard]] InputValues classify_values(const Value& value, const TensorDesc& host, const TensorDesc& native) const;
  [[nodiscard]] CachedConversion plan_conversion(const Value& value, const TensorDesc& native,
                                                 std::size_t part_count) const;
  [[nodiscard]] Value allocate_value(const TensorDesc& desc) const;
  std::shared_ptr<const CachedConversion> get_conversion(const Value& value, const TensorDesc& native,
                                                         std::size_t part_count);
  /// Returns whether the input expects pixels.
  bool transfer_value(const Value& value, const TensorDesc& native, const backends::Parts& parts);

  std::vector<TensorDesc> native_;
  std::vector<TensorDesc> caller_descs_;  ///< by shape set
  NodeArg node_;
  bool is_on_device_;
  bool is_input_;
  bool dequantize_;
  bool normalized_;
  bool channels_last_;

  mutable std::mutex mutex_;
  std::optional<TensorDesc> host_desc_;
  std::atomic<bool> has_host_desc_ = false;
  std::atomic<bool> was_range_checked_ = false;
  std::vector<std::shared_ptr<const CachedConversion>> conversions_;  ///< the latest few
};

}  // namespace npuio::session

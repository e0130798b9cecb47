// The arithmetic that a conversion applies to each value, independent of layout. This is the scalar reference.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "npuio/convert.hpp"

namespace npuio::convert {

/// A conversion has up to three operations with parameters, and each may vary along an axis of its own.
enum Operation : std::uint8_t { kDequantize, kNormalize, kQuantize, kOperationCount };
using ParameterIndices = std::array<std::int64_t, kOperationCount>;

class Arithmetic {
 public:
  /// The descriptors must have the same order of axes.
  Arithmetic(const TensorDesc& source, const TensorDesc& destination, bool normalize);

  DType from;
  DType to;
  std::optional<Quantization> dequantization;
  std::optional<Normalization> normalization;  ///< `mean` and `std` have the same length
  std::optional<Quantization> quantization;
  /// Set for integers that need no scaling: result = value + shift, saturated. The three above are then empty.
  std::optional<std::int64_t> shift;
  /// The axis that each operation's parameters vary along, or -1.
  std::array<int, kOperationCount> axes{-1, -1, -1};

  [[nodiscard]] bool passes_through_float() const { return dequantization || normalization || quantization; }
  [[nodiscard]] bool is_copy() const { return from == to && !passes_through_float() && shift.value_or(0) == 0; }

  void convert_one(const std::byte* source, std::byte* destination, const ParameterIndices& indices) const;
};

/// Gives `source` the order of axes that `destination` has. Throws if their shapes do not correspond.
TensorDesc reorder_axes_like(TensorDesc source, const TensorDesc& destination);

/// The bytes of one element of padding: the zero point, where there is just one.
std::array<std::byte, 8> make_padding_element(const TensorDesc& desc);

/// One element at a time, with no plan. Every fast path must give the same bytes.
void convert_reference(const TensorDesc& source_desc, const TensorDesc& destination_desc, const ConvertOptions& options,
                       std::span<const std::byte> source, std::span<std::byte> destination);

}  // namespace npuio::convert

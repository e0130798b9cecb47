#include "convert/arithmetic.hpp"

#include <algorithm>

#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"
#include "tensor/numeric.hpp"

namespace npuio::convert {
namespace {

template <class T>
bool is_uniform(const std::vector<T>& values) {
  return std::ranges::count(values, values.front()) == std::ssize(values);
}

std::optional<Quantization> simplify(const std::optional<Quantization>& quantization) {
  if (!quantization || !is_uniform(quantization->scale) || !is_uniform(quantization->zero_point)) return quantization;
  return Quantization::per_tensor(quantization->scale[0], quantization->zero_point[0], quantization->rounding);
}

Normalization simplify(Normalization normalization) {
  const bool uniform = is_uniform(normalization.mean) && is_uniform(normalization.std);
  const std::size_t count = uniform ? 1 : std::max(normalization.mean.size(), normalization.std.size());
  normalization.mean.resize(count, float{normalization.mean[0]});
  normalization.std.resize(count, float{normalization.std[0]});
  return normalization;
}

/// The single addend that turns stored values of `from` into those of `to`, if there is one.
std::optional<std::int64_t> find_common_shift(const Quantization& from, const Quantization& to) {
  if (from.scale != to.scale || from.axis != to.axis) return std::nullopt;
  Shape shifts(from.zero_point.size());
  std::ranges::transform(to.zero_point, from.zero_point, shifts.begin(), std::minus{});
  return is_uniform(shifts) ? std::optional(shifts[0]) : std::nullopt;
}

template <class From>
float compute_real_value(const Arithmetic& arithmetic, From value, const ParameterIndices& indices) {
  auto real = numeric_cast<float>(value);
  if constexpr (std::is_integral_v<From>) {
    if (const auto& from = arithmetic.dequantization) {
      real = dequantize(value, from->scale[indices[kDequantize]], from->zero_point[indices[kDequantize]]);
    }
  }
  const auto& normalization = arithmetic.normalization;
  return normalization ? (real - normalization->mean[indices[kNormalize]]) / normalization->std[indices[kNormalize]]
                       : real;
}

template <class To, class From>
To convert_value(const Arithmetic& arithmetic, From value, const ParameterIndices& indices) {
  if constexpr (std::is_integral_v<To>) {
    if constexpr (std::is_integral_v<From>) {
      if (arithmetic.shift) return shifted_cast<To>(value, *arithmetic.shift);
    }
    if (const auto& to = arithmetic.quantization) {
      return quantize<To>(compute_real_value(arithmetic, value, indices), to->scale[indices[kQuantize]],
                          to->zero_point[indices[kQuantize]], to->rounding);
    }
  }
  return arithmetic.passes_through_float() ? numeric_cast<To>(compute_real_value(arithmetic, value, indices))
                                           : numeric_cast<To>(value);
}

}  // namespace

Arithmetic::Arithmetic(const TensorDesc& source, const TensorDesc& destination, bool normalize)
    : from(source.dtype),
      to(destination.dtype),
      dequantization(simplify(source.quantization)),
      quantization(simplify(destination.quantization)) {
  for (const TensorDesc* desc : {&source, &destination}) {
    if (!is_convertible(desc->dtype))
      fail("{} cannot be converted; only bool, integer and floating-point tensors can", describe(*desc));
  }
  if (normalize && destination.normalization && !destination.normalization->is_identity()) {
    normalization = simplify(*destination.normalization);
    if (normalization->mean.size() > 1) {
      axes[kNormalize] = destination.find_axis('C').value_or(-1);
      if (axes[kNormalize] < 0) fail("{} has a mean per channel but no axis 'C'; give its axes", describe(destination));
    }
  }
  if (is_integer(from) && is_integer(to) && !normalization) {
    const auto unscaled = Quantization::per_tensor(1);
    shift = find_common_shift(dequantization.value_or(unscaled), quantization.value_or(unscaled));
    if (shift) dequantization = quantization = std::nullopt;
  }
  if (dequantization) axes[kDequantize] = dequantization->axis.value_or(-1);
  if (quantization) axes[kQuantize] = quantization->axis.value_or(-1);
}

void Arithmetic::convert_one(const std::byte* source, std::byte* destination, const ParameterIndices& indices) const {
  visit_dtype(from, [&]<class From>(From /*zero*/) {
    visit_dtype(to, [&]<class To>(To /*zero*/) {
      store_unaligned(destination, convert_value<To>(*this, load_unaligned<From>(source), indices));
    });
  });
}

TensorDesc reorder_axes_like(TensorDesc source, const TensorDesc& destination) {
  const std::string source_description = describe(source) + (source.axes.empty() ? "" : " " + source.axes);
  if (source.axes != destination.axes && std::ranges::is_permutation(source.axes, destination.axes)) {
    const auto to_destination_axis = [&](int axis) {
      return static_cast<int>(destination.axes.find(source.axes[axis]));
    };
    Shape shape = source.fixed_shape();
    for (int axis = 0; axis < std::ssize(shape); ++axis) shape[to_destination_axis(axis)] = (*source.shape)[axis].value;
    MemoryLayout layout = source.layout();
    for (auto& dim : layout.dims) dim.axis = to_destination_axis(dim.axis);
    if (source.quantization && source.quantization->axis)
      source.quantization->axis = to_destination_axis(*source.quantization->axis);
    source.shape = to_extents(shape);
    source.memory = std::move(layout);
    source.axes = destination.axes;
  }
  if (source.fixed_shape() != destination.fixed_shape()) {
    fail(
        "cannot convert {} to {}{}: the shapes differ; give both the same logical shape, and specify the memory "
        "order with a layout or with axis letters",
        source_description, describe(destination), destination.axes.empty() ? "" : " " + destination.axes);
  }
  return source;
}

std::array<std::byte, 8> make_padding_element(const TensorDesc& desc) {
  const auto& quantization = desc.quantization;
  const std::int64_t value = quantization && is_uniform(quantization->zero_point) ? quantization->zero_point[0] : 0;
  return std::bit_cast<std::array<std::byte, 8>>(value);
}

void convert_reference(const TensorDesc& source_desc, const TensorDesc& destination_desc, const ConvertOptions& options,
                       std::span<const std::byte> source, std::span<std::byte> destination) {
  const TensorDesc from = reorder_axes_like(source_desc, destination_desc);
  const TensorDesc& to = destination_desc;
  const Arithmetic arithmetic(from, to, options.normalize);
  if (!options.keep_gaps) {
    const auto padding = make_padding_element(to);
    for (std::size_t offset = 0; offset < destination.size(); ++offset)
      destination[offset] = padding[offset % size_of(to.dtype)];
  }
  const Shape shape = to.fixed_shape();
  for (std::int64_t element = 0; element < checked_product(shape); ++element) {
    std::int64_t source_offset = from.layout().offset;
    std::int64_t destination_offset = to.layout().offset;
    ParameterIndices indices{};
    std::int64_t outer_index = element;
    for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
      const std::int64_t index = outer_index % shape[axis];
      outer_index /= shape[axis];
      source_offset += get_axis_address(from.layout(), axis).offset(index);
      destination_offset += get_axis_address(to.layout(), axis).offset(index);
      for (int operation = 0; operation < kOperationCount; ++operation) {
        if (arithmetic.axes[operation] == axis) indices[operation] = index;
      }
    }
    arithmetic.convert_one(&source[source_offset], &destination[destination_offset], indices);
  }
}

}  // namespace npuio::convert

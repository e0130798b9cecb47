#include "convert/steps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace npuio::convert {
namespace {

constexpr int kByteValues = 256;
/// Tables and checks that cost 256 evaluations each are made for at most this many channels.
constexpr std::size_t kMaxTableChannels = 16;

class StepBuilder {
 public:
  explicit StepBuilder(DType start) : type_(start) {}

  [[nodiscard]] DType type() const { return type_; }
  std::vector<Step> take_steps() { return std::move(steps_); }

  void add(ValueOperation operation, DType result, Parameters parameters = {}, Operation indexed_by = kDequantize) {
    const std::size_t count =
        std::max({parameters.scale.size(), parameters.zero_point.size(), parameters.tables.size()});
    // Kernels load whole vectors of parameters, also at a row's end.
    if (count > 1)
      parameters = repeat_parameters(parameters, 0, static_cast<std::int64_t>(count),
                                     static_cast<std::int64_t>(count) + kMaxVectorBytes);
    steps_.push_back({find_value_kernel(operation, type_, result), result, indexed_by, count > 1,
                      std::make_shared<const Parameters>(std::move(parameters))});
    type_ = result;
  }

  void dequantize(const Quantization& quantization) {
    add(ValueOperation::dequantize, DType::float32, make_parameters(quantization), kDequantize);
  }
  void quantize(const Quantization& quantization, DType result) {
    add(ValueOperation::quantize, result, make_parameters(quantization), kQuantize);
  }

  void cast(DType result) {
    if (type_ != result && !is_intermediate_type(type_) && !is_intermediate_type(result))
      cast_directly(choose_intermediate_type(result));
    cast_directly(result);
  }

 private:
  /// A type that holds every value of the current one exactly.
  [[nodiscard]] DType choose_intermediate_type(DType result) const {
    if (type_ == DType::uint32) return DType::int64;
    return is_float(type_) || is_float(result) ? DType::float32 : DType::int32;
  }

  void cast_directly(DType result) {
    const auto is_short_integer = [](DType dtype) { return is_integer(dtype) && size_of(dtype) <= 2; };
    if (is_short_integer(type_) && result == DType::float32) {
      dequantize(Quantization::per_tensor(1));
    } else if (type_ == DType::float32 && is_short_integer(result)) {
      quantize(Quantization::per_tensor(1), result);
    } else if (type_ != result) {
      add(ValueOperation::cast, result);
    }
  }

  static Parameters make_parameters(const Quantization& quantization) {
    Parameters parameters{.offset = {quantization.zero_point.begin(), quantization.zero_point.end()},
                          .scale = quantization.scale,
                          .zero_point = quantization.zero_point,
                          .rounding = quantization.rounding};
    // Within these bounds, no product overflows, and none that matters underflows.
    const auto is_in_safe_range = [](float scale) { return scale > 0x1p-60F && scale < 0x1p60F; };
    const bool multiplies = std::ranges::all_of(quantization.scale, is_in_safe_range);
    for (const float scale : quantization.scale) {
      if (multiplies) parameters.reciprocal.push_back(1 / scale);
      // The margin is wider than the roundings of the factor, the product and the true quotient together.
      constexpr double kMargin = 0x1p-21;
      // NaN sends every vector to the exact path.
      const bool usable = multiplies && quantization.rounding != Rounding::toward_zero;
      const double reciprocal = usable ? 1 / double{scale} : std::numeric_limits<double>::quiet_NaN();
      parameters.low.push_back(static_cast<float>(reciprocal * (1 - kMargin)));
      parameters.high.push_back(static_cast<float>(reciprocal * (1 + kMargin)));
    }
    return parameters;
  }

  DType type_;
  std::vector<Step> steps_;
};

/// Splits each 1 / std in two, and returns whether multiplying by the parts equals dividing for every pixel value.
bool split_reciprocals(Parameters& parameters) {
  if (parameters.scale.size() > kMaxTableChannels) return false;
  for (std::size_t channel = 0; channel < parameters.scale.size(); ++channel) {
    const float deviation = parameters.scale[channel];
    const float high = parameters.high.emplace_back(1 / deviation);
    const float low = parameters.low.emplace_back(static_cast<float>((1 / double{deviation}) - high));
    for (int pixel = 0; pixel < kByteValues; ++pixel) {
      const float centred = static_cast<float>(pixel) - parameters.offset[channel];
      const float fast = std::fma(centred, high, centred * low);
      if (std::bit_cast<std::uint32_t>(fast) != std::bit_cast<std::uint32_t>(centred / deviation)) return false;
    }
  }
  return true;
}

void add_normalization(StepBuilder& builder, const Normalization& normalization) {
  Parameters parameters{.offset = normalization.mean, .scale = normalization.std};
  const bool multiplies =
      builder.type() == DType::uint8 &&
      find_value_kernel(ValueOperation::normalize_pixels, DType::uint8, DType::float32).per_row != nullptr &&
      split_reciprocals(parameters);
  if (!multiplies) {
    builder.cast(DType::float32);
    parameters.low = parameters.high = {};
  }
  builder.add(multiplies ? ValueOperation::normalize_pixels : ValueOperation::normalize, DType::float32,
              std::move(parameters), kNormalize);
}

/// A byte has 256 values, so any arithmetic from bytes to bytes is a table. False if that needs too many tables.
bool add_tables(StepBuilder& builder, const Arithmetic& arithmetic) {
  const std::array<std::size_t, kOperationCount> counts = {
      arithmetic.dequantization ? arithmetic.dequantization->scale.size() : 1,
      arithmetic.normalization ? arithmetic.normalization->mean.size() : 1,
      arithmetic.quantization ? arithmetic.quantization->scale.size() : 1};
  const auto varying_operation = static_cast<Operation>(std::ranges::max_element(counts) - counts.begin());
  const auto on_other_axis = [&](int axis) { return axis >= 0 && axis != arithmetic.axes[varying_operation]; };
  if (counts[varying_operation] > kMaxTableChannels || std::ranges::any_of(arithmetic.axes, on_other_axis))
    return false;

  Parameters parameters;
  bool is_addition = true;
  for (std::size_t channel = 0; channel < counts[varying_operation]; ++channel) {
    ParameterIndices indices{};
    std::ranges::transform(counts, indices.begin(), [&](std::size_t count) { return count > 1 ? channel : 0; });
    auto& table = parameters.tables.emplace_back();
    for (int value = 0; value < kByteValues; ++value) {
      const auto byte = static_cast<std::byte>(value);
      arithmetic.convert_one(&byte, reinterpret_cast<std::byte*>(&table[value]), indices);
      is_addition = is_addition && table[value] == static_cast<std::uint8_t>(table[0] + value);
    }
    parameters.zero_point.push_back(table[0]);
  }
  if (is_addition && std::ranges::count(parameters.zero_point, 0) == std::ssize(parameters.zero_point)) return true;
  builder.add(is_addition ? ValueOperation::add_byte : ValueOperation::look_up, arithmetic.to, std::move(parameters),
              varying_operation);
  return true;
}

template <class T>
std::vector<T> repeat_list(const std::vector<T>& list, std::int64_t first, std::int64_t count, std::int64_t length) {
  std::vector<T> result;
  for (std::int64_t index = 0; index < length && !list.empty(); ++index)
    result.push_back(list[first + (index % count)]);
  return result;
}

}  // namespace

Parameters repeat_parameters(const Parameters& parameters, std::int64_t first, std::int64_t count,
                             std::int64_t length) {
  Parameters result = parameters;
  for (const auto list :
       {&Parameters::offset, &Parameters::scale, &Parameters::reciprocal, &Parameters::low, &Parameters::high}) {
    result.*list = repeat_list(parameters.*list, first, count, length);
  }
  return result;
}

std::vector<Step> plan_steps(const Arithmetic& arithmetic) {
  StepBuilder builder(arithmetic.from);
  const bool bytes_to_bytes = size_of(arithmetic.from) == 1 && size_of(arithmetic.to) == 1;
  if (arithmetic.is_copy() || (bytes_to_bytes && add_tables(builder, arithmetic))) return builder.take_steps();

  if (const std::int64_t shift = arithmetic.shift.value_or(0); shift != 0) {
    if (arithmetic.from != DType::uint64) builder.cast(DType::int64);
    builder.add(ValueOperation::shift, arithmetic.to, {.zero_point = {shift}});
  }
  if (arithmetic.dequantization) builder.dequantize(*arithmetic.dequantization);
  if (arithmetic.normalization) add_normalization(builder, *arithmetic.normalization);
  if (arithmetic.quantization) {
    builder.cast(DType::float32);
    builder.quantize(*arithmetic.quantization, arithmetic.to);
  }
  builder.cast(arithmetic.to);
  return builder.take_steps();
}

}  // namespace npuio::convert

#include "check/metrics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "npuio/convert.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"

namespace npuio::verification {
namespace {

/// In dB. Below this, an 8-bit network has more than rounding noise in it. It matches a cosine of about 0.98.
constexpr double kMinSnr = 14;
constexpr double kMaxSnr = 200;

TensorDesc make_real_desc(const TensorDesc& desc) {
  return TensorDesc::dense(desc.fixed_shape(), DType::float32, desc.axes);
}

/// Infinities count as this, and so does a NaN from the device.
constexpr float kMaxMagnitude = 1e30F;
float clamp_to_finite(float value) {
  const float below = value < kMaxMagnitude ? value : kMaxMagnitude;
  return below > -kMaxMagnitude ? below : -kMaxMagnitude;
}

/// False for a value that cannot be predicted, or that equals an expected infinity.
bool is_comparable(float expected_value, float observed_value) {
  return !std::isnan(expected_value) && (expected_value != observed_value || !std::isinf(observed_value));
}

/// Adds up `term(index)` in several sums, which the compiler can keep in a vector.
template <class Term>
double sum_over(std::size_t count, const Term& term) {
  constexpr std::size_t kLanes = 8;
  std::array<double, kLanes> sums{};
  std::size_t index = 0;
  for (; index + kLanes <= count; index += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += term(index + lane);
  }
  for (; index < count; ++index) sums[0] += term(index);
  return std::reduce(sums.begin(), sums.end());
}

struct ErrorSums {
  double expected = 0;
  double observed = 0;
  double product = 0;
  double error = 0;
  double worst = 0;

  void add(float raw_expected, float raw_observed) {
    if (!is_comparable(raw_expected, raw_observed)) return;
    const double expected_value = clamp_to_finite(raw_expected);
    const double observed_value = clamp_to_finite(raw_observed);
    expected += expected_value * expected_value;
    observed += observed_value * observed_value;
    product += expected_value * observed_value;
    error += (expected_value - observed_value) * (expected_value - observed_value);
    worst = std::max(worst, std::fabs(expected_value - observed_value));
  }
  [[nodiscard]] double snr() const {
    return error == 0 ? kMaxSnr : std::clamp(10 * std::log10(expected / error), -kMaxSnr, kMaxSnr);
  }
};

/// For each element, whether it is a score in an output that also holds boxes, whose size would hide their errors.
std::vector<bool> find_scores(const TensorDesc& desc) {
  const Shape shape = desc.fixed_shape();
  std::vector<bool> is_score(checked_product(shape));
  if (!desc.meaning || !desc.meaning->axis || desc.meaning->role() != "detections") return is_score;
  std::vector<bool> by_column;
  for (const auto& [field, count] : desc.meaning->columns)
    by_column.insert(by_column.end(), count,
                     field == Field::score || field == Field::scores || field == Field::objectness);
  const std::int64_t inner = checked_product(std::span(shape).subspan(*desc.meaning->axis + 1));
  for (std::size_t index = 0; index < is_score.size() && !by_column.empty(); ++index)
    is_score[index] = by_column[index / inner % by_column.size()];
  return is_score;
}

}  // namespace

Reals to_reals(const TensorDesc& desc, std::span<const std::byte> bytes) {
  Reals reals(checked_product(desc.fixed_shape()));
  Converter(desc, make_real_desc(desc))(bytes, std::as_writable_bytes(std::span(reals)));
  return reals;
}

std::vector<std::byte> from_reals(const TensorDesc& desc, const Reals& reals, std::byte filler) {
  std::vector<std::byte> bytes(desc.layout().bytes, filler);
  Converter(make_real_desc(desc), desc, {.keep_gaps = true})(std::as_bytes(std::span(reals)), bytes);
  return bytes;
}

void write_reals(const Reals& reals, const Buffer& buffer) {
  std::vector<std::byte> bytes(buffer.desc.layout().bytes);
  Converter(TensorDesc::dense(buffer.desc.fixed_shape(), DType::float32), buffer.desc)(std::as_bytes(std::span(reals)),
                                                                                       bytes);
  for (auto source = bytes.begin(); const auto part : buffer.parts)
    source = std::ranges::copy_n(source, std::ssize(part), part.begin()).in;
}

Reals read_reals(const Buffer& buffer) {
  std::vector<std::byte> bytes;
  for (const auto part : buffer.parts) bytes.insert(bytes.end(), part.begin(), part.end());
  return to_reals(buffer.desc, bytes);
}

Comparison compare(const TensorDesc& desc, const Reals& expected, const Reals& observed) {
  const std::vector<bool> is_score = find_scores(desc);
  const auto range = real_range(desc);
  const double step = desc.quantization ? std::ranges::max(desc.quantization->scale) : 0;
  ErrorSums all;
  ErrorSums scores;
  std::int64_t saturated = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    all.add(expected[index], observed[index]);
    if (is_score[index]) scores.add(expected[index], observed[index]);
    if (range && ((observed[index] >= range->highest && expected[index] > range->highest + step) ||
                  (observed[index] <= range->lowest && expected[index] < range->lowest - step)))
      ++saturated;
  }
  // An image with no objects has scores so low that their SNR is meaningless.
  constexpr double kHarmlessScoreError = 0.05;
  const bool agrees =
      (all.snr() >= kMinSnr || all.worst <= step) && (scores.snr() >= kMinSnr || scores.worst <= kHarmlessScoreError);
  const double norms = std::sqrt(all.expected * all.observed);
  return {desc.name,
          norms > 0 ? all.product / norms : static_cast<double>(all.error == 0),
          all.snr(),
          all.worst,
          static_cast<double>(saturated) / static_cast<double>(std::max<std::size_t>(expected.size(), 1)),
          agrees};
}

double mean_squared_error(const Reals& expected, const Reals& observed) {
  const auto known = std::transform_reduce(expected.begin(), expected.end(), observed.begin(), std::size_t{0},
                                           std::plus{}, [](float expected_value, float observed_value) {
                                             return std::size_t{is_comparable(expected_value, observed_value)};
                                           });
  constexpr std::size_t kMaxValuesPerKnownValue = 32;
  if (known * kMaxValuesPerKnownValue < expected.size()) return std::numeric_limits<double>::infinity();
  const double error = sum_over(expected.size(), [&](std::size_t index) {
    const float difference = clamp_to_finite(expected[index]) - clamp_to_finite(observed[index]);
    const double counted = std::isnan(expected[index]) ? 0.0F : difference;
    return counted * counted;
  });
  return error / static_cast<double>(std::max<std::size_t>(known, 1));
}

}  // namespace npuio::verification

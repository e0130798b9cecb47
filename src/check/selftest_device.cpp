#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "check/metrics.hpp"
#include "check/selftest.hpp"
#include "session/state.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/numeric.hpp"

namespace npuio::verification {
namespace {

/// Each shape set runs on two inputs in turn, so that a missed cache sync shows as the first one's result.
constexpr unsigned kRoundCount = 2;
/// Of the reference's standard deviation. An input that differs by one step stays below it; a wrong stride does not.
constexpr double kMaximumRelativeError = 0.05;

/// Every output of every round in every shape set.
struct Recording {
  std::vector<TensorDesc> descs;
  std::vector<Reals> outputs;
};

/// Real values that the tensor holds exactly. Plain integers may be indices, so they stay at 0 and 1.
Reals make_random_input(const TensorDesc& desc, std::mt19937& random) {
  Reals values(checked_product(desc.fixed_shape()));
  const bool is_scaled = desc.quantization && !desc.quantization->axis && desc.source_dtype != DType::boolean;
  for (float& value : values) {
    const auto level = static_cast<std::int64_t>(random() % 256);
    if (is_scaled) {
      const IntegerRange range = get_integer_range(desc.dtype);
      const std::int64_t stored = range.lowest + (level * ((range.highest - range.lowest) / 255));
      value = static_cast<float>(stored - desc.quantization->zero_point[0]) * desc.quantization->scale[0];
    } else if (is_float(desc.dtype)) {
      value = static_cast<float>(level) / 256;
    } else {
      value = static_cast<float>(desc.image ? level : level % 2);
    }
  }
  return values;
}

Recording record_outputs(const InferenceSession& session, int worker) {
  const InferRequest request = session.create_infer_request(worker);
  Recording recording;
  for (std::size_t set = 0; set < session.state()->context->backend->shape_sets.size(); ++set) {
    request.select_shape_set(set);
    for (unsigned round = 0; round < kRoundCount; ++round) {
      std::mt19937 random(round);
      for (const Buffer& input : request.input_buffers()) write_reals(make_random_input(input.desc, random), input);
      request.run();
      for (const Buffer& output : request.output_buffers()) {
        recording.descs.push_back(output.desc);
        recording.outputs.push_back(read_reals(output));
      }
    }
  }
  return recording;
}

struct Deviation {
  double error = 0;   ///< root mean square, beyond one quantization step
  double spread = 0;  ///< the reference's standard deviation
};

Deviation measure_deviation(const TensorDesc& desc, const Reals& expected, const Reals& actual) {
  const double step = desc.quantization ? std::ranges::max(desc.quantization->scale) : 0;
  double sum = 0;
  double square_sum = 0;
  double error_square_sum = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double value = expected[index];
    const bool is_equal = value == actual[index] || (std::isnan(value) && std::isnan(actual[index]));
    // The factor allows for the rounding of float32.
    const double excess = is_equal ? 0 : std::fabs(value - actual[index]) - (1.001 * step);
    if (!(excess <= 0)) error_square_sum += excess * excess;
    if (!std::isfinite(value)) continue;
    sum += value;
    square_sum += value * value;
  }
  const auto count = static_cast<double>(std::max<std::size_t>(expected.size(), 1));
  const double variance = (square_sum / count) - ((sum / count) * (sum / count));
  return {std::sqrt(error_square_sum / count), std::sqrt(std::max(variance, 0.0))};
}

SelftestCheck compare_recordings(std::string name, const Recording& expected, const Recording& actual) {
  bool has_varying_output = false;
  for (std::size_t index = 0; index < expected.outputs.size(); ++index) {
    const TensorDesc& desc = actual.descs[index];
    const Deviation deviation = measure_deviation(desc, expected.outputs[index], actual.outputs[index]);
    if (!(deviation.error <= kMaximumRelativeError * deviation.spread)) {
      return {std::move(name), CheckStatus::failed,
              fmt::format("{} differs by {:.3g} (RMS), where its standard deviation is {:.3g}", describe(desc),
                          deviation.error, deviation.spread)};
    }
    has_varying_output =
        has_varying_output || std::ranges::min(expected.outputs[index]) < std::ranges::max(expected.outputs[index]);
  }
  if (!has_varying_output)
    return {std::move(name), CheckStatus::skipped, "no output varies, so agreement shows nothing"};
  return {std::move(name), CheckStatus::passed, fmt::format("{} results agree", expected.outputs.size())};
}

/// Nothing if the vendor's converting calls can be compared with; otherwise the reason.
std::optional<std::string> find_reason_to_skip(const backends::Backend& backend) {
  if (!backend.capabilities.has_vendor_conversion) return "this runtime has no converting calls";
  if (backend.uses_vendor_conversion) return "the session itself uses the converting calls";
  return std::nullopt;
}

}  // namespace

std::vector<SelftestCheck> check_device_paths(const InferenceSession& session, const std::filesystem::path& model,
                                              const SessionOptions& options) {
  const backends::Backend& backend = *session.state()->context->backend;
  if (!backend.capabilities.owns_buffers) return {{"device buffers", CheckStatus::skipped, "this runtime has none"}};

  std::vector<SelftestCheck> checks;
  std::optional<Recording> reference;
  std::string reference_name = "vendor conversion";
  if (const auto reason = find_reason_to_skip(backend)) {
    checks.push_back({reference_name, CheckStatus::skipped, *reason});
  } else {
    try {
      SessionOptions reference_options = options;
      reference_options.vendor_conversion = true;
      reference_options.workers = 1;
      reference = record_outputs(InferenceSession(model, reference_options), 0);
    } catch (const Error& error) {
      checks.push_back({reference_name, CheckStatus::failed, error.what()});
    }
  }

  if (!reference) reference_name = "an earlier run on worker 0";
  for (int worker = 0; worker < session.workers(); ++worker) {
    const std::string name = fmt::format("worker {} against {}", worker, reference_name);
    try {
      if (!reference) reference = record_outputs(session, 0);
      checks.push_back(compare_recordings(name, *reference, record_outputs(session, worker)));
    } catch (const Error& error) {
      checks.push_back({name, CheckStatus::failed, error.what()});
    }
  }
  return checks;
}

}  // namespace npuio::verification

#include "tensor/input_conversion.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio {
namespace {

bool is_applied_by(const TensorDesc& input, AppliedBy applier) {
  return input.normalization && input.normalization->applied_by == applier;
}

/// Whether a declared normalization and the quantization cancel to within one level. TFLite's uint8 models are like
/// that, and their own libraries pass pixels in unchanged.
bool is_cancelled_by_quantization(const TensorDesc& input, const Normalization& normalization) {
  if (input.dtype != DType::uint8 || !input.quantization || input.quantization->axis) return false;
  if (normalization.origin != Origin::file || normalization.applied_by != AppliedBy::caller) return false;
  if (std::ranges::min(normalization.std) != std::ranges::max(normalization.std)) return false;

  constexpr float kToleranceLevels = 1.5F;
  const float scale = input.quantization->scale[0];
  const auto zero_point = static_cast<float>(input.quantization->zero_point[0]);
  for (const float mean : normalization.mean) {
    for (const float pixel : {0.0F, 255.0F}) {
      const float stored = ((pixel - mean) / normalization.std[0] / scale) + zero_point;
      if (!(std::fabs(stored - pixel) < kToleranceLevels)) return false;
    }
  }
  return true;
}

Normalization resolve_pixel_normalization(const TensorDesc& input, const NormalizationOverride& user) {
  const bool has_override = !user.mean.empty() || !user.std.empty();
  // Without `input.image`, as in a descriptor that the caller made, an unset normalization means the identity.
  if (!input.normalization && !has_override && input.image) {
    fail(
        "the model does not say how {} is normalized; give mean and std (--mean, --std, or a spec file): 0 and 255 "
        "for values from 0 to 1, or 0 and 1 for plain pixels",
        describe(input));
  }
  const bool is_in_graph = is_applied_by(input, AppliedBy::graph);
  if (is_in_graph && has_built_in_normalization(input) && has_override &&
      !Normalization{user.mean, user.std}.is_identity()) {
    fail("{} is normalized inside the model, so mean and std would apply twice; leave them out", describe(input));
  }

  Normalization result{{0}, {1}};
  if (input.normalization && !is_in_graph) result = *input.normalization;
  if (!user.mean.empty()) result.mean = user.mean;
  if (!user.std.empty()) result.std = user.std;
  if (has_override) result.origin = Origin::user;
  if (is_cancelled_by_quantization(input, result)) {
    result.mean = {static_cast<float>(input.quantization->zero_point[0])};
    result.std = {1 / input.quantization->scale[0]};
  }
  return result;
}

}  // namespace

InputConversion resolve_input_conversion(const TensorDesc& input, InputValues values,
                                         const NormalizationOverride& user) {
  const bool runtime_normalizes = is_applied_by(input, AppliedBy::runtime);
  const bool are_pixels =
      values == InputValues::pixels || (values == InputValues::vendor_default && runtime_normalizes);

  InputConversion conversion;
  if (are_pixels) {
    conversion.normalization = resolve_pixel_normalization(input, user);
    conversion.reverses_channels =
        input.image && input.image->runtime_swaps_channels && !is_applied_by(input, AppliedBy::graph);
  }
  const bool is_calibrated_on_pixels = input.image && covers_pixel_range(input);
  conversion.expects_pixels = is_calibrated_on_pixels || (are_pixels && !conversion.normalization->is_identity());
  return conversion;
}

InputValues get_buffer_values(const TensorDesc& input) {
  return is_applied_by(input, AppliedBy::graph) ? InputValues::pixels : InputValues::real;
}

bool has_built_in_normalization(const TensorDesc& input) {
  return input.normalization && input.normalization->applied_by != AppliedBy::caller &&
         !input.normalization->is_identity();
}

}  // namespace npuio

// The one decision about what happens between a caller's data and a device's input.
#pragma once

#include <optional>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio {

/// What the caller's values are.
enum class InputValues : std::uint8_t {
  pixels,          ///< 0 to 255
  real,            ///< normalized already
  stored,          ///< the tensor's own stored values
  vendor_default,  ///< what the vendor's runtime takes: pixels if it has a normalization built in, else real values
};

/// The caller's own mean and std. A list that is not empty replaces the descriptor's.
struct NormalizationOverride {
  std::vector<float> mean;
  std::vector<float> std;
};

struct InputConversion {
  /// What npuio applies before quantizing, in pixel units. Nothing where the values are only quantized or copied.
  std::optional<Normalization> normalization;
  /// The vendor's runtime would reverse the channels while it normalizes, so npuio does so in its place.
  bool reverses_channels = false;
  /// The values must be pixels; normalized data would give a nearly constant image.
  bool expects_pixels = false;
};

/// A pure function. Throws if pixels need a normalization that is unknown, or if one would apply twice.
InputConversion resolve_input_conversion(const TensorDesc& input, InputValues values,
                                         const NormalizationOverride& user = {});

/// What the input's buffer holds once it is dequantized: pixels if the graph normalizes them, else real values.
InputValues get_buffer_values(const TensorDesc& input);

/// Whether the runtime or the graph applies a normalization other than the identity.
bool has_built_in_normalization(const TensorDesc& input);

}  // namespace npuio

// What a pre-processor does, worked out from a descriptor and the caller's options.
#pragma once

#include "npuio/image.hpp"

namespace npuio::image {

struct Settings {
  Settings(const TensorDesc& input, PreprocessOptions given);

  TensorDesc desc;            ///< with a fixed shape, axis letters, and the normalization that is applied
  PreprocessOptions options;  ///< with every default filled in
  ChannelOrder order = ChannelOrder::rgb;
  Fit fit = Fit::stretch;
  float crop_fraction = 1;
  Size size;
  int channels = 1;
  std::int64_t batch = 1;
  std::int64_t batch_stride = 0;  ///< bytes
  std::int64_t row_stride = 0;    ///< bytes

  /// The tensor's first `rows` rows of one batch item, with the axes "HWC".
  [[nodiscard]] TensorDesc rows_of_tensor(std::int64_t rows) const;
};

}  // namespace npuio::image

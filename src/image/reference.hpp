// Pre-processing one value at a time. Every fast path must give the same bytes.
#pragma once

#include "npuio/image.hpp"

namespace npuio::image {

/// What `preprocessor` must write for these frames, one for each batch item, at these placements.
void preprocess_reference(const Preprocessor& preprocessor, std::span<const Frame> frames,
                          std::span<const Placement> placements, std::span<std::byte> tensor);

}  // namespace npuio::image

// A model's meaning, in words.
#pragma once

#include <string>

#include "npuio/model.hpp"

namespace npuio::app {

/// Such as "rgb (file), letterbox (inferred), real = pixel / 255 (file)".
std::string format_image_input(const TensorDesc& input);
/// An input with the pre-processor's defaults filled in where the model says nothing.
TensorDesc as_used(TensorDesc input);
std::string format_head(const HeadMeaning& head);

}  // namespace npuio::app

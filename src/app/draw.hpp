#pragma once

#include "app/image_file.hpp"
#include "npuio/decode.hpp"

namespace npuio::app {

/// Labelled boxes, a mask overlay, or the best classes.
void draw_results(Image& image, const Found& found, const Placement& placement, const Decoder& decoder);

}  // namespace npuio::app

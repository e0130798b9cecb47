// Colour conversion of one row of a frame.
#pragma once

#include "image/pixel_math.hpp"

namespace npuio::image {

struct ColorRow {
  std::array<const std::uint8_t*, 3> planes;  ///< the row in each of the frame's planes, from an even pixel on
  std::int64_t pixels;
  YuvMatrix matrix;
  std::uint8_t* result;  ///< red, green and blue one after the other, or grey alone
  std::int64_t result_stride;
};

/// Reads only the bytes that belong to the row's pixels.
using ColorKernel = void (*)(const ColorRow&);

/// Null if rows of this format can be resized as they are.
ColorKernel find_color_kernel(PixelFormat format, bool to_gray);

}  // namespace npuio::image

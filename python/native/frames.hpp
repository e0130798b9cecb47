#pragma once

#include "arrays.hpp"

namespace npuio::python {

/// A frame, and the Python objects whose memory it borrows.
struct HeldFrame {
  Frame frame;
  std::vector<Array> memory;
};

/// A pre-processor that also knows the pixel format of the arrays that it is given.
struct ArrayPreprocessor {
  ArrayPreprocessor(const TensorDesc& input, const PreprocessOptions& options, std::optional<PixelFormat> array_format)
      : pre(input, options), format(array_format), forms(pre.desc()) {}

  Preprocessor pre;
  std::optional<PixelFormat> format;
  BufferShapes forms;
};

/// A Frame, or an array as OpenCV shapes it. With no format, an array is grey, RGB or RGBA by its channels.
HeldFrame to_held_frame(nb::handle object, std::optional<PixelFormat> format);

/// x, y, width, height, or None.
std::optional<Rect> to_crop(nb::handle object);

void bind_frames(nb::module_& module);

}  // namespace npuio::python

#include "image/reference.hpp"

#include "convert/arithmetic.hpp"
#include "image/frame.hpp"
#include "image/pixel_math.hpp"

namespace npuio::image {
namespace {

/// One pixel as red, green, blue, alpha and grey.
std::array<std::uint8_t, 5> read_pixel(const Frame& frame, const FrameAccess& access, std::int64_t x, std::int64_t y) {
  const std::uint8_t* bytes = access.row(0, y) + (x * get_pixel_bytes(frame.format));
  if (frame.format == PixelFormat::gray) return {bytes[0], bytes[0], bytes[0], 255, bytes[0]};
  if (!is_yuv(frame.format)) {
    const int red = frame.format == PixelFormat::bgr || frame.format == PixelFormat::bgra ? 2 : 0;
    const std::uint8_t alpha = get_pixel_bytes(frame.format) == 4 ? bytes[3] : 255;
    return {bytes[red], bytes[1], bytes[2 - red], alpha, rgb_to_gray(bytes[red], bytes[1], bytes[2 - red])};
  }
  std::array<int, 2> chroma{};
  for (int part = 0; part < 2; ++part) {
    if (frame.format == PixelFormat::yuyv) {
      chroma[part] = access.row(0, y)[(x / 2 * 4) + 1 + (2LL * part)];
    } else if (frame.format == PixelFormat::i420) {
      chroma[part] = access.row(1 + part, y / 2)[x / 2];
    } else {
      chroma[part] = access.row(1, y / 2)[(x / 2 * 2) + (frame.format == PixelFormat::nv12 ? part : 1 - part)];
    }
  }
  const auto matrix = make_yuv_matrix(frame.matrix, frame.range);
  const auto rgb = yuv_to_rgb(bytes[0], chroma[0], chroma[1], matrix);
  return {rgb[0], rgb[1], rgb[2], 255, yuv_to_rgb(bytes[0], 128, 128, matrix)[0]};
}

/// Appends one batch item's pixels, in the order HWC, computed one value at a time.
void append_pixels(const Preprocessor& preprocessor, const Frame& frame, const Placement& placement,
                   std::vector<std::uint8_t>& pixels) {
  const PreprocessOptions& options = preprocessor.options();
  const FrameAccess access(frame);
  const auto channels = std::ssize(options.pad);
  const Rect& source = placement.source;
  const Rect& target = placement.target;
  for (int y = -target.y; y < placement.input.height - target.y; ++y) {
    for (int x = -target.x; x < placement.input.width - target.x; ++x) {
      if (x < 0 || y < 0 || x >= target.width || y >= target.height) {
        pixels.insert(pixels.end(), options.pad.begin(), options.pad.end());
        continue;
      }
      const auto horizontal_tap = compute_tap(x, source.width, target.width, options.interpolation);
      const auto vertical_tap = compute_tap(y, source.height, target.height, options.interpolation);
      for (int channel = 0; channel < channels; ++channel) {
        const int swapped = options.channels == ChannelOrder::bgr && channel < 3 ? 2 - channel : channel;
        const auto row = [&](int index) {
          const auto read_column = [&](int column) {
            return read_pixel(frame, access, source.x + column, source.y + index)[channels == 1 ? 4 : swapped];
          };
          return std::array{read_column(horizontal_tap.first), read_column(horizontal_tap.second)};
        };
        pixels.push_back(interpolate(row(vertical_tap.first).data(), row(vertical_tap.second).data(),
                                     {0, 1, horizontal_tap.weight}, vertical_tap.weight));
      }
    }
  }
}

}  // namespace

void preprocess_reference(const Preprocessor& preprocessor, std::span<const Frame> frames,
                          std::span<const Placement> placements, std::span<std::byte> tensor) {
  std::vector<std::uint8_t> pixels;
  for (std::size_t item = 0; item < frames.size(); ++item)
    append_pixels(preprocessor, frames[item], placements[item], pixels);

  const TensorDesc& desc = preprocessor.desc();
  std::string layout = "NHWC";
  std::erase_if(layout, [&](char letter) { return !desc.find_axis(letter); });
  convert::convert_reference(TensorDesc::dense(desc.fixed_shape(), DType::uint8, desc.axes, layout), desc,
                             {.normalize = true}, std::as_bytes(std::span(pixels)), tensor);
}

}  // namespace npuio::image

// Pixel formats' geometry, and a frame's planes as checked memory.
#pragma once

#include <array>
#include <cstdint>

#include "image/dma_buffer.hpp"
#include "npuio/image.hpp"

namespace npuio::image {

constexpr bool is_yuv(PixelFormat format) { return format >= PixelFormat::nv12; }
int get_plane_count(PixelFormat format);
/// Bytes of one pixel in the first plane.
int get_pixel_bytes(PixelFormat format);
/// The format of an array with no specified one: grey for 1 channel, RGBA for 4, and otherwise RGB.
constexpr PixelFormat get_default_format(std::int64_t channel_count) {
  if (channel_count == 1) return PixelFormat::gray;
  return channel_count == 4 ? PixelFormat::rgba : PixelFormat::rgb;
}
/// A plane's number of rows, and of bytes in each without padding.
Size get_plane_size(PixelFormat format, Size size, int plane);

void check_size(Size size, std::string_view description);

/// Checks a frame, and keeps its dma-bufs mapped and synchronised for reading while it lives.
class FrameAccess {
 public:
  explicit FrameAccess(const Frame& frame);

  [[nodiscard]] const std::uint8_t* row(int plane, std::int64_t index) const {
    return starts_[plane] + (index * strides_[plane]);
  }
  [[nodiscard]] std::int64_t stride(int plane) const { return strides_[plane]; }

 private:
  std::array<const std::uint8_t*, 3> starts_{};
  std::array<std::int64_t, 3> strides_{};
  std::array<std::optional<DmaBuffer>, 3> mappings_;
};

/// Maps the region `crop` of a frame onto an input of the size `input`.
Placement compute_placement(Size frame, const std::optional<Rect>& crop, Size input, Fit fit, float crop_fraction = 1);

}  // namespace npuio::image

// PNG and JPEG files.
#pragma once

#include <filesystem>
#include <vector>

#include "formats/common/source.hpp"
#include "npuio/image.hpp"

namespace npuio::app {

/// RGBA, with no padding.
struct Image {
  Size size;
  std::vector<std::uint8_t> pixels;

  static Image of_size(std::int64_t height, std::int64_t width);
  [[nodiscard]] Frame frame() const { return {PixelFormat::rgba, size, {Plane{std::as_bytes(std::span(pixels))}}}; }
  std::uint8_t* at(std::int64_t x, std::int64_t y) { return &pixels[4 * ((y * size.width) + x)]; }
};

bool is_image_file(const Source& file);
/// Upright, as its EXIF orientation specifies. Values are as stored, with no colour management.
Image read_image(const Source& file);
/// A JPEG if `path` ends in .jpg or .jpeg, and otherwise a PNG.
std::string encode_image(const Image& image, const std::filesystem::path& path);

}  // namespace npuio::app

#include "image/frame.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/checked.hpp"
#include "tensor/enum_names.hpp"
#include "tensor/limits.hpp"

namespace npuio {
namespace {

/// length * numerator / denominator, with halves rounded up, and at least 1.
int scale_length(std::int64_t length, std::int64_t numerator, std::int64_t denominator) {
  return static_cast<int>(std::max<std::int64_t>(((2 * length * numerator) + denominator) / (2 * denominator), 1));
}

enum class Alignment : std::uint8_t { top_left, centre };

/// The largest rectangle with the aspect ratio of `shape` inside `bounds`.
Rect fit_inside(const Rect& bounds, const Rect& shape, Alignment alignment) {
  Rect fitted = bounds;
  if (std::int64_t{shape.width} * bounds.height > std::int64_t{shape.height} * bounds.width) {
    fitted.height = scale_length(shape.height, bounds.width, shape.width);
  } else {
    fitted.width = scale_length(shape.width, bounds.height, shape.height);
  }
  if (alignment == Alignment::centre) {
    fitted.x += (bounds.width - fitted.width) / 2;
    fitted.y += (bounds.height - fitted.height) / 2;
  }
  return fitted;
}

}  // namespace

std::string_view to_string(PixelFormat format) { return magic_enum::enum_name(format); }
std::string_view to_string(ColorMatrix matrix) { return magic_enum::enum_name(matrix); }
std::string_view to_string(ColorRange range) { return magic_enum::enum_name(range); }
std::string_view to_string(Interpolation interpolation) { return magic_enum::enum_name(interpolation); }

PixelFormat parse_pixel_format(std::string_view name) {
  return to_lowercase(name) == "grey" ? PixelFormat::gray : parse_enum<PixelFormat>(name, "pixel format");
}
ColorMatrix parse_color_matrix(std::string_view name) { return parse_enum<ColorMatrix>(name, "colour matrix"); }
ColorRange parse_color_range(std::string_view name) { return parse_enum<ColorRange>(name, "colour range"); }
Interpolation parse_interpolation(std::string_view name) { return parse_enum<Interpolation>(name, "interpolation"); }

Frame Frame::contiguous(PixelFormat format, Size size, const Plane& buffer) {
  image::check_size(size, "the frame");
  Frame frame{format, size, {buffer}};
  for (int index = 0; index < image::get_plane_count(format); ++index) {
    Plane& plane = frame.planes[index];
    const std::int64_t row_bytes = image::get_plane_size(format, size, index).width;
    if (index > 0) {
      const Plane& previous = frame.planes[index - 1];
      plane = buffer;
      plane.offset = checked_add(previous.offset,
                                 checked_mul(previous.stride, image::get_plane_size(format, size, index - 1).height));
      plane.stride = std::max(format == PixelFormat::i420 ? buffer.stride / 2 : buffer.stride, row_bytes);
    }
    if (plane.stride == 0) plane.stride = row_bytes;
  }
  return frame;
}

namespace image {

int get_plane_count(PixelFormat format) {
  if (format == PixelFormat::i420) return 3;
  return format == PixelFormat::nv12 || format == PixelFormat::nv21 ? 2 : 1;
}

int get_pixel_bytes(PixelFormat format) {
  switch (format) {
    case PixelFormat::rgb:
    case PixelFormat::bgr: return 3;
    case PixelFormat::rgba:
    case PixelFormat::bgra: return 4;
    case PixelFormat::yuyv: return 2;
    default: return 1;
  }
}

Size get_plane_size(PixelFormat format, Size size, int plane) {
  const int pairs = (size.width + 1) / 2;
  if (plane > 0) return {(size.height + 1) / 2, format == PixelFormat::i420 ? pairs : 2 * pairs};
  return {size.height, format == PixelFormat::yuyv ? 4 * pairs : size.width * get_pixel_bytes(format)};
}

void check_size(Size size, std::string_view description) {
  if (size.width < 1 || size.height < 1)
    fail("{} is {}x{} pixels; it must have at least one", description, size.width, size.height);
  limits::kImageSide.check(std::max(size.width, size.height));
  limits::kImagePixels.check(std::uint64_t{1} * size.width * size.height);
}

FrameAccess::FrameAccess(const Frame& frame) {
  check_size(frame.size, "the frame");
  for (int index = 0; index < get_plane_count(frame.format); ++index) {
    const Plane& plane = frame.planes[index];
    const Size size = get_plane_size(frame.format, frame.size, index);
    const auto memory =
        plane.memory.empty() && plane.dma_buf >= 0
            ? std::span<const std::byte>(mappings_[index].emplace(plane.dma_buf, DmaBuffer::Access::read).bytes())
            : plane.memory;
    strides_[index] = plane.stride == 0 ? size.width : plane.stride;
    const std::int64_t required_bytes =
        checked_add(checked_add(plane.offset, checked_mul(size.height - 1, strides_[index])), size.width);
    if (plane.offset < 0 || strides_[index] < size.width || required_bytes > std::ssize(memory)) {
      fail(
          "plane {} of a {}x{} {} frame has {} rows of {} bytes, which do not fit {} bytes at offset {} and stride {}; "
          "check the size, the format and the stride",
          index, frame.size.width, frame.size.height, to_string(frame.format), size.height, size.width, memory.size(),
          plane.offset, strides_[index]);
    }
    starts_[index] = reinterpret_cast<const std::uint8_t*>(memory.data()) + plane.offset;
  }
}

Placement compute_placement(Size frame, const std::optional<Rect>& crop, Size input, Fit fit, float crop_fraction) {
  Placement placement{
      frame, input, crop.value_or(Rect{0, 0, frame.width, frame.height}), {0, 0, input.width, input.height}};
  const Rect source = placement.source;
  if (source.x < 0 || source.y < 0 || source.width < 1 || source.height < 1 || source.width > frame.width - source.x ||
      source.height > frame.height - source.y) {
    fail("the crop (x {}, y {}, width {}, height {}) is not inside the {}x{} frame", source.x, source.y, source.width,
         source.height, frame.width, frame.height);
  }
  if (fit == Fit::center_crop) {
    placement.source = fit_inside(source, placement.target, Alignment::centre);
  } else if (fit != Fit::stretch) {
    placement.target =
        fit_inside(placement.target, source, fit == Fit::letterbox ? Alignment::centre : Alignment::top_left);
  }
  for (const auto& [start, length] : {std::pair(&Rect::x, &Rect::width), std::pair(&Rect::y, &Rect::height)}) {
    const int cropped_length =
        std::max(static_cast<int>(std::lround(placement.source.*length * double{crop_fraction})), 1);
    placement.source.*start += (placement.source.*length - cropped_length) / 2;
    placement.source.*length = cropped_length;
  }
  return placement;
}

}  // namespace image
}  // namespace npuio

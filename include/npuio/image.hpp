// Camera frame to input tensor.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio {

/// The names give the order of bytes in memory.
enum class PixelFormat : std::uint8_t { rgb, bgr, rgba, bgra, gray, nv12, nv21, i420, yuyv };
enum class ColorMatrix : std::uint8_t { bt601, bt709 };
enum class ColorRange : std::uint8_t { limited, full };
enum class Interpolation : std::uint8_t { bilinear, nearest };

struct Plane {
  /// Borrowed. It must reach the end of the last row's pixels; the padding after them may be missing.
  std::span<const std::byte> memory;
  int dma_buf = -1;         ///< a borrowed descriptor, mapped for reading if `memory` is empty
  std::int64_t offset = 0;  ///< bytes to the first pixel
  std::int64_t stride = 0;  ///< bytes between rows; 0 for no padding
};

/// A non-owning view of an image.
struct Frame {
  PixelFormat format = PixelFormat::rgb;
  Size size;
  std::array<Plane, 3> planes;  ///< NV12 and NV21 use two, I420 three, the others one
  ColorMatrix matrix = ColorMatrix::bt601;
  ColorRange range = ColorRange::limited;

  /// A frame whose planes follow each other in one buffer, as V4L2 lays them out. `stride` is the first plane's.
  static Frame contiguous(PixelFormat format, Size size, const Plane& buffer);
};

/// In pixels.
struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
  bool operator==(const Rect&) const = default;
};

/// In pixels. (0, 0) is the top left corner of the first pixel.
struct Point {
  double x = 0;
  double y = 0;
  bool operator==(const Point&) const = default;
};

/// A 3x3 matrix, indexed [row][column], that multiplies the column vector (x, y, 1).
using Transform = std::array<std::array<double, 3>, 3>;

/// The exact mapping between a frame and a model's input, rounding included: the frame's region `source` was resized
/// onto the input's region `target`.
struct Placement {
  Size frame;
  Size input;
  Rect source;
  Rect target;

  /// A position in the model's input, in the frame's pixels.
  [[nodiscard]] double frame_x(double input_x) const {
    return source.x + ((input_x - target.x) * source.width / target.width);
  }
  [[nodiscard]] double frame_y(double input_y) const {
    return source.y + ((input_y - target.y) * source.height / target.height);
  }

  /// The mapping from the input's pixels to the frame's.
  [[nodiscard]] Transform transform() const;
  /// Applies transform(). The result is not clipped to the frame.
  [[nodiscard]] Point to_frame(Point point) const;
  [[nodiscard]] std::vector<Point> to_frame(std::span<const Point> points) const;

  bool operator==(const Placement&) const = default;
};

/// An unset option is taken from the descriptor.
struct PreprocessOptions {
  std::optional<ChannelOrder> channels;  ///< of the tensor; RGB if the descriptor does not specify it either
  std::optional<Fit> fit;                ///< stretch if neither specifies it
  std::vector<int> pad;                  ///< letterbox padding value, for all channels or each; default 114
  std::vector<float> mean;               ///< in the tensor's order of channels
  std::vector<float> std;
  std::optional<float> crop_fraction;  ///< fraction of each side that a centre crop keeps
  std::optional<Size> size;            ///< for an input whose height and width are dynamic
  Interpolation interpolation = Interpolation::bilinear;
};

/// Converts colour, crops, resizes, normalizes, quantizes and lays out, a few rows at a time. It plans for each
/// frame size, and caches the latest plans. Any number of threads may call it at once.
class Preprocessor {
 public:
  explicit Preprocessor(const TensorDesc& input, const PreprocessOptions& options = {});

  /// For a batch of one. `tensor` is raw memory of desc()'s size.
  Placement operator()(const Frame& frame, std::span<std::byte> tensor, const std::optional<Rect>& crop = {}) const;

  /// One frame for each batch item; items beyond the last frame are filled with the pad value.
  /// `crops` is empty or has one entry per frame.
  std::vector<Placement> operator()(std::span<const Frame> frames, std::span<std::byte> tensor,
                                    std::span<const Rect> crops = {}) const;

  /// The input with its shape fixed and the normalization that is applied.
  [[nodiscard]] const TensorDesc& desc() const;
  /// The options with every default filled in.
  [[nodiscard]] const PreprocessOptions& options() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

std::string_view to_string(PixelFormat format);
std::string_view to_string(ColorMatrix matrix);
std::string_view to_string(ColorRange range);
std::string_view to_string(Interpolation interpolation);
PixelFormat parse_pixel_format(std::string_view name);
ColorMatrix parse_color_matrix(std::string_view name);
ColorRange parse_color_range(std::string_view name);
Interpolation parse_interpolation(std::string_view name);

}  // namespace npuio

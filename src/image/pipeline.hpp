// The plan for one geometry of frame: source rows are resized into a strip of 8-bit pixels that stays in the
// cache, and a conversion plan writes each strip to the tensor.
#pragma once

#include <optional>

#include "convert/plan.hpp"
#include "image/color.hpp"
#include "image/frame.hpp"
#include "image/resampler.hpp"
#include "image/settings.hpp"

namespace npuio::image {

enum class StripLayout : std::uint8_t { interleaved, planar };

/// Converts strips of pixels into the tensor's rows.
class StripWriter {
 public:
  StripWriter(const Settings& settings, StripLayout layout);

  /// The offset of a pixel's channel in a strip's row.
  [[nodiscard]] std::int64_t get_offset(std::int64_t x, int channel) const {
    return (x * pixel_stride) + (channel * channel_stride);
  }
  /// Writes `count` rows from `strip`, at most `rows`, to the tensor's rows from `destination` on.
  void write(const std::uint8_t* strip, std::int64_t count, std::byte* destination) const;
  /// Fills `count` of the tensor's rows with the pad value.
  void write_padding_rows(std::int64_t count, std::byte* destination) const;
  [[nodiscard]] const std::uint8_t* get_padding_row() const { return padding_strip_.data(); }

  std::int64_t pixel_stride;
  std::int64_t channel_stride;
  std::int64_t row_stride;
  std::int64_t rows;

 private:
  std::int64_t tensor_row_stride_;
  convert::Plan whole_strip_;
  convert::Plan one_row_;
  std::vector<std::uint8_t> padding_strip_;
};

/// The cache key of a Pipeline, for given Settings.
struct Geometry {
  PixelFormat format;
  Size source;     ///< of the crop
  bool has_odd_x;  ///< whether the crop starts in the middle of a chroma pair
  Rect target;
  std::int64_t stride;
  bool operator==(const Geometry&) const = default;
};

class Pipeline {
 public:
  /// `writer` must be planar exactly if uses_planar_strips(), and must outlive the pipeline.
  Pipeline(const Settings& settings, const Geometry& geometry, const StripWriter& writer);
  static bool uses_planar_strips(const Settings& settings, PixelFormat format) {
    return is_yuv(format) || settings.channels == 1;
  }

  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  /// `item` is the start of the buffer, plus the batch item's offset.
  void run(const Frame& frame, const FrameAccess& access, const Rect& source, std::byte* item) const;

 private:
  class SourceRows;
  void plan_direct(const Settings& settings);
  void plan_resampler(const Settings& settings);
  void finish_row(std::uint8_t* row) const;

  Geometry geometry_;
  const StripWriter* writer_;
  Size size_;
  int channels_;
  std::int64_t tensor_row_stride_;
  std::array<int, 4> source_channel_{};  ///< for each of the tensor's channels; -1 for an alpha that the frame lacks
  ColorKernel color_kernel_;
  std::int64_t source_row_bytes_ = 0;    ///< of each plane that the resampler reads
  std::optional<convert::Plan> direct_;  ///< for a frame that needs no resizing and no colour conversion
  std::optional<Resampler> resampler_;
  std::vector<Tap> row_taps_;
};

}  // namespace npuio::image

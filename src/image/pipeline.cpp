#include "image/pipeline.hpp"

#include <algorithm>
#include <cstring>

#include "tensor/checked.hpp"

namespace npuio::image {
namespace {

constexpr std::int64_t kStripBytes = 8192;
constexpr std::int64_t kCacheLineBytes = 64;
constexpr ConvertOptions kNormalize{.normalize = true};

const std::byte* as_bytes(const std::uint8_t* pixels) { return reinterpret_cast<const std::byte*>(pixels); }

/// Scratch memory that a thread keeps between calls, so that only its first call allocates.
std::uint8_t* get_thread_scratch(std::int64_t bytes) {
  thread_local std::vector<std::uint8_t> scratch;
  if (std::ssize(scratch) < bytes + kCacheLineBytes) scratch.resize(bytes + kCacheLineBytes);
  return scratch.data() + (-reinterpret_cast<std::uintptr_t>(scratch.data()) % kCacheLineBytes);
}

/// The size of a buffer for a row that the resampler may read or write past.
std::int64_t get_padded_row_bytes(std::int64_t bytes) {
  return round_up(bytes + Resampler::kWindowBytes, kCacheLineBytes);
}

}  // namespace

StripWriter::StripWriter(const Settings& settings, StripLayout layout)
    : pixel_stride(layout == StripLayout::planar ? 1 : settings.channels),
      channel_stride(layout == StripLayout::planar ? get_padded_row_bytes(settings.size.width) : 1),
      row_stride(layout == StripLayout::planar ? settings.channels * channel_stride
                                               : get_padded_row_bytes(settings.size.width * pixel_stride)),
      rows(std::clamp<std::int64_t>(kStripBytes / row_stride, 1, settings.size.height)),
      tensor_row_stride_(settings.row_stride),
      padding_strip_(rows * row_stride) {
  const auto plan_rows = [&](std::int64_t count) {
    const auto strip = TensorDesc::strided({count, settings.size.width, settings.channels}, DType::uint8,
                                           Shape{row_stride, pixel_stride, channel_stride}, "HWC");
    return convert::Plan(strip, settings.rows_of_tensor(count), kNormalize);
  };
  one_row_ = plan_rows(1);
  if (rows > 1) whole_strip_ = plan_rows(rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t x = 0; x < settings.size.width; ++x) {
      for (int channel = 0; channel < settings.channels; ++channel) {
        padding_strip_[(row * row_stride) + get_offset(x, channel)] =
            static_cast<std::uint8_t>(settings.options.pad[channel]);
      }
    }
  }
}

void StripWriter::write(const std::uint8_t* strip, std::int64_t count, std::byte* destination) const {
  if (count == rows && rows > 1) {
    whole_strip_.run(as_bytes(strip), destination);
    return;
  }
  for (std::int64_t row = 0; row < count; ++row)
    one_row_.run(as_bytes(strip + (row * row_stride)), destination + (row * tensor_row_stride_));
}

void StripWriter::write_padding_rows(std::int64_t count, std::byte* destination) const {
  for (std::int64_t row = 0; row < count; row += rows)
    write(get_padding_row(), std::min(rows, count - row), destination + (row * tensor_row_stride_));
}

/// The crop's rows as the resampler reads them. The last two converted rows are cached.
class Pipeline::SourceRows {
 public:
  SourceRows(const Pipeline& pipeline, const Frame& frame, const FrameAccess& access, const Rect& source,
             std::uint8_t* scratch)
      : pipeline_(pipeline),
        access_(access),
        format_(frame.format),
        top_(source.y),
        left_(source.x - (pipeline.geometry_.has_odd_x ? 1 : 0)),
        matrix_(make_yuv_matrix(frame.matrix, frame.range)),
        scratch_(scratch) {}

  static std::int64_t get_scratch_bytes(const Pipeline& pipeline) {
    return kCachedRowCount * kPlaneCount * get_padded_row_bytes(pipeline.source_row_bytes_);
  }
  [[nodiscard]] std::int64_t get_plane_stride() const { return get_padded_row_bytes(pipeline_.source_row_bytes_); }

  [[nodiscard]] const std::uint8_t* get_frame_row(std::int64_t row) const {
    return access_.row(0, top_ + row) + (left_ * get_pixel_bytes(format_));
  }

  const std::uint8_t* get_row(std::int64_t row) {
    const std::int64_t bytes = pipeline_.source_row_bytes_;
    if (pipeline_.color_kernel_ == nullptr && bytes >= Resampler::kWindowBytes) return get_frame_row(row);
    std::uint8_t* cached_row = scratch_ + (row % kCachedRowCount * kPlaneCount * get_plane_stride());
    if (std::exchange(cached_rows_[row % kCachedRowCount], row) == row) return cached_row;
    if (pipeline_.color_kernel_ == nullptr) {
      std::memcpy(cached_row, get_frame_row(row), bytes);
      return cached_row;
    }
    ColorRow color_row{{get_frame_row(row)}, bytes, matrix_, cached_row, get_plane_stride()};
    for (int plane = 1; plane < get_plane_count(format_); ++plane) {
      color_row.planes[plane] =
          access_.row(plane, (top_ + row) / 2) + (format_ == PixelFormat::i420 ? left_ / 2 : left_);
    }
    pipeline_.color_kernel_(color_row);
    return cached_row;
  }

 private:
  static constexpr int kCachedRowCount = 2;
  static constexpr int kPlaneCount = 3;

  const Pipeline& pipeline_;
  const FrameAccess& access_;
  PixelFormat format_;
  std::int64_t top_;
  std::int64_t left_;
  YuvMatrix matrix_;
  std::uint8_t* scratch_;
  std::array<std::int64_t, kCachedRowCount> cached_rows_{-1, -1};
};

Pipeline::Pipeline(const Settings& settings, const Geometry& geometry, const StripWriter& writer)
    : geometry_(geometry),
      writer_(&writer),
      size_(settings.size),
      channels_(settings.channels),
      tensor_row_stride_(settings.row_stride),
      color_kernel_(find_color_kernel(geometry.format, settings.channels == 1)) {
  const PixelFormat format = geometry.format;
  const bool frame_is_bgr = format == PixelFormat::bgr || format == PixelFormat::bgra;
  if (channels_ > 1 && format != PixelFormat::gray) {
    source_channel_ =
        frame_is_bgr == (settings.order == ChannelOrder::bgr) ? std::array{0, 1, 2, 3} : std::array{2, 1, 0, 3};
  }
  if (get_pixel_bytes(format) != 4) source_channel_[3] = -1;

  const bool fills_input = geometry.source == size_ && geometry.target == Rect{0, 0, size_.width, size_.height};
  // Four channels are evenly spaced only if they keep their order.
  if (fills_input && color_kernel_ == nullptr && (channels_ < 4 || source_channel_ == std::array{0, 1, 2, 3})) {
    plan_direct(settings);
  } else {
    plan_resampler(settings);
  }
}

void Pipeline::plan_direct(const Settings& settings) {
  const Shape strides = {geometry_.stride, get_pixel_bytes(geometry_.format), source_channel_[1] - source_channel_[0]};
  direct_.emplace(TensorDesc::strided({size_.height, size_.width, channels_}, DType::uint8, strides, "HWC"),
                  settings.rows_of_tensor(size_.height), kNormalize);
}

void Pipeline::plan_resampler(const Settings& settings) {
  const Interpolation interpolation = settings.options.interpolation;
  const bool planar = uses_planar_strips(settings, geometry_.format);
  const int pixel_step = planar ? 1 : get_pixel_bytes(geometry_.format);
  const int leading_pixels = geometry_.has_odd_x ? 1 : 0;
  source_row_bytes_ = std::int64_t{geometry_.source.width + leading_pixels} * pixel_step;
  std::vector<Tap> taps;
  for (int x = 0; x < geometry_.target.width; ++x) {
    const Tap tap = compute_tap(x, geometry_.source.width, geometry_.target.width, interpolation);
    for (int channel = 0; channel < (planar ? 1 : channels_); ++channel) {
      const int byte = planar ? leading_pixels : std::max(source_channel_[channel], 0);
      taps.push_back({(tap.first * pixel_step) + byte, (tap.second * pixel_step) + byte, tap.weight});
    }
  }
  resampler_.emplace(taps, source_row_bytes_);
  for (int y = 0; y < geometry_.target.height; ++y)
    row_taps_.push_back(compute_tap(y, geometry_.source.height, geometry_.target.height, interpolation));
}

/// Writes what the resampler does not: an opaque alpha, and the letterbox padding left and right of the image.
void Pipeline::finish_row(std::uint8_t* row) const {
  const StripWriter& writer = *writer_;
  const Rect& target = geometry_.target;
  if (channels_ == 4 && source_channel_[3] < 0) {
    for (int x = target.x; x < target.x + target.width; ++x) row[writer.get_offset(x, 3)] = 255;
  }
  if (target.width == size_.width) return;
  for (int plane = 0; plane < channels_ / writer.pixel_stride; ++plane) {
    for (const auto& [first, end] : {std::pair(0, target.x), std::pair(target.x + target.width, size_.width)}) {
      const std::int64_t byte_offset = writer.get_offset(first, plane);
      std::memcpy(row + byte_offset, writer.get_padding_row() + byte_offset, (end - first) * writer.pixel_stride);
    }
  }
}

void Pipeline::run(const Frame& frame, const FrameAccess& access, const Rect& source, std::byte* item) const {
  if (direct_)
    direct_->run(as_bytes(access.row(0, source.y) + (std::int64_t{source.x} * get_pixel_bytes(frame.format))), item);
  if (!resampler_) return;
  const StripWriter& writer = *writer_;
  const Rect& target = geometry_.target;
  const std::int64_t strip_bytes = writer.rows * writer.row_stride;
  std::uint8_t* strip = get_thread_scratch(strip_bytes + SourceRows::get_scratch_bytes(*this));
  SourceRows rows(*this, frame, access, source, strip + strip_bytes);
  const int planes = writer.pixel_stride == 1 ? std::min(channels_, 3) : 1;

  writer.write_padding_rows(target.y, item);
  for (std::int64_t first = 0; first < target.height; first += writer.rows) {
    const std::int64_t count = std::min(writer.rows, target.height - first);
    for (std::int64_t y = first; y < first + count; ++y) {
      const Tap& tap = row_taps_[y];
      const Tap& next = row_taps_[std::min<std::int64_t>(y + 1, target.height - 1)];
      const std::uint8_t* upper = rows.get_row(tap.first);
      const std::uint8_t* lower = rows.get_row(tap.second);
      std::uint8_t* row = strip + ((y - first) * writer.row_stride);
      for (int plane = 0; plane < planes; ++plane) {
        const std::int64_t byte_offset = planes == 1 ? 0 : source_channel_[plane] * rows.get_plane_stride();
        (*resampler_)(upper + byte_offset, lower + byte_offset, tap.weight, row + writer.get_offset(target.x, plane),
                      {rows.get_frame_row(next.first), rows.get_frame_row(next.second)});
      }
      finish_row(row);
    }
    writer.write(strip, count, item + ((target.y + first) * tensor_row_stride_));
  }
  const std::int64_t bottom = target.y + target.height;
  writer.write_padding_rows(size_.height - bottom, item + (bottom * tensor_row_stride_));
}

}  // namespace npuio::image

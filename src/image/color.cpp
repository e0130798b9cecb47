#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/color.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include "convert/simd-inl.hpp"
#include "image/color.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuio::HWY_NAMESPACE {
namespace {

using image::ColorRow;
using ByteTag = hn::ScalableTag<std::uint8_t>;
using Int16Tag = hn::ScalableTag<std::int16_t>;
using Uint16Tag = hn::ScalableTag<std::uint16_t>;
using ByteVec = hn::Vec<ByteTag>;
using Int16Vec = hn::Vec<Int16Tag>;
constexpr std::int64_t kPixels = kLanes<ByteTag>;

/// The bytes at even and at odd positions, each in a 16-bit lane, shifted left by 7.
struct EvenOdd {
  Int16Vec even, odd;
};

HWY_INLINE EvenOdd split_even_odd(ByteVec bytes) {
  const auto pairs = hn::BitCast(Uint16Tag{}, bytes);
  return {hn::BitCast(Int16Tag{}, hn::ShiftRight<1>(hn::ShiftLeft<8>(pairs))),
          hn::BitCast(Int16Tag{}, hn::ShiftRight<1>(pairs & hn::Set(Uint16Tag{}, 0xFF00)))};
}

HWY_INLINE Int16Vec multiply_q15(Int16Vec value, std::int16_t factor) {
  return hn::MulFixedPoint15(value, hn::Set(Int16Tag{}, factor));
}

/// Saturates, and puts even and odd pixels back in order. Half a level must have been added for rounding.
HWY_INLINE ByteVec join_even_odd(Int16Vec even, Int16Vec odd) {
#if HWY_ARCH_X86
  // Each 16 bytes of the packed vector hold eight even pixels, then the eight odd ones between them.
  const auto packed = hn::ReorderDemote2To(ByteTag{}, hn::ShiftRight<image::kFractionBits>(even),
                                           hn::ShiftRight<image::kFractionBits>(odd));
  return hn::TableLookupBytes(packed,
                              hn::Dup128VecFromValues(ByteTag{}, 0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15));
#else
  const auto narrow = [](Int16Vec value) NPUIO_INLINED {
    return hn::ResizeBitCast(ByteTag{}, hn::DemoteTo(hn::Half<ByteTag>{}, hn::ShiftRight<image::kFractionBits>(value)));
  };
  return hn::InterleaveWholeLower(ByteTag{}, narrow(even), narrow(odd));
#endif
}

constexpr std::int16_t kHalfLevel = 1 << (image::kFractionBits - 1);

/// One vector of pixels: their luma, and their chroma as pairs of U and V (V and U for NV21).
template <PixelFormat kFormat>
HWY_INLINE void load_yuv(const ColorRow& row, std::int64_t pixel, ByteVec& luma, ByteVec& chroma) {
  if constexpr (kFormat == PixelFormat::yuyv) {
    hn::LoadInterleaved2(ByteTag{}, row.planes[0] + (2 * pixel), luma, chroma);
    return;
  }
  luma = load(ByteTag{}, row.planes[0] + pixel);
  if constexpr (kFormat == PixelFormat::i420) {
    const auto load_widened = [&](int plane) NPUIO_INLINED {
      return hn::PromoteTo(Uint16Tag{}, load(hn::Half<ByteTag>{}, row.planes[plane] + (pixel / 2)));
    };
    chroma = hn::BitCast(ByteTag{}, load_widened(1) | hn::ShiftLeft<8>(load_widened(2)));
  } else {
    chroma = load(ByteTag{}, row.planes[1] + pixel);
  }
}

template <PixelFormat kFormat>
std::array<int, 3> read_yuv(const ColorRow& row, std::int64_t pixel) {
  const auto& planes = row.planes;
  const std::int64_t pair = pixel / 2;
  if (kFormat == PixelFormat::yuyv) return {planes[0][2 * pixel], planes[0][(4 * pair) + 1], planes[0][(4 * pair) + 3]};
  if (kFormat == PixelFormat::i420) return {planes[0][pixel], planes[1][pair], planes[2][pair]};
  const int v_first = kFormat == PixelFormat::nv21 ? 1 : 0;
  return {planes[0][pixel], planes[1][(2 * pair) + v_first], planes[1][(2 * pair) + 1 - v_first]};
}

template <PixelFormat kFormat, bool kGray>
void convert_yuv(const ColorRow& row_reference) {
  const ColorRow row = row_reference;  // a copy, which stores cannot alias
  const std::int64_t vectorized = row.pixels < kPixels ? 0 : row.pixels / 2 * 2;
  const auto body = [&](std::int64_t pixel) NPUIO_INLINED {
    ByteVec luma_bytes;
    ByteVec chroma_bytes;
    load_yuv<kFormat>(row, pixel, luma_bytes, chroma_bytes);
    const EvenOdd above_black =
        split_even_odd(hn::SaturatedSub(luma_bytes, hn::Set(ByteTag{}, static_cast<std::uint8_t>(row.matrix.black))));
    const Int16Vec even = multiply_q15(above_black.even, row.matrix.luma) + hn::Set(Int16Tag{}, kHalfLevel);
    const Int16Vec odd = multiply_q15(above_black.odd, row.matrix.luma) + hn::Set(Int16Tag{}, kHalfLevel);
    if constexpr (kGray) return store(join_even_odd(even, odd), row.result + pixel);

    const Int16Vec signed_chroma = hn::BitCast(Int16Tag{}, chroma_bytes ^ hn::Set(ByteTag{}, image::kChromaZero));
    const Int16Vec first = hn::ShiftLeft<8>(signed_chroma);
    const Int16Vec second = signed_chroma & hn::Set(Int16Tag{}, -256);
    const Int16Vec u = kFormat == PixelFormat::nv21 ? second : first;
    const Int16Vec v = kFormat == PixelFormat::nv21 ? first : second;
    const auto write = [&](int channel, Int16Vec chroma) NPUIO_INLINED {
      store(join_even_odd(hn::SaturatedAdd(even, chroma), hn::SaturatedAdd(odd, chroma)),
            row.result + (channel * row.result_stride) + pixel);
    };
    write(0, multiply_q15(v, row.matrix.red_v));
    write(1, multiply_q15(u, row.matrix.green_u) + multiply_q15(v, row.matrix.green_v));
    write(2, multiply_q15(u, row.matrix.blue_u));
  };
  if (vectorized > 0) for_each_step<kPixels>(vectorized, body);
  for (std::int64_t pixel = vectorized; pixel < row.pixels; ++pixel) {
    const auto [y, u, v] = read_yuv<kFormat>(row, pixel);
    const auto rgb = image::yuv_to_rgb(y, kGray ? image::kChromaZero : u, kGray ? image::kChromaZero : v, row.matrix);
    for (int channel = 0; channel < (kGray ? 1 : 3); ++channel)
      row.result[(channel * row.result_stride) + pixel] = rgb[channel];
  }
}

template <int kBytes, int kRedIndex>
void convert_to_gray(const ColorRow& row_reference) {
  const ColorRow row = row_reference;
  if (row.pixels < kPixels) {
    for (std::int64_t pixel = 0; pixel < row.pixels; ++pixel) {
      const std::uint8_t* bytes = row.planes[0] + (kBytes * pixel);
      row.result[pixel] = image::rgb_to_gray(bytes[kRedIndex], bytes[1], bytes[2 - kRedIndex]);
    }
    return;
  }
  for_each_step<kPixels>(row.pixels, [&](std::int64_t pixel) NPUIO_INLINED {
    std::array<ByteVec, 4> channels;
    if constexpr (kBytes == 3) {
      hn::LoadInterleaved3(ByteTag{}, row.planes[0] + (kBytes * pixel), channels[0], channels[1], channels[2]);
    } else {
      hn::LoadInterleaved4(ByteTag{}, row.planes[0] + (kBytes * pixel), channels[0], channels[1], channels[2],
                           channels[3]);
    }
    const EvenOdd red = split_even_odd(channels[kRedIndex]);
    const EvenOdd green = split_even_odd(channels[1]);
    const EvenOdd blue = split_even_odd(channels[2 - kRedIndex]);
    const auto sum = [&](Int16Vec EvenOdd::* half) NPUIO_INLINED {
      return multiply_q15(red.*half, image::kGrayWeights[0]) + multiply_q15(green.*half, image::kGrayWeights[1]) +
             multiply_q15(blue.*half, image::kGrayWeights[2]) + hn::Set(Int16Tag{}, kHalfLevel);
    };
    store(join_even_odd(sum(&EvenOdd::even), sum(&EvenOdd::odd)), row.result + pixel);
  });
}

template <PixelFormat kFormat>
image::ColorKernel select_yuv_kernel(bool to_gray) {
  return to_gray ? convert_yuv<kFormat, true> : convert_yuv<kFormat, false>;
}

}  // namespace

image::ColorKernel select_color_kernel(PixelFormat format, bool to_gray) {
  switch (format) {
    case PixelFormat::nv12: return select_yuv_kernel<PixelFormat::nv12>(to_gray);
    case PixelFormat::nv21: return select_yuv_kernel<PixelFormat::nv21>(to_gray);
    case PixelFormat::i420: return select_yuv_kernel<PixelFormat::i420>(to_gray);
    case PixelFormat::yuyv: return select_yuv_kernel<PixelFormat::yuyv>(to_gray);
    case PixelFormat::rgb: return to_gray ? convert_to_gray<3, 0> : nullptr;
    case PixelFormat::bgr: return to_gray ? convert_to_gray<3, 2> : nullptr;
    case PixelFormat::rgba: return to_gray ? convert_to_gray<4, 0> : nullptr;
    case PixelFormat::bgra: return to_gray ? convert_to_gray<4, 2> : nullptr;
    default: return nullptr;
  }
}

}  // namespace npuio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuio {
HWY_EXPORT(select_color_kernel);

image::ColorKernel image::find_color_kernel(PixelFormat format, bool to_gray) {
  return HWY_DYNAMIC_DISPATCH(select_color_kernel)(format, to_gray);
}
}  // namespace npuio
#endif

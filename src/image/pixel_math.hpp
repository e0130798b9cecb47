// The fixed-point arithmetic of resizing and colour conversion. The SIMD kernels must equal it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "npuio/image.hpp"

namespace npuio::image {

/// Intermediate values have this many bits below the point.
constexpr int kFractionBits = 6;
/// Weights and factors are fractions of 2^15.
constexpr int kWeightBits = 15;

constexpr int multiply_rounded(int value, int weight) {
  return ((value * weight) + (1 << (kWeightBits - 1))) >> kWeightBits;
}
constexpr int blend(int first, int second, int weight) { return first + multiply_rounded(second - first, weight); }

constexpr std::uint8_t to_pixel(int value) {
  return static_cast<std::uint8_t>(std::clamp((value + (1 << (kFractionBits - 1))) >> kFractionBits, 0, 255));
}

/// The two neighbours that one output position lies between, and the second one's weight.
struct Tap {
  std::int32_t first = 0;
  std::int32_t second = 0;
  std::int16_t weight = 0;
};

/// Pixel centres are aligned and edges repeat, as in OpenCV's INTER_LINEAR. `nearest` is its INTER_NEAREST_EXACT.
constexpr Tap compute_tap(std::int64_t index, std::int64_t from, std::int64_t to, Interpolation interpolation) {
  const std::int64_t centre = ((2 * index) + 1) * from;  // in units of 1 / (2 * to)
  const std::int64_t nearest_position = (centre / (2 * to)) << kWeightBits;
  const std::int64_t exact_position = (((centre - to) * (1 << kWeightBits)) + to) / (2 * to);
  const std::int64_t position = interpolation == Interpolation::nearest
                                    ? nearest_position
                                    : std::clamp<std::int64_t>(exact_position, 0, (from - 1) << kWeightBits);
  const auto first = static_cast<std::int32_t>(position >> kWeightBits);
  const auto weight = static_cast<std::int16_t>(position & ((1 << kWeightBits) - 1));
  return {first, weight == 0 ? first : first + 1, weight};
}

constexpr std::uint8_t interpolate(const std::uint8_t* upper, const std::uint8_t* lower, const Tap& horizontal_tap,
                                   int vertical_weight) {
  const auto interpolate_row = [&](const std::uint8_t* row) {
    return blend(row[horizontal_tap.first] << kFractionBits, row[horizontal_tap.second] << kFractionBits,
                 horizontal_tap.weight);
  };
  return to_pixel(blend(interpolate_row(upper), interpolate_row(lower), vertical_weight));
}

/// The stored value of a chroma of zero.
constexpr int kChromaZero = 128;

/// Factors for values that are shifted left by 7 (luma) or 8 (chroma), so that results have kFractionBits.
struct YuvMatrix {
  std::int16_t black, luma, red_v, green_u, green_v, blue_u;
};

constexpr YuvMatrix make_yuv_matrix(ColorMatrix matrix, ColorRange range) {
  // Kr and Kb of ITU-R BT.601 and BT.709. The limited range is 16 to 235 for luma, and 16 to 240 for chroma.
  const double red = matrix == ColorMatrix::bt601 ? 0.299 : 0.2126;
  const double blue = matrix == ColorMatrix::bt601 ? 0.114 : 0.0722;
  const double green = 1 - red - blue;
  const bool limited = range == ColorRange::limited;
  const double chroma = (limited ? 255.0 / 224 : 1) * 2 * (1 << (kWeightBits + kFractionBits - 8));
  const auto round_to_int16 = [](double value) { return static_cast<std::int16_t>(value + (value < 0 ? -0.5 : 0.5)); };
  return {static_cast<std::int16_t>(limited ? 16 : 0),
          round_to_int16((limited ? 255.0 / 219 : 1) * (1 << (kWeightBits + kFractionBits - 7))),
          round_to_int16(chroma * (1 - red)),
          round_to_int16(-chroma * (1 - blue) * blue / green),
          round_to_int16(-chroma * (1 - red) * red / green),
          round_to_int16(chroma * (1 - blue))};
}

/// Luma below black counts as black, as in OpenCV.
constexpr std::array<std::uint8_t, 3> yuv_to_rgb(int y, int u, int v, const YuvMatrix& matrix) {
  const int luma = multiply_rounded(std::max(y - matrix.black, 0) * 128, matrix.luma);
  const int blue_difference = (u - kChromaZero) * 256;
  const int red_difference = (v - kChromaZero) * 256;
  return {to_pixel(luma + multiply_rounded(red_difference, matrix.red_v)),
          to_pixel(luma + multiply_rounded(blue_difference, matrix.green_u) +
                   multiply_rounded(red_difference, matrix.green_v)),
          to_pixel(luma + multiply_rounded(blue_difference, matrix.blue_u))};
}

/// BT.601's weights for red, green and blue, for values shifted left by 7.
constexpr std::array<std::int16_t, 3> kGrayWeights = {4899, 9617, 1868};

constexpr std::uint8_t rgb_to_gray(int red, int green, int blue) {
  return to_pixel(multiply_rounded(red * 128, kGrayWeights[0]) + multiply_rounded(green * 128, kGrayWeights[1]) +
                  multiply_rounded(blue * 128, kGrayWeights[2]));
}

}  // namespace npuio::image

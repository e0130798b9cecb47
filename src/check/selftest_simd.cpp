#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "check/selftest.hpp"
#include "convert/arithmetic.hpp"
#include "image/reference.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"

namespace npuio::verification {
namespace {

using ByteVector = std::vector<std::byte>;

/// Counts comparisons, and keeps the first that differs.
class KernelTally {
 public:
  void compare(const ByteVector& expected, const ByteVector& actual, const std::string& subject) {
    ++count_;
    const auto mismatch = std::ranges::mismatch(expected, actual).in1;
    if (mismatch != expected.end() && failure_.empty())
      failure_ = fmt::format("{} differs at byte {}", subject, mismatch - expected.begin());
  }

  [[nodiscard]] SelftestCheck to_check(std::string_view kernels) const {
    const std::string name = fmt::format("{} {} against the scalar reference", instruction_set(), kernels);
    if (count_ == 0) return {name, CheckStatus::skipped, "no tensor of the model needs it"};
    if (!failure_.empty()) return {name, CheckStatus::failed, failure_};
    return {name, CheckStatus::passed, fmt::format("{} results are equal", count_)};
  }

 private:
  int count_ = 0;
  std::string failure_;
};

/// Returns the reference's result.
ByteVector compare_conversion(const TensorDesc& source, const TensorDesc& destination, const ByteVector& data,
                              KernelTally& tally, const std::string& subject) {
  ByteVector expected(destination.layout().bytes);
  ByteVector actual(expected.size());
  convert::convert_reference(source, destination, {}, data, expected);
  Converter(source, destination)(data, actual);
  tally.compare(expected, actual, subject);
  return expected;
}

void compare_conversions(const TensorDesc& desc, std::mt19937& random, KernelTally& tally) {
  // Quarter steps include rounding ties, and the ends saturate 8-bit types.
  const float step = desc.quantization ? desc.quantization->scale[0] : 1;
  std::vector<float> values(checked_product(desc.fixed_shape()));
  for (float& value : values) value = (static_cast<float>(random() % 2400) - 1200) * step / 4;
  const std::span bytes = std::as_bytes(std::span(values));

  const TensorDesc real = TensorDesc::dense(desc.fixed_shape(), DType::float32, desc.axes);
  const ByteVector stored =
      compare_conversion(real, desc, {bytes.begin(), bytes.end()}, tally, "writing " + describe(desc));
  compare_conversion(desc, real, stored, tally, "reading " + describe(desc));
}

void compare_preprocessing(const TensorDesc& input, std::mt19937& random, KernelTally& tally) {
  constexpr Size kFrameSize{270, 482};
  ByteVector pixels(std::size_t{4} * kFrameSize.height * kFrameSize.width);
  for (std::byte& value : pixels) value = static_cast<std::byte>(random());
  // The kernels are the same for any normalization, so an unknown one need not stop the check.
  const Preprocessor preprocessor(input, {.std = input.normalization ? std::vector<float>{} : std::vector{255.0F}});
  for (const PixelFormat format : {PixelFormat::bgr, PixelFormat::nv12, PixelFormat::yuyv}) {
    const Frame frame = Frame::contiguous(format, kFrameSize, {pixels});
    const TensorDesc& desc = preprocessor.desc();
    const std::vector<Frame> frames(desc.axes.starts_with('N') ? desc.fixed_shape()[0] : 1, frame);
    ByteVector expected(desc.layout().bytes);
    ByteVector actual(expected.size());
    image::preprocess_reference(preprocessor, frames, preprocessor(frames, actual), expected);
    tally.compare(expected, actual, fmt::format("{} to {}", to_string(format), describe(input)));
  }
}

}  // namespace

std::vector<SelftestCheck> check_kernels(const Interface& tensors) {
  std::mt19937 random(1);
  KernelTally conversions;
  KernelTally preprocessing;
  for (const auto side : {&Interface::inputs, &Interface::outputs}) {
    for (const TensorDesc& desc : tensors.*side) {
      if (desc.memory && is_convertible(desc.dtype)) compare_conversions(desc, random, conversions);
      if (desc.image && image_size(desc)) compare_preprocessing(desc, random, preprocessing);
    }
  }
  return {conversions.to_check("conversion"), preprocessing.to_check("pre-processing")};
}

}  // namespace npuio::verification

#include "tensor/input_conversion.hpp"

#include <gtest/gtest.h>

#include <array>

#include "npuio/error.hpp"

namespace npuio {
namespace {

enum class Outcome : std::uint8_t { none, identity, normalizes, error };

TensorDesc make_input(std::optional<AppliedBy> applied_by) {
  TensorDesc input = TensorDesc::dense({1, 3, 2, 2}, DType::float32, "NCHW");
  input.image.emplace();
  if (applied_by) input.normalization = Normalization{{100}, {50}, *applied_by, Origin::file};
  return input;
}

Outcome get_outcome(const TensorDesc& input, InputValues values, const NormalizationOverride& user = {}) {
  try {
    const InputConversion conversion = resolve_input_conversion(input, values, user);
    if (!conversion.normalization) return Outcome::none;
    return conversion.normalization->is_identity() ? Outcome::identity : Outcome::normalizes;
  } catch (const Error&) {
    return Outcome::error;
  }
}

TEST(InputConversion, FollowsItsTruthTable) {
  using enum Outcome;
  struct Row {
    std::optional<AppliedBy> applied_by;
    Outcome pixels, vendor_default, real, stored, pixels_with_override;
  };
  for (const Row& row : {
           Row{std::nullopt, error, none, none, none, normalizes},
           Row{AppliedBy::caller, normalizes, none, none, none, normalizes},
           Row{AppliedBy::runtime, normalizes, normalizes, none, none, normalizes},
           Row{AppliedBy::graph, identity, none, none, none, error},
       }) {
    SCOPED_TRACE(row.applied_by ? to_string(*row.applied_by) : "unknown");
    const TensorDesc input = make_input(row.applied_by);
    EXPECT_EQ(get_outcome(input, InputValues::pixels), row.pixels);
    EXPECT_EQ(get_outcome(input, InputValues::vendor_default), row.vendor_default);
    EXPECT_EQ(get_outcome(input, InputValues::real), row.real);
    EXPECT_EQ(get_outcome(input, InputValues::stored), row.stored);
    EXPECT_EQ(get_outcome(input, InputValues::pixels, {{1}, {2}}), row.pixels_with_override);
  }
}

TEST(InputConversion, AnOverrideReplacesOnlyWhatItGives) {
  const auto conversion = resolve_input_conversion(make_input(AppliedBy::runtime), InputValues::pixels, {.std = {2}});
  EXPECT_EQ(conversion.normalization->mean, std::vector{100.0F});
  EXPECT_EQ(conversion.normalization->std, std::vector{2.0F});
  EXPECT_TRUE(conversion.expects_pixels);
}

TEST(InputConversion, ACallersOwnDescriptorTakesPlainPixels) {
  TensorDesc input = make_input(std::nullopt);
  input.image.reset();
  EXPECT_EQ(get_outcome(input, InputValues::pixels), Outcome::identity);
}

TEST(InputConversion, ChannelsAreReversedOnlyWhereTheRuntimeWould) {
  TensorDesc input = make_input(AppliedBy::runtime);
  input.image->runtime_swaps_channels = true;
  EXPECT_TRUE(resolve_input_conversion(input, InputValues::vendor_default).reverses_channels);
  EXPECT_FALSE(resolve_input_conversion(input, InputValues::real).reverses_channels);
}

TEST(InputConversion, PixelsPassThroughAQuantizationThatCancelsTheNormalization) {
  TensorDesc input = make_input(AppliedBy::caller);
  input.dtype = DType::uint8;
  input.quantization = Quantization::per_tensor(1.0F / 128, 128);
  input.normalization->mean = input.normalization->std = {127.5F};
  const auto conversion = resolve_input_conversion(input, InputValues::pixels);
  EXPECT_EQ(conversion.normalization->mean, std::vector{128.0F});
  EXPECT_EQ(conversion.normalization->std, std::vector{128.0F});
}

}  // namespace
}  // namespace npuio

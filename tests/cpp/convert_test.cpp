#include "npuio/convert.hpp"

#include <cmath>
#include <limits>

#include "convert/arithmetic.hpp"
#include "random_tensors.hpp"

namespace npuio::test {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

TensorDesc make_flat_desc(std::int64_t count, DType dtype, std::optional<Quantization> quantization = {}) {
  TensorDesc desc = TensorDesc::dense({count}, dtype);
  desc.quantization = std::move(quantization);
  return desc;
}

template <class To, class From>
std::vector<To> cast_all(DType from, DType to, const std::vector<From>& values) {
  return convert_values<To>(make_flat_desc(std::ssize(values), from), make_flat_desc(std::ssize(values), to), values);
}

/// Compares every instruction set with the reference, in buffers that touch guard pages.
void expect_equals_reference(Random& random, const TensorDesc& source, const TensorDesc& destination,
                             const ConvertOptions& options) {
  SCOPED_TRACE(format_details(source) + " to " + format_details(destination) +
               (options.normalize ? " normalized" : "") + (options.keep_gaps ? " keeping gaps" : ""));
  const GuardedBuffer input(source.layout().bytes, !random.draw_one_in(3));
  const GuardedBuffer output(destination.layout().bytes, !random.draw_one_in(3));
  fill_random(random, source, input.bytes);
  std::vector<std::byte> before(output.bytes.size());
  random.fill(before);
  std::vector<std::byte> expected = before;
  convert::convert_reference(source, destination, options, input.bytes, expected);
  for_each_instruction_set([&] {
    std::ranges::copy(before, output.bytes.begin());
    Converter(source, destination, options)(input.bytes, output.bytes);
    EXPECT_TRUE(are_bytes_equal(output.bytes, expected));
  });
}

Shape make_random_shape(Random& random, std::int64_t max_element_count) {
  Shape shape(random.draw_choice({0, 1, 2, 2, 3, 3, 3, 4, 4, 5}));
  for (auto& extent : shape) {
    const auto drawn_extent =
        random.draw_choice<std::int64_t>({random.draw_integer(1, 5), random.draw_integer(1, 20),
                                          random.draw_integer(1, 90), random.draw_integer(60, 700), 8, 16});
    extent = std::clamp<std::int64_t>(drawn_extent, 1, max_element_count);
    max_element_count /= extent;
  }
  random.shuffle(shape);
  return shape;
}

TEST(ConvertProperty, RandomDescriptorsEqualTheReference) {
  for (unsigned seed = 0; seed < scale_case_count(2500) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape shape = make_random_shape(random, random.draw_one_in(10) ? 100000 : 4000);
    TensorDesc source = make_random_desc(random, shape);
    TensorDesc destination = make_random_desc(random, shape);
    if (random.draw_one_in(5)) {
      source.dtype = destination.dtype;
      source.quantization = destination.quantization;
      source.memory = make_random_layout(random, shape, size_of(source.dtype));
    }
    if (!shape.empty() && random.draw_one_in(25)) source.memory->dims[0].stride = 0;  // a broadcast view
    const ConvertOptions options{.normalize = random.draw_one_in(5), .keep_gaps = random.draw_one_in(4)};
    Normalization& normalization = destination.normalization.emplace();
    for (std::int64_t index = shape.empty() || random.draw_one_in(2) ? 1 : shape[0]; index > 0; --index) {
      normalization.mean.push_back(random.draw_choice({0.0F, 127.5F, random.draw_real(90, 130)}));
      normalization.std.push_back(random.draw_choice({1.0F, 255.0F, random.draw_real(50, 70)}));
    }
    expect_equals_reference(random, source, destination, options);
  }
}

TEST(ConvertProperty, DeviceLayoutsEqualTheReference) {
  for (unsigned seed = 0; seed < scale_case_count(900) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape shape = {random.draw_choice({1, 1, 2}),
                         random.draw_choice<std::int64_t>({3, random.draw_integer(1, 17), random.draw_integer(1, 90)}),
                         random.draw_integer(1, 30), random.draw_integer(1, 70)};
    const auto make_device_desc = [&] {
      const DType dtype =
          random.draw_choice({DType::int8, DType::int8, DType::int16, DType::float16, DType::float32, DType::int64});
      auto desc =
          TensorDesc::dense(shape, dtype, "NCHW", random.draw_choice({"NCHW", "NHWC", "NCHW4c", "NCHW8c", "NCHW16c"}));
      if (is_integer(dtype) && !random.draw_one_in(3))
        desc.quantization = make_random_quantization(random, shape, dtype);
      return desc;
    };
    const TensorDesc source = make_device_desc();
    expect_equals_reference(random, source, make_device_desc(), {});
  }
}

TEST(ConvertProperty, EveryPairOfTypesEqualsTheReference) {
  Random random(1);
  for (int from = 0; is_convertible(static_cast<DType>(from)); ++from) {
    for (int to = 0; is_convertible(static_cast<DType>(to)); ++to) {
      for (int repeat = 0; repeat < 4; ++repeat)
        expect_equals_reference(random, make_flat_desc(333, static_cast<DType>(from)),
                                make_flat_desc(333, static_cast<DType>(to)), {});
    }
  }
}

template <class Stored>
void expect_near_ties_equal_division(DType dtype) {
  constexpr float kLowest = std::numeric_limits<Stored>::min();
  constexpr float kHighest = std::numeric_limits<Stored>::max();
  Random random(2);
  for (unsigned round = 0; round < scale_case_count(100); ++round) {
    const float scale = std::ldexp(random.draw_real(1, 2), static_cast<int>(random.draw_integer(-70, 70)));
    // Close ties are all computed exactly. Those far apart each take the estimating path first.
    const int spacing = random.draw_choice({1, 1200});
    std::vector<float> values(40000);
    for (std::size_t index = 0; index < values.size(); index += spacing) {
      const float tie = (std::floor(random.draw_real(kLowest - 5, kHighest)) + 0.5F) * scale;
      values[index] = std::bit_cast<float>(std::bit_cast<std::int32_t>(tie) +
                                           static_cast<std::int32_t>(random.draw_integer(-6, 6)));
    }
    std::vector<Stored> expected(values.size());
    std::ranges::transform(values, expected.begin(), [&](float value) {
      return static_cast<Stored>(std::clamp(std::nearbyint(value / scale) + 3, kLowest, kHighest));
    });
    for_each_instruction_set([&] {
      ASSERT_TRUE(convert_values<Stored>(make_flat_desc(40000, DType::float32),
                                         make_flat_desc(40000, dtype, Quantization::per_tensor(scale, 3)),
                                         values) == expected)
          << scale;
    });
  }
}

TEST(ConvertProperty, QuantizingNearTiesEqualsDivision) {
  expect_near_ties_equal_division<std::int8_t>(DType::int8);
  expect_near_ties_equal_division<std::int16_t>(DType::int16);
}

TEST(Convert, QuantizesAsOnnxDoes) {
  const std::vector<float> values = {0.25F, 0.75F, -0.25F, 1e9F, -1e9F, kNan, kInfinity, -kInfinity};
  EXPECT_EQ(convert_values<std::int8_t>(make_flat_desc(8, DType::float32),
                                        make_flat_desc(8, DType::int8, Quantization::per_tensor(0.5F, 5)), values),
            (std::vector<std::int8_t>{5, 7, 5, 127, -128, 5, 127, -128}));
}

TEST(Convert, RoundsAsVitisDoes) {
  const auto quantize_with = [](Rounding rounding) {
    return convert_values<std::int8_t>(make_flat_desc(5, DType::float32),
                                       make_flat_desc(5, DType::int8, Quantization::per_tensor(1, 0, rounding)),
                                       std::vector{2.5F, -2.5F, -1.5F, 0.49999997F, 2.9F});
  };
  EXPECT_EQ(quantize_with(Rounding::half_up), (std::vector<std::int8_t>{3, -2, -1, 0, 3}));
  EXPECT_EQ(quantize_with(Rounding::half_away), (std::vector<std::int8_t>{3, -3, -2, 0, 3}));
  EXPECT_EQ(quantize_with(Rounding::half_even), (std::vector<std::int8_t>{2, -2, -2, 0, 3}));
  EXPECT_EQ(quantize_with(Rounding::toward_zero), (std::vector<std::int8_t>{2, -2, -1, 0, 2}));
}

TEST(Convert, Float16RoundsOnceToNearestEven) {
  EXPECT_EQ(cast_all<std::uint16_t>(DType::float32, DType::float16,
                                    std::vector{2049.0F, 2051.0F, 0x1p-25F, 0x1.8p-24F, 65519.0F, 65520.0F}),
            (std::vector<std::uint16_t>{0x6800, 0x6802, 0, 2, 0x7BFF, 0x7C00}));
  // Rounding to float32 first would make ties of these.
  EXPECT_EQ(cast_all<std::uint16_t>(DType::float64, DType::float16, std::vector{2049.00000001}),
            std::vector<std::uint16_t>{0x6801});
  EXPECT_EQ(cast_all<std::uint16_t>(DType::int64, DType::bfloat16, std::vector<std::int64_t>{(257LL << 53) + 1}),
            std::vector<std::uint16_t>{0x5E01});
}

TEST(Convert, IntegersNeverPassThroughAFloat) {
  constexpr std::int64_t kOdd = (1LL << 62) + 1;
  EXPECT_EQ(cast_all<std::uint64_t>(DType::int64, DType::uint64, std::vector<std::int64_t>{kOdd, -1}),
            (std::vector<std::uint64_t>{kOdd, 0}));
  EXPECT_EQ(convert_values<std::int64_t>(make_flat_desc(1, DType::int32, Quantization::per_tensor(0.1F, 2)),
                                         make_flat_desc(1, DType::int64, Quantization::per_tensor(0.1F, 7)),
                                         std::vector<std::int32_t>{2147483647}),
            std::vector<std::int64_t>{2147483652});
}

TEST(Convert, PadsWithTheZeroPoint) {
  auto blocked = TensorDesc::dense({3, 2}, DType::int8, "CW", "CW4c");
  blocked.quantization = Quantization::per_tensor(1, -7);
  EXPECT_EQ(convert_values<std::int8_t>(TensorDesc::dense({3, 2}, DType::float32), blocked,
                                        std::vector<float>{1, 2, 3, 4, 5, 6}),
            (std::vector<std::int8_t>{-6, -4, -2, -7, -5, -3, -1, -7}));
}

TEST(Convert, MatchesAxesByLetter) {
  EXPECT_EQ(convert_values<std::int8_t>(TensorDesc::dense({2, 3}, DType::int8, "WC"),
                                        TensorDesc::dense({3, 2}, DType::int8, "CW"),
                                        std::vector<std::int8_t>{1, 2, 3, 4, 5, 6}),
            (std::vector<std::int8_t>{1, 4, 2, 5, 3, 6}));
}

TEST(Convert, WorksInPlace) {
  std::vector<std::int8_t> values = {1, 2, 3, 4, 5, 6};
  const auto bytes = std::as_writable_bytes(std::span(values));
  Converter(TensorDesc::dense({2, 3}, DType::int8, "WC"), TensorDesc::dense({2, 3}, DType::int8, "WC", "CW"))(bytes,
                                                                                                              bytes);
  EXPECT_EQ(values, (std::vector<std::int8_t>{1, 4, 2, 5, 3, 6}));
}

TEST(Convert, AcceptsEmptyTensors) {
  EXPECT_TRUE(convert_values<float>(TensorDesc::dense({0, 3}, DType::int8), TensorDesc::dense({0, 3}, DType::float32),
                                    std::vector<std::int8_t>{})
                  .empty());
}

TEST(Convert, NamesTheTypeThatExplainsAWrongSize) {
  const auto convert_bytes = [](std::size_t count) {
    return [count] {
      convert_values<float>(make_flat_desc(100, DType::float32), make_flat_desc(100, DType::float32),
                            std::vector<std::uint8_t>(count));
    };
  };
  EXPECT_TRUE(throws_error_with("takes 400 bytes, but the buffer has 100; that size matches uint8 or int8",
                                convert_bytes(100)));
  EXPECT_TRUE(throws_error_with("check that the buffer belongs", convert_bytes(401)));
}

TEST(Convert, OwnStridesAllowAMissingLastPadding) {
  const auto padded = TensorDesc::strided({2, 3}, DType::uint8, Shape{5, 1});
  const auto dense = TensorDesc::dense({2, 3}, DType::uint8);
  EXPECT_EQ(convert_values<std::uint8_t>(padded, dense, std::vector<std::uint8_t>{1, 2, 3, 0, 0, 4, 5, 6}),
            (std::vector<std::uint8_t>{1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(throws_error_with("takes 8 to 10 bytes",
                                [&] { convert_values<std::uint8_t>(padded, dense, std::vector<std::uint8_t>(7)); }));
}

TEST(Convert, RejectsIncompatibleDescriptors) {
  EXPECT_TRUE(throws_error_with("shapes differ",
                                [] { Converter(make_flat_desc(3, DType::int8), make_flat_desc(4, DType::int8)); }));
  EXPECT_TRUE(throws_error_with("overlap", [] {
    Converter(make_flat_desc(3, DType::float32), TensorDesc::strided({3}, DType::float32, Shape{1}));
  }));
  EXPECT_TRUE(throws_error_with("cannot be converted", [] {
    Converter(make_flat_desc(3, DType::complex64), make_flat_desc(3, DType::float32));
  }));
}

}  // namespace
}  // namespace npuio::test

#include "npuio/tensor.hpp"

#include "support.hpp"
#include "tensor/text.hpp"

namespace npuio::test {
namespace {

TEST(Tensor, BlockedLayoutRoundsChannelsUp) {
  const auto desc = TensorDesc::dense({1, 255, 80, 80}, DType::int8, "NCHW", "NCHW16c");
  EXPECT_EQ(desc.layout().bytes, 256 * 6400);
  EXPECT_EQ(desc.layout().dims,
            (std::vector<MemoryDim>{{0, 1, 1638400}, {1, 16, 102400}, {2, 80, 1280}, {3, 80, 16}, {1, 16, 1}}));
  EXPECT_EQ(layout_name(desc), "NCHW16c");
  EXPECT_EQ(stored_shape(desc), (Shape{1, 16, 80, 80, 16}));
}

TEST(Tensor, StoredShapeIncludesRowPadding) {
  const auto desc = TensorDesc::strided({1, 3, 24, 94}, DType::int8, Shape{6912, 1, 288, 3}, "NCHW");
  EXPECT_EQ(layout_name(desc), "NHWC");
  EXPECT_EQ(stored_shape(desc), (Shape{1, 24, 96, 3}));
  EXPECT_EQ(stored_shape(TensorDesc::strided({2, 3}, DType::float32, Shape{14, 4})), std::nullopt);
}

TEST(Tensor, NegativeStridesStartInsideTheBuffer) {
  const auto desc = TensorDesc::strided({2, 3}, DType::int16, Shape{-6, 2});
  EXPECT_EQ(desc.layout().offset, 6);
  EXPECT_EQ(desc.layout().bytes, 12);
}

TEST(Tensor, RejectsSizesThatOverflow) {
  EXPECT_TRUE(throws_error_with("overflows", [] { TensorDesc::dense({1LL << 40, 1LL << 40}, DType::int8); }));
  EXPECT_TRUE(throws_error_with("overflows", [] { TensorDesc::strided({4}, DType::int8, Shape{1LL << 62}); }));
  EXPECT_TRUE(throws_error_with("over the limit of 32", [] { TensorDesc::dense(Shape(33, 1), DType::int8); }));
}

TEST(Tensor, RejectsLayoutsThatDoNotMatchTheAxes) {
  for (const char* layout : {"NHW", "NCHWC", "NC1HWC2", "NCHW0c", "NCHW16", "16cNCHW", "NCHW4c4c", "NXHW", "NCHW-4c"}) {
    EXPECT_TRUE(throws_error_with("does not match the axes", [&] {
      TensorDesc::dense({1, 3, 4, 5}, DType::int8, "NCHW", layout);
    })) << layout;
  }
}

TEST(Tensor, RejectsInvalidQuantization) {
  auto desc = TensorDesc::dense({2, 3}, DType::int8);
  const auto validate_with = [&](const Quantization& quantization) {
    return [&desc, quantization] {
      desc.quantization = quantization;
      desc.validate();
    };
  };
  EXPECT_TRUE(throws_error_with("not a positive", validate_with(Quantization::per_tensor(0))));
  EXPECT_TRUE(throws_error_with("outside -128 to 127", validate_with(Quantization::per_tensor(1, 128))));
  EXPECT_TRUE(throws_error_with("specify their axis", validate_with({{1, 2}, {0, 0}})));
  EXPECT_TRUE(throws_error_with("do not match axis 1", validate_with({{1, 2}, {0, 0}, 1})));
}

TEST(Tensor, BindsDynamicExtents) {
  const TensorDesc desc{.name = "x", .dtype = DType::float32, .shape = {{{.symbol = "batch"}, {3}}}};
  EXPECT_TRUE(throws_error_with("bind it", [&] { static_cast<void>(desc.layout()); }));
  EXPECT_EQ(desc.bound_to({5, 3}).layout().bytes, 60);
  EXPECT_TRUE(
      throws_error_with("[batch, 3]) cannot take the shape [5, 4]", [&] { static_cast<void>(desc.bound_to({5, 4})); }));
}

TEST(EnumNames, UseTheDocumentedSpellings) {
  EXPECT_EQ(to_string(DType::boolean), "bool");
  EXPECT_EQ(to_string(DType::float8_e4m3fnuz), "float8_e4m3fnuz");
  EXPECT_EQ(to_string(Origin::side_file), "side file");
  EXPECT_EQ(find_dtype("bool"), DType::boolean);
  EXPECT_EQ(find_dtype("boolean"), std::nullopt);
  EXPECT_EQ(parse_fit("Letterbox-Corner"), Fit::letterbox_corner);
  EXPECT_TRUE(throws_error_with("did you mean 'half_up'", [] { parse_rounding("halfup"); }));
}

TEST(Text, EscapesControlCharacters) {
  EXPECT_EQ(escape_controls("a\x1b[2J\n\xc2\x9b\xe2\x80\xae\xff\xc3\xa9"),
            "a\\x1b[2J\\x0a\\x9b\\u202e\xef\xbf\xbd\xc3\xa9");  // NOLINT(misc-misleading-bidirectional)
}

}  // namespace
}  // namespace npuio::test

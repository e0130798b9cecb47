#include <thread>

#include "image/frame.hpp"
#include "image/pixel_math.hpp"
#include "image/reference.hpp"
#include "npuio/image.hpp"
#include "random_tensors.hpp"

namespace npuio::test {
namespace {

TensorDesc make_random_input(Random& random, Size size) {
  const Shape shape = {1, random.draw_choice({1, 3, 3, 3, 4}), size.height, size.width};
  const DType dtype = random.draw_choice({DType::uint8, DType::int8, DType::int16, DType::float16, DType::float32});
  auto desc = TensorDesc::dense(shape, dtype, "NCHW", random.draw_choice({"NCHW", "NHWC", "NHWC", "NCHW8c", "NCWH"}));
  if (random.draw_one_in(3)) {  // padded rows, and a border
    desc.memory =
        TensorDesc::dense({1, shape[1], size.height + 2, size.width + 3}, dtype, "NCHW", layout_name(desc)).memory;
    desc.memory->offset = size_of(dtype);
  }
  if (is_integer(dtype) && !random.draw_one_in(3))
    desc.quantization =
        Quantization::per_tensor(random.draw_choice({1.0F, 1 / 255.0F, 0.0187F}), dtype == DType::int8 ? -128 : 0);
  if (random.draw_one_in(3)) desc.normalization = Normalization{{0}, {255}};
  if (shape[1] == 3 && random.draw_one_in(3))
    desc.normalization = Normalization{{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}};
  return desc;
}

TEST(PreprocessProperty, RandomFramesEqualTheReference) {
  for (unsigned seed = 0; seed < scale_case_count(700) && !HasFailure(); ++seed) {
    Random random(seed);
    const auto make_random_size = [&](int max_width) {
      return Size{1 + random.draw_index(24), 1 + random.draw_index(random.draw_choice({8, max_width / 3, max_width}))};
    };
    const Size input_size = make_random_size(200);
    Frame frame{static_cast<PixelFormat>(random.draw_index(9)),
                random.draw_one_in(5) ? input_size : make_random_size(900),
                {},
                static_cast<ColorMatrix>(random.draw_index(2)),
                static_cast<ColorRange>(random.draw_index(2))};
    if (random.draw_one_in(10)) frame.size = {3 * input_size.height, 3 * input_size.width};
    std::array<std::optional<GuardedBuffer>, 3> planes;
    for (int index = 0; index < image::get_plane_count(frame.format); ++index) {
      const Size size = image::get_plane_size(frame.format, frame.size, index);
      const std::int64_t stride = size.width + random.draw_choice({0, 0, 1, 37});
      const auto bytes = planes[index].emplace((stride * (size.height - 1)) + size.width, !random.draw_one_in(3)).bytes;
      random.fill(bytes);
      frame.planes[index] = {.memory = bytes, .stride = stride};
    }
    Rect crop{0, 0, frame.size.width, frame.size.height};
    if (random.draw_one_in(3)) {
      crop = {random.draw_index(crop.width), random.draw_index(crop.height)};
      crop.width = 1 + random.draw_index(frame.size.width - crop.x);
      crop.height = 1 + random.draw_index(frame.size.height - crop.y);
    }
    const TensorDesc input = make_random_input(random, input_size);
    const PreprocessOptions options{
        .channels = static_cast<ChannelOrder>(random.draw_index(2)),
        .fit = static_cast<Fit>(random.draw_index(4)),
        .pad = {random.draw_index(256)},
        .interpolation = random.draw_one_in(5) ? Interpolation::nearest : Interpolation::bilinear};
    SCOPED_TRACE(fmt::format("seed {}: {} {}x{} to {}", seed, to_string(frame.format), crop.width, crop.height,
                             format_details(input)));

    const GuardedBuffer tensor(input.layout().bytes, !random.draw_one_in(3));
    std::vector<std::byte> expected;
    for_each_instruction_set([&] {
      const Preprocessor pre(input, options);
      random.fill(tensor.bytes);
      const Placement placement = pre(frame, tensor.bytes, crop);
      if (expected.empty()) {
        expected.resize(tensor.bytes.size());
        image::preprocess_reference(pre, {&frame, 1}, {&placement, 1}, expected);
      }
      EXPECT_TRUE(are_bytes_equal(tensor.bytes, expected));
    });
  }
}

TEST(Preprocess, PlacementTransformFollowsItsRectangles) {
  Placement placement{{200, 300}, {64, 64}, {10, 20, 256, 64}, {0, 16, 64, 32}};
  EXPECT_EQ(placement.transform(), (Transform{{{4, 0, 10}, {0, 2, -12}, {0, 0, 1}}}));
  const std::vector<Point> corners = {{0, 16}, {64, 48}};
  EXPECT_EQ(placement.to_frame(corners), (std::vector<Point>{{10, 20}, {266, 84}}));
  placement.source.x = 0;
  EXPECT_EQ(placement.to_frame(Point{0.5, 0}), (Point{2, -12}));
}

TEST(Preprocess, PlacementRoundsOnce) {
  const Placement placement = image::compute_placement({1571, 3775}, std::nullopt, {1280, 1280}, Fit::letterbox);
  EXPECT_EQ(placement.target, (Rect{0, 373, 1280, 533}));
  EXPECT_DOUBLE_EQ(placement.frame_y(373 + 533), 1571);
  EXPECT_EQ(image::compute_placement({100, 300}, std::nullopt, {50, 50}, Fit::center_crop).source,
            (Rect{100, 0, 100, 100}));
  EXPECT_EQ(image::compute_placement({1, 5000}, std::nullopt, {64, 64}, Fit::letterbox_corner).target,
            (Rect{0, 0, 64, 1}));
}

TEST(Preprocess, ColourMatricesFollowTheirStandards) {
  using Rgb = std::array<std::uint8_t, 3>;
  const auto rgb = [](int y, int u, int v, ColorMatrix matrix, ColorRange range) {
    return image::yuv_to_rgb(y, u, v, image::make_yuv_matrix(matrix, range));
  };
  EXPECT_EQ(rgb(235, 128, 128, ColorMatrix::bt601, ColorRange::limited), (Rgb{255, 255, 255}));
  EXPECT_EQ(rgb(120, 90, 170, ColorMatrix::bt601, ColorRange::limited), (Rgb{188, 102, 44}));
  EXPECT_EQ(rgb(120, 90, 170, ColorMatrix::bt709, ColorRange::limited), (Rgb{196, 107, 41}));
  EXPECT_EQ(rgb(120, 90, 170, ColorMatrix::bt601, ColorRange::full), (Rgb{179, 103, 53}));
  EXPECT_EQ(rgb(120, 90, 170, ColorMatrix::bt709, ColorRange::full), (Rgb{186, 107, 49}));
}

TEST(Preprocess, FillsUnusedBatchItemsAndChecksAllFramesFirst) {
  const Preprocessor pre(TensorDesc::dense({3, 1, 2, 1}, DType::uint8, "NHWC"), {.pad = {9}});
  const std::array<std::byte, 2> pixels = {std::byte{1}, std::byte{2}};
  const Frame valid_frame{PixelFormat::gray, {1, 2}, {Plane{pixels}}};
  std::vector<std::uint8_t> tensor(6);
  const auto bytes = std::as_writable_bytes(std::span(tensor));
  EXPECT_TRUE(throws_error_with("do not fit 2 bytes", [&] {
    pre(std::vector{valid_frame, Frame{PixelFormat::rgb, {1, 2}, {Plane{pixels}}}}, bytes);
  }));
  EXPECT_EQ(tensor, std::vector<std::uint8_t>(6));
  pre(std::vector{valid_frame, valid_frame}, bytes);
  EXPECT_EQ(tensor, (std::vector<std::uint8_t>{1, 2, 1, 2, 9, 9}));
}

TEST(Preprocess, IsThreadSafeWithMoreSizesThanCachedPlans) {
  const Preprocessor pre(TensorDesc::dense({1, 3, 20, 20}, DType::uint8, "NCHW"));
  std::vector<std::jthread> threads;
  for (int level = 1; level <= 4; ++level) {
    threads.emplace_back([&pre, level] {
      const std::vector<std::byte> pixels(30000, static_cast<std::byte>(level));
      std::vector<std::byte> tensor(1200);
      for (int side = 1; side < 100; ++side) {
        pre({PixelFormat::rgb, {side, side}, {Plane{pixels}}}, tensor);
        EXPECT_TRUE(are_bytes_equal(tensor, std::span(pixels).first(1200)));
      }
    });
  }
}

}  // namespace
}  // namespace npuio::test

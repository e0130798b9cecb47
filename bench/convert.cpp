// Tensor conversions, against the fastest known sequence of calls in each baseline library.
#include <xnnpack.h>

#include <dnnl.hpp>
#include <opencv2/core.hpp>

#include "benchmark.hpp"

namespace npuio::bench {
namespace {

using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;

constexpr float kScale = 0.0731F;
constexpr int kZeroPoint = -3;

TensorDesc make_desc(const Shape& shape, DType dtype, std::string_view layout) {
  TensorDesc desc = TensorDesc::dense(shape, dtype, "NCHW", layout);
  if (dtype == DType::int8) desc.quantization = Quantization::per_tensor(kScale, kZeroPoint);
  return desc;
}

struct Conversion : Benchmark {
  Conversion(std::string title, const TensorDesc& from, const TensorDesc& to, const ConvertOptions& options = {})
      : source(make_random_buffer(from)),
        result(make_random_buffer(to)),
        shape(from.fixed_shape()),
        pixel_count(static_cast<int>(shape[2] * shape[3])) {
    name = std::move(title);
    reads = {source.bytes()};
    writes = result.bytes();
    add_npuio(
        [&] { return [convert = Converter(from, to, options), in = reads[0], out = writes] { convert(in, out); }; });
  }

  void add_onednn(Type from_type, Tag from_tag, Type to_type, Tag to_tag) {
    const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    const int side = from_type == Type::s8 ? DNNL_ARG_SRC : DNNL_ARG_DST;
    dnnl::primitive_attr attributes;
    attributes.set_scales_mask(side, 0);
    attributes.set_zero_points_mask(side, 0);
    static float scale = kScale;
    static int zero = kZeroPoint;
    const std::unordered_map<int, dnnl::memory> arguments = {
        {DNNL_ARG_SRC, {{shape, from_type, from_tag}, engine, source.data}},
        {DNNL_ARG_DST, {{shape, to_type, to_tag}, engine, result.data}},
        {DNNL_ARG_ATTR_SCALES | side, {{{1}, Type::f32, Tag::x}, engine, &scale}},
        {DNNL_ARG_ATTR_ZERO_POINTS | side, {{{1}, Type::s32, Tag::x}, engine, &zero}}};
    const dnnl::reorder reorder(arguments.at(DNNL_ARG_SRC), arguments.at(DNNL_ARG_DST), attributes);
    add("oneDNN", [=, stream = dnnl::stream(engine)]() mutable {
      reorder.execute(stream, arguments);
      stream.wait();
    });
  }

  [[nodiscard]] cv::Mat get_plane(const Value& buffer, int index) const {
    return {1, pixel_count, CV_32F, buffer.data + (sizeof(float) * pixel_count * index)};
  }

  Value source;
  Value result;
  Shape shape;
  int pixel_count;
};

void benchmark_pixels_to_planes(const std::string& name, int side) {
  const Shape shape = {1, 3, side, side};
  TensorDesc pixels = make_desc(shape, DType::uint8, "NHWC");
  pixels.memory = TensorDesc::strided(shape, DType::uint8, Shape{3L * side * side, -1, 3L * side, 3}).memory;
  TensorDesc planes = make_desc(shape, DType::float32, "NCHW");
  planes.normalization = {{123.7F, 116.3F, 103.5F}, {58.4F, 57.1F, 57.4F}};
  Conversion benchmark(name, pixels, planes, {.normalize = true});
  std::array<cv::Mat, 3> channel_planes;
  benchmark.add("OpenCV", [&] {
    cv::split(cv::Mat(1, benchmark.pixel_count, CV_8UC3, benchmark.source.data), channel_planes.data());
    for (int channel = 0; channel < 3; ++channel)
      channel_planes[2 - channel].convertTo(benchmark.get_plane(benchmark.result, channel), CV_32F, 1 / 58.4, -2.1);
  });
  benchmark.run();
}

void benchmark_planes_to_pixels(const std::string& name, DType dtype, int depth) {
  const Shape shape = {1, 3, 640, 640};
  Conversion benchmark(name, make_desc(shape, DType::float32, "NCHW"), make_desc(shape, dtype, "NHWC"));
  std::array<cv::Mat, 3> channel_planes;
  const bool quantizes = dtype == DType::int8;
  benchmark.add("OpenCV", [&] {
    for (int channel = 0; channel < 3; ++channel)
      benchmark.get_plane(benchmark.source, channel)
          .convertTo(channel_planes[channel], depth, quantizes ? 1 / kScale : 1, quantizes ? kZeroPoint : 0);
    cv::merge(channel_planes.data(), 3,
              cv::Mat(1, benchmark.pixel_count, CV_MAKETYPE(depth, 3), benchmark.result.data));
  });
  if (quantizes) benchmark.add_onednn(Type::f32, Tag::nchw, Type::s8, Tag::nhwc);
  benchmark.run();
}

void benchmark_dequantize_to_planes(const std::string& name, const Shape& shape, int block) {
  const int channels = static_cast<int>(shape[1]);
  Conversion benchmark(name, make_desc(shape, DType::int8, block == 16 ? "NCHW16c" : "NHWC"),
                       make_desc(shape, DType::float32, "NCHW"));
  cv::Mat transposed;
  benchmark.add("OpenCV", [&] {
    for (int first = 0; first < channels; first += block) {
      cv::transpose(cv::Mat(benchmark.pixel_count, block, CV_8S,
                            benchmark.source.data + (std::ptrdiff_t{first} * benchmark.pixel_count)),
                    transposed);
      const int rows = std::min(block, channels - first);
      transposed.rowRange(0, rows).convertTo(
          cv::Mat(rows, benchmark.pixel_count, CV_32F, benchmark.get_plane(benchmark.result, first).data), CV_32F,
          kScale, -kZeroPoint * kScale);
    }
  });
  benchmark.add_onednn(Type::s8, block == 16 ? Tag::nChw16c : Tag::nhwc, Type::f32, Tag::nchw);
  benchmark.run();
}

void benchmark_flat_dequantize(const std::string& name, const Shape& shape) {
  Conversion benchmark(name, make_desc(shape, DType::int8, "NCHW"), make_desc(shape, DType::float32, "NCHW"));
  const std::size_t count = benchmark.reads[0].size();
  xnn_operator_t convert = nullptr;
  xnn_create_convert_nc_qs8_f32(count, count, count, kScale, kZeroPoint, 0, &convert);
  benchmark.add("XNNPACK", [&] {
    xnn_setup_convert_nc_qs8_f32(convert, 1, reinterpret_cast<std::int8_t*>(benchmark.source.data),
                                 reinterpret_cast<float*>(benchmark.result.data), nullptr);
    xnn_run_operator(convert, nullptr);
  });
  const cv::Mat stored(1, static_cast<int>(count), CV_8S, benchmark.source.data);
  cv::Mat real(stored.size(), CV_32F, benchmark.result.data);
  benchmark.add("OpenCV", [&] { stored.convertTo(real, CV_32F, kScale, -kZeroPoint * kScale); });
  benchmark.run();
  xnn_delete_operator(convert);
}

}  // namespace

void benchmark_conversions() {
  xnn_initialize(nullptr);
  benchmark_pixels_to_planes("uint8 BGR 640x640 to float32 NCHW", 640);
  benchmark_pixels_to_planes("uint8 BGR 224x224 to float32 NCHW", 224);
  benchmark_planes_to_pixels("float32 NCHW to int8 NHWC", DType::int8, CV_8S);
  benchmark_planes_to_pixels("float32 NCHW to float16 NHWC", DType::float16, CV_16F);
  benchmark_dequantize_to_planes("int8 NC1HWC2 255x80x80 to float32 NCHW", {1, 255, 80, 80}, 16);
  benchmark_dequantize_to_planes("int8 NC1HWC2 64x160x160 to float32 NCHW", {1, 64, 160, 160}, 16);
  benchmark_dequantize_to_planes("int8 NHWC 255x80x80 to float32 NCHW", {1, 255, 80, 80}, 255);
  benchmark_flat_dequantize("flat dequantize, 1.6 million", {1, 255, 80, 80});
  benchmark_flat_dequantize("flat dequantize, ten", {1, 10, 1, 1});
}

}  // namespace npuio::bench

// Decoding with NMS, from native layouts, on empty and crowded scenes.
#include <fmt/format.h>

#include <algorithm>
#include <opencv2/dnn.hpp>
#include <random>

#include "benchmark.hpp"

namespace npuio::bench {
namespace {

constexpr Size kInput{640, 640};

struct Output {
  TensorDesc desc;
  Value buffer;
};

/// `value(channel, cell)` gives the real values. `axis` is the one that channels run along.
Output make_output(const Shape& shape, int axis, DType dtype, float scale,
                   const std::function<float(int, int)>& value) {
  TensorDesc desc = shape.size() == 4 && dtype == DType::int8 ? TensorDesc::dense(shape, dtype, "NCHW", "NCHW16c")
                                                              : TensorDesc::dense(shape, dtype);
  if (dtype == DType::int8) desc.quantization = Quantization::per_tensor(scale, -128);
  const Value real = Value::allocate(DType::float32, shape);
  const auto values = real.as<float>();
  const auto channels = static_cast<int>(shape[axis]);
  const int cells = static_cast<int>(values.size()) / channels;
  for (int at = 0; at < std::ssize(values); ++at)
    values[at] = axis + 1 == std::ssize(shape) ? value(at % channels, at / channels) : value(at / cells, at % cells);
  Output output{desc, make_random_buffer(desc)};
  Converter(real.desc(), desc)(real.bytes(), output.buffer.bytes());
  return output;
}

float draw_uniform(float lowest, float highest) {
  static std::mt19937 random(1);
  return std::uniform_real_distribution(lowest, highest)(random);
}

/// Every `period`th cell sees one of `objects` objects. Boxes are centres and sizes, in units of `unit`.
auto make_scene(int period, int objects, int first_score, float unit) {
  return [=](int channel, int cell) {
    const int object = cell / period % objects;
    const bool is_object = cell % period == period - 1;
    if (channel < 2)
      return unit * (0.05F + (0.9F * static_cast<float>(object * (channel == 0 ? 37 : 61) % 101) / 101) +
                     draw_uniform(0, 0.004F));
    if (channel < 4) return unit * draw_uniform(0.08F, 0.085F);
    return is_object && (channel < first_score || channel == first_score + (object % 80)) ? draw_uniform(0.6F, 0.95F)
                                                                                          : draw_uniform(0, 0.02F);
  };
}

Benchmark make_benchmark(std::string name, Head head, const std::vector<Output>& outputs, Size input = kInput) {
  Benchmark benchmark{std::move(name)};
  std::vector<TensorDesc> descs;
  for (const Output& output : outputs) {
    descs.push_back(output.desc);
    benchmark.reads.push_back(output.buffer.bytes());
  }
  const DecodeOptions options{{.name = stated(head)}, input};
  benchmark.add_npuio([&] {
    return [decoder = Decoder(descs, options), outputs,
            buffers = std::vector<std::span<const std::byte>>(benchmark.reads.begin(), benchmark.reads.end())] {
      decoder(buffers);
    };
  });
  return benchmark;
}

template <class Element>
void benchmark_yolov8(DType dtype) {
  const float scale = dtype == DType::int8 ? 1.0F / 255 : 1;
  const int zero = dtype == DType::int8 ? -128 : 0;
  const Output output =
      make_output({1, 84, 8400}, 1, dtype, scale, make_scene(28, 30, 4, dtype == DType::int8 ? 1 : 640));
  Benchmark benchmark =
      make_benchmark(fmt::format("yolov8 fused, {}, 300 candidates", to_string(dtype)), Head::yolov8, {output});
  const cv::Mat_<Element> rows(84, 8400, reinterpret_cast<Element*>(output.buffer.data));
  cv::Mat_<Element> best;
  benchmark.add("OpenCV", [&] {
    rows.row(4).copyTo(best);
    for (int row = 5; row < 84; ++row)
      cv::max(static_cast<const cv::Mat&>(best), rows.row(row), static_cast<cv::Mat&>(best));
    std::vector<cv::Rect2d> boxes;
    std::vector<float> scores;
    std::vector<int> classes;
    for (int cell = 0; cell < 8400; ++cell) {
      const auto real = [&](Element stored) { return (static_cast<float>(stored) - static_cast<float>(zero)) * scale; };
      if (real(best(cell)) <= 0.25F) continue;
      int row = 4;
      while (rows(row, cell) != best(cell)) ++row;
      boxes.emplace_back(real(rows(0, cell)) - (real(rows(2, cell)) / 2),
                         real(rows(1, cell)) - (real(rows(3, cell)) / 2), real(rows(2, cell)), real(rows(3, cell)));
      scores.push_back(real(best(cell)));
      classes.push_back(row - 4);
    }
    std::vector<int> kept;
    cv::dnn::NMSBoxesBatched(boxes, scores, classes, 0.25F, 0.45F, kept);
  });
  benchmark.run();
}

void benchmark_other_heads(const std::string& scene_name, int period) {
  constexpr float kStep = 1.0F / 255;
  std::vector<Output> yolov5;
  std::vector<Output> yolov8;
  for (const int side : {80, 40, 20}) {
    yolov5.push_back(make_output({1, 255, side, side}, 1, DType::int8, kStep, [&](int channel, int cell) {
      return channel % 85 < 4 ? 0.5F : make_scene(period, 100, 5, 1)(channel % 85, cell);
    }));
    yolov8.push_back(
        make_output({1, 64, side, side}, 1, DType::int8, 0.1F, [](int, int) { return draw_uniform(0, 9); }));
    yolov8.push_back(make_output({1, 80, side, side}, 1, DType::int8, kStep, [&](int channel, int cell) {
      return make_scene(period, 100, 4, 1)(channel + 4, cell);
    }));
  }
  const auto rows = [&](const Shape& shape, float unit) {
    return std::vector{make_output(shape, 2, DType::float32, 1, make_scene(period, 100, 5, unit))};
  };
  make_benchmark("yolov5 maps, NC1HWC2, " + scene_name, Head::yolov5, yolov5).run(16);
  make_benchmark("yolov3 maps, NC1HWC2, " + scene_name, Head::yolov3, yolov5).run(16);
  make_benchmark("yolov8 maps, NC1HWC2, " + scene_name, Head::yolov8, yolov8).run(16);
  make_benchmark("yolov5 fused, float32, " + scene_name, Head::yolov5, rows({1, 25200, 85}, 640)).run(16);
  make_benchmark("yolox, float32, " + scene_name, Head::yolox, rows({1, 8400, 85}, 1)).run(16);
  make_benchmark("end2end list, " + scene_name, Head::end2end, rows({1, 300, 6}, 640)).run(16);
}

}  // namespace

void benchmark_decoders() {
  benchmark_yolov8<std::int8_t>(DType::int8);
  benchmark_yolov8<float>(DType::float32);
  benchmark_other_heads("empty", 1000000);
  benchmark_other_heads("crowded", 10);
  const auto anywhere = [](int channel, int) {
    if (channel < 2) return draw_uniform(0, 640);
    return channel < 4 ? draw_uniform(8, 40) : draw_uniform(0.6F, 1);
  };
  make_benchmark("NMS, 20,000 candidates of one class", Head::yolov8,
                 {make_output({1, 5, 20000}, 1, DType::float32, 1, anywhere)})
      .run(8);
  const auto noise = [](int, int) { return draw_uniform(0, 1); };
  make_benchmark("classification, int8, 1001", Head::classification,
                 {make_output({1, 1001}, 1, DType::int8, 1.0F / 255, noise)})
      .run();
  make_benchmark("segmentation, NC1HWC2, 21x513x513", Head::segmentation,
                 {make_output({1, 21, 513, 513}, 1, DType::int8, 1.0F / 255, noise)}, {513, 513})
      .run(8);
}

}  // namespace npuio::bench

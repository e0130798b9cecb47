// Camera frame to a letterboxed 640x640 tensor.
#include <fmt/format.h>
#include <libyuv.h>

#include <opencv2/dnn.hpp>
#include <opencv2/imgproc.hpp>

#include "benchmark.hpp"

namespace npuio::bench {
namespace {

constexpr int kSide = 640;

/// The two source rows that each row of the result needs, each once.
void add_source_rows(std::vector<Bytes>& reads, Bytes plane, int rows, int result_rows) {
  const std::size_t row_bytes = plane.size() / rows;
  for (int row = 0, next = 0; row < result_rows; ++row) {
    const int upper = std::max(((2 * row) + 1) * rows - result_rows, 0) / (2 * result_rows);
    for (next = std::max(next, upper); next < std::min(upper + 2, rows); ++next)
      reads.push_back(plane.subspan(next * row_bytes, row_bytes));
  }
}

int get_frame_bytes(PixelFormat format, int area) {
  if (format == PixelFormat::bgr) return 3 * area;
  return format == PixelFormat::yuyv ? 2 * area : area * 3 / 2;
}

void benchmark_frame(PixelFormat format, Size size, DType dtype) {
  const bool is_float32 = dtype == DType::float32;
  TensorDesc input = TensorDesc::dense({1, 3, kSide, kSide}, dtype, "NCHW", is_float32 ? "NCHW" : "NHWC");
  if (!is_float32) input.quantization = Quantization::per_tensor(1.0F / 255, -128);
  const int area = size.width * size.height;
  const int frame_bytes = get_frame_bytes(format, area);
  const Value pixels = make_random_buffer(TensorDesc::dense({frame_bytes}, DType::uint8));
  const Value tensor = make_random_buffer(input);
  const Frame frame = Frame::contiguous(format, size, {pixels.bytes()});
  const PreprocessOptions options{.fit = Fit::letterbox, .mean = {0}, .std = {255}};
  const Rect target = Preprocessor(input, options)(frame, tensor.bytes()).target;

  Benchmark benchmark{fmt::format("{} {}x{} to {} {}", to_string(format), size.width, size.height, to_string(dtype),
                                  layout_name(input)),
                      {},
                      tensor.bytes()};
  add_source_rows(benchmark.reads, format == PixelFormat::nv12 ? pixels.bytes().first(area) : pixels.bytes(),
                  size.height, target.height);
  if (format == PixelFormat::nv12)
    add_source_rows(benchmark.reads, pixels.bytes().subspan(area), size.height / 2, target.height);
  benchmark.add_npuio([&] { return [&, pre = Preprocessor(input, options)] { pre(frame, tensor.bytes()); }; });

  // The baselines get a canvas whose letterbox padding is already filled.
  cv::Mat canvas(kSide, kSide, CV_8UC3, cv::Scalar::all(114));
  cv::Mat inner = canvas(cv::Rect(target.x, target.y, target.width, target.height));
  std::array<cv::Mat, 3> parts;
  const auto write_tensor = [&] {
    if (!is_float32) return canvas.convertTo(cv::Mat(kSide, kSide, CV_8SC3, tensor.data), CV_8S, 1, -128);
    cv::split(canvas, parts.data());
    for (int channel = 0; channel < 3; ++channel)
      parts[2 - channel].convertTo(cv::Mat(kSide, kSide, CV_32F, tensor.data + (4L * kSide * kSide * channel)), CV_32F,
                                   1.0 / 255);
  };
  auto* data = reinterpret_cast<std::uint8_t*>(pixels.data);
  cv::Mat scratch;
  cv::Mat blob;
  std::vector<std::uint8_t> scaled(2UL * kSide * kSide);
  if (format == PixelFormat::bgr) {
    const cv::Mat image(size.height, size.width, CV_8UC3, data);
    benchmark.add("OpenCV", [&, image] {
      cv::resize(image, inner, inner.size());
      if (!is_float32) cv::cvtColor(inner, inner, cv::COLOR_BGR2RGB);
      write_tensor();
    });
    const cv::dnn::Image2BlobParams settings(cv::Scalar::all(1.0 / 255), {kSide, kSide}, {}, true, CV_32F,
                                             cv::DNN_LAYOUT_NCHW, cv::dnn::DNN_PMODE_LETTERBOX, cv::Scalar::all(114));
    if (is_float32)
      benchmark.add("blobFromImageWithParams",
                    [&, image, settings] { cv::dnn::blobFromImageWithParams(image, blob, settings); });
  } else {
    std::vector<std::uint8_t> converted(format == PixelFormat::yuyv ? area * 3 / 2 : 0);
    benchmark.add("libyuv", [&, converted]() mutable {
      std::uint8_t* luma = converted.empty() ? data : converted.data();
      if (!converted.empty())
        libyuv::YUY2ToNV12(data, 2 * size.width, luma, size.width, luma + area, size.width, size.width, size.height);
      std::uint8_t* chroma = &scaled[1UL * kSide * kSide];
      libyuv::NV12Scale(luma, size.width, luma + area, size.width, size.width, size.height, scaled.data(), kSide,
                        chroma, kSide, target.width, target.height, libyuv::kFilterBilinear);
      libyuv::NV12ToRAW(scaled.data(), kSide, chroma, kSide, inner.data, 3 * kSide, target.width, target.height);
      write_tensor();
    });
    benchmark.add("OpenCV", [&] {
      if (format == PixelFormat::nv12)
        cv::cvtColor(cv::Mat(size.height * 3 / 2, size.width, CV_8U, data), scratch, cv::COLOR_YUV2RGB_NV12);
      if (format == PixelFormat::yuyv)
        cv::cvtColor(cv::Mat(size.height, size.width, CV_8UC2, data), scratch, cv::COLOR_YUV2RGB_YUYV);
      cv::resize(scratch, inner, inner.size());
      write_tensor();
    });
  }
  benchmark.run();
}

}  // namespace

void benchmark_frames() {
  for (const Size size : {Size{1296, 2304}, Size{1013, 1517}}) {
    for (const DType dtype : {DType::int8, DType::float32}) benchmark_frame(PixelFormat::bgr, size, dtype);
  }
  for (const PixelFormat format : {PixelFormat::nv12, PixelFormat::yuyv}) {
    for (const Size size : {Size{1080, 1920}, Size{1296, 2304}}) benchmark_frame(format, size, DType::int8);
  }
}

}  // namespace npuio::bench

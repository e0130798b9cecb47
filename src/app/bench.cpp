#include "app/bench.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <random>

#include "app/results.hpp"
#include "npuio/convert.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::app {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMinRunCount = 4;
constexpr std::size_t kMaxSampleCount = 100000;
constexpr std::array kStageNames = {"pre-process", "convert in", "inference", "convert out", "decode"};

double get_seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <class Work>
double measure_seconds(const Work& work) {
  const auto start = Clock::now();
  work();
  return get_seconds_since(start);
}

/// A dynamic height or width is the image's suggested one, and any other dynamic extent is 1.
std::int64_t choose_extent(const TensorDesc& desc, std::size_t axis) {
  const Extent& extent = (*desc.shape)[axis];
  if (extent.is_fixed()) return extent.value;
  const char letter = desc.image ? desc.axes[axis] : ' ';
  if (letter != 'H' && letter != 'W') return 1;
  const auto size = image_size(desc);
  if (!size) fail("{} has a dynamic size; give --size", describe(desc));
  return letter == 'H' ? size->height : size->width;
}

Value make_zero_input(const TensorDesc& desc) {
  if (!desc.shape || !is_convertible(desc.dtype))
    fail("{} cannot be synthesized; time the model on real inputs through the library", describe(desc));
  Shape shape;
  for (std::size_t axis = 0; axis < desc.shape->size(); ++axis) shape.push_back(choose_extent(desc, axis));
  Value value = Value::allocate(desc.dtype, shape);
  std::ranges::fill(value.bytes(), std::byte{0});
  return value;
}

const Interface& select_shape_set(const InferenceSession& session, const TimingOptions& options) {
  const auto& shape_sets = session.model().shape_sets;
  if (shape_sets.empty()) return session.native();
  const std::int64_t index = options.shape_set.value_or(0);
  if (index < 0 || index >= std::ssize(shape_sets))
    fail("{}: there is no shape set {}; give --shape-set an index from 0 to {}", session.model().name, index,
         shape_sets.size() - 1);
  return shape_sets[index];
}

Feed make_zero_feed(const InferenceSession& session, const TimingOptions& options) {
  const Interface& shape_set = select_shape_set(session, options);
  Feed feed;
  for (const NodeArg& node : session.get_inputs()) {
    TensorDesc desc = node.desc;
    if (!session.model().shape_sets.empty()) desc.shape = shape_set.inputs[feed.size()].shape;
    feed.emplace_back(desc.name, make_zero_input(desc));
  }
  return feed;
}

/// The pre-processing of one random frame.
class PreprocessStage {
 public:
  explicit PreprocessStage(const TensorDesc& input)
      // Any normalization takes about as long, so an unknown one need not stop the measurement.
      : preprocessor_(input, {.std = input.normalization ? std::vector<float>{} : std::vector{255.0F}}),
        pixels_(std::size_t{3} * kBenchFrameSize.height * kBenchFrameSize.width),
        tensor_(preprocessor_.desc().layout().bytes) {
    std::minstd_rand random(1);
    for (std::byte& pixel : pixels_) pixel = static_cast<std::byte>(random() >> 8U);
  }

  void run() { preprocessor_({PixelFormat::bgr, kBenchFrameSize, {Plane{pixels_}}}, tensor_); }

 private:
  Preprocessor preprocessor_;
  std::vector<std::byte> pixels_;
  std::vector<std::byte> tensor_;
};

StageTiming summarize_samples(std::string stage, std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const auto get_percentile_ms = [&](std::size_t percent) {
    return 1000 * seconds[(seconds.size() - 1) * percent / 100];
  };
  return {std::move(stage), get_percentile_ms(50), get_percentile_ms(90), get_percentile_ms(99), seconds.size()};
}

}  // namespace

std::vector<StageTiming> measure_stage_times(const InferenceSession& session, const TimingOptions& options) {
  const Model& model = session.model();
  const std::vector<TensorDesc>& device_inputs = select_shape_set(session, options).inputs;
  std::vector<Value> inputs;
  for (const auto& [name, value] : make_zero_feed(session, options)) inputs.push_back(value);
  std::vector<std::size_t> output_indices(session.get_outputs().size());
  std::iota(output_indices.begin(), output_indices.end(), 0);
  std::optional<PreprocessStage> preprocess;
  if (!device_inputs.empty() && device_inputs[0].image) preprocess.emplace(device_inputs[0]);
  std::optional<Decoder> decoder;
  if (model.head.name && model.head.questions.empty())
    decoder = create_decoder(model, session.native().outputs, image_size(device_inputs), {}, {});

  std::array<std::vector<double>, kStageNames.size()> samples;
  const auto start = Clock::now();
  for (std::size_t run = 0; run < kMaxSampleCount; ++run) {
    if (run >= kMinRunCount && get_seconds_since(start) >= options.seconds) break;
    std::vector<Value> outputs(output_indices.size());
    StageTimes times;
    const double preprocess_seconds = preprocess ? measure_seconds([&] { preprocess->run(); }) : 0;
    session.run(inputs, output_indices, outputs, &times);
    const double decode_seconds = decoder ? measure_seconds([&] { (*decoder)(outputs); }) : 0;
    // The first run plans the conversions and warms the caches.
    if (run == 0) continue;
    const std::array seconds = {preprocess_seconds, times.write, times.infer, times.read, decode_seconds};
    for (std::size_t stage = 0; stage < seconds.size(); ++stage) {
      if (seconds[stage] > 0) samples[stage].push_back(seconds[stage]);
    }
  }

  std::vector<StageTiming> stages;
  for (std::size_t stage = 0; stage < samples.size(); ++stage) {
    if (!samples[stage].empty()) stages.push_back(summarize_samples(kStageNames[stage], std::move(samples[stage])));
  }
  return stages;
}

double measure_throughput(const InferenceSession& session, const TimingOptions& options) {
  const Feed feed = make_zero_feed(session, options);
  Pipeline pipeline(session, 2 * session.workers());
  const auto start = Clock::now();
  std::size_t run_count = 0;
  for (; run_count < kMinRunCount || get_seconds_since(start) < options.seconds; ++run_count) pipeline.push(feed);
  while (pipeline.pop()) {
  }
  return static_cast<double>(run_count) / get_seconds_since(start);
}

BenchResult benchmark_model(const BenchOptions& options) {
  const InferenceSession session(options.model, options.session);
  const TimingOptions timing{.seconds = options.seconds / 2, .shape_set = options.shape_set};
  return {.model = options.model,
          .backend = std::string(session.backend()),
          .instruction_set = instruction_set(),
          .worker_count = session.workers(),
          .stages = measure_stage_times(session, timing),
          .throughput_per_second = measure_throughput(session, timing)};
}

}  // namespace npuio::app

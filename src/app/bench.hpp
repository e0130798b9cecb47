// `npuio bench`: the time of each stage, and the throughput, on synthetic inputs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "npuio/session.hpp"

namespace npuio::app {

/// The size of the BGR frame that the pre-processing stage reads.
constexpr Size kBenchFrameSize{1080, 1920};

struct TimingOptions {
  double seconds = 1;                     ///< a measurement takes a few runs, however short this is
  std::optional<std::int64_t> shape_set;  ///< for a dynamic RKNN model; the first if unset
};

struct StageTiming {
  std::string stage;  ///< "pre-process", "convert in", "inference", "convert out" or "decode"
  double p50_ms = 0;
  double p90_ms = 0;
  double p99_ms = 0;
  std::size_t run_count = 0;
};

/// In the order in which the stages run. A stage that the model does not have is omitted.
std::vector<StageTiming> measure_stage_times(const InferenceSession& session, const TimingOptions& options);

/// Runs per second, with every worker busy.
double measure_throughput(const InferenceSession& session, const TimingOptions& options);

struct BenchOptions {
  std::filesystem::path model;
  SessionOptions session;
  double seconds = 2;  ///< half for the stages, and half for the throughput
  std::optional<std::int64_t> shape_set;
};

struct BenchResult {
  std::filesystem::path model;
  std::string backend;
  std::string instruction_set;
  int worker_count = 0;
  std::vector<StageTiming> stages;
  double throughput_per_second = 0;
};

BenchResult benchmark_model(const BenchOptions& options);

}  // namespace npuio::app

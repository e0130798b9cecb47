// Times candidates against each other, in shuffled order and on the same buffers.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "npuio/npuio.hpp"

namespace npuio::bench {

using Work = std::function<void()>;
using Bytes = std::span<std::byte>;

struct Benchmark {
  std::string name;
  std::vector<Bytes> reads;  ///< what any candidate must read
  Bytes writes;
  std::vector<std::pair<std::string, Work>> candidates;

  /// Adds npuio, as "npuio" with the best instruction set and as "npuio AVX2". `plan` makes its work.
  void add_npuio(const std::function<Work()>& plan);
  void add(std::string candidate, Work work) { candidates.emplace_back(std::move(candidate), std::move(work)); }

  /// Prints one line of JSON, in microseconds: each candidate's warm minimum and cold median, and those of the
  /// memory-bandwidth bound, under the key "floor".
  void run(int rounds = 40);
};

/// Prints a figure that is not a time.
void print_value(const std::string& name, double value);

/// Random memory of a descriptor. Floats lie between -8 and 8.
Value make_random_buffer(const TensorDesc& desc);

void benchmark_conversions();
void benchmark_frames();
void benchmark_decoders();
void benchmark_random_layouts();
void benchmark_c_interface();
void measure_sessions();

}  // namespace npuio::bench

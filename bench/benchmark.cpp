#include "benchmark.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

namespace npuio::bench {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::size_t kCacheLineBytes = 64;

constexpr std::size_t kInterleaveBytes = 8192;
constexpr int kRoundsPerColdSample = 8;
/// A shorter call is repeated, so that reading the clock does not count.
constexpr double kMinTimedMicroseconds = 5;
constexpr int kShortCallCount = 200;

volatile std::uint64_t sink;

std::uint64_t read_words(Bytes bytes) {
  const std::span words(reinterpret_cast<const std::uint64_t*>(bytes.data()), bytes.size() / sizeof(std::uint64_t));
  // Two streams of independent sums keep the loads at their full rate.
  const std::size_t half = words.size() / 2;
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < half; ++index) total ^= words[index] ^ words[half + index];
  return total;
}

/// Only moves the same bytes, alternating reads and writes `parts` times.
void move_bytes(const Benchmark& benchmark, std::size_t parts) {
  const auto get_part = [&](Bytes bytes, std::size_t part) {
    const std::size_t size = ((bytes.size() / parts / kCacheLineBytes) + 1) * kCacheLineBytes;
    bytes = bytes.subspan(std::min(part * size, bytes.size()));
    return bytes.first(std::min(size, bytes.size()));
  };
  std::uint64_t total = 0;
  for (std::size_t part = 0; part < parts; ++part) {
    for (const Bytes bytes : benchmark.reads) total ^= read_words(get_part(bytes, part));
    std::ranges::fill(get_part(benchmark.writes, part), std::byte{1});
  }
  sink = total;
}

void flush_from_cache(Bytes bytes) {
  for (std::size_t index = 0; index < bytes.size(); index += kCacheLineBytes) hwy::FlushCacheline(&bytes[index]);
}

double time_microseconds(const Work& work, int calls) {
  const auto start = Clock::now();
  for (int call = 0; call < calls; ++call) work();
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls;
}

}  // namespace

void Benchmark::add_npuio(const std::function<Work()>& plan) {
  const auto sets = instruction_sets();
  const auto add_for = [&](const std::string& set, std::string candidate) {
    use_instruction_set(set);
    add(std::move(candidate), plan());
    candidates.back().second();  // some plans are made, and their kernels chosen, by the first call
  };
  if (sets[0] == "AVX-512") add_for("AVX2", "npuio AVX2");
  add_for(sets[0], "npuio");
}

void Benchmark::run(int rounds) {
  // For profiling: NPUIO_REPEAT is part of a benchmark's name, whose npuio candidate then runs alone for a second.
  if (const char* name_filter = secure_getenv("NPUIO_REPEAT")) {
    const Work& work = std::ranges::find(candidates, "npuio", &decltype(candidates)::value_type::first)->second;
    for (double elapsed_us = 0; name.find(name_filter) != std::string::npos && elapsed_us < 1e6;)
      elapsed_us += time_microseconds(work, 10);
    return;
  }
  if (!reads.empty()) add("floor", [this] { move_bytes(*this, 1); });
  if (reads.size() == 1) add("floor", [this] { move_bytes(*this, (writes.size() / kInterleaveBytes) + 1); });
  std::vector<std::size_t> order(candidates.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::vector<double>> warm(order.size());
  std::vector<std::vector<double>> cold(order.size());
  std::mt19937 random(1);
  for (int round = 0; round < rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const std::size_t index : order) {
      const Work& work = candidates[index].second;
      if (round % kRoundsPerColdSample == 0) {
        std::ranges::for_each(reads, flush_from_cache);
        flush_from_cache(writes);
        cold[index].push_back(time_microseconds(work, 1));
      }
      const double single_call_us = time_microseconds(work, 1);
      warm[index].push_back(time_microseconds(work, single_call_us < kMinTimedMicroseconds ? kShortCallCount : 1));
    }
  }
  nlohmann::json line = {{"name", name}};
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    std::ranges::sort(cold[index]);
    for (const auto& [kind, time] :
         {std::pair("warm", std::ranges::min(warm[index])), {"cold", cold[index][cold[index].size() / 2]}}) {
      auto& entry = line[kind][candidates[index].first];
      if (entry.is_null() || time < entry) entry = time;
    }
  }
  std::cout << line << '\n';
}

void print_value(const std::string& name, double value) {
  std::cout << nlohmann::json{{"name", name}, {"value", value}} << '\n';
}

Value make_random_buffer(const TensorDesc& desc) {
  static std::mt19937 random(1);
  Value buffer = Value::allocate(DType::uint8, {desc.layout().bytes});
  std::ranges::generate(buffer.as<std::uint8_t>(), [] { return random(); });
  if (!is_float(desc.dtype)) return buffer;
  const TensorDesc bytes = TensorDesc::dense({desc.layout().bytes / size_of(desc.dtype)}, DType::int8);
  TensorDesc levels = bytes;
  levels.quantization = Quantization::per_tensor(0.0617F);
  Converter(levels, TensorDesc::dense(bytes.fixed_shape(), desc.dtype))(buffer.bytes().first(bytes.layout().bytes),
                                                                        buffer.bytes());
  return buffer;
}

}  // namespace npuio::bench

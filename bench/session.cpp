// The session's own costs, against the fake RKNN runtime.
#include <atomic>

#include "benchmark.hpp"
#include "fake_runtime.hpp"

namespace {
std::atomic<std::int64_t> allocations;
}  // namespace

// NOLINTBEGIN(misc-new-delete-overloads): the standard operator delete calls free().
void* operator new(std::size_t bytes) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
// NOLINTEND(misc-new-delete-overloads)

namespace npuio::bench {

void measure_sessions() {
  constexpr int kRuns = 600;
  {
    const InferenceSession session = test::FakeRuntime(-1).open();
    session.run_buffers();
    const std::int64_t before = allocations;
    for (int run = 0; run < kRuns; ++run) session.run_buffers();
    const std::int64_t made = allocations - before;
    print_value("allocations per run_buffers()", static_cast<double>(made) / kRuns);
  }
  const test::FakeRuntime runtime(5000);
  Pipeline pipeline(runtime.open({.workers = 3}), 5);
  const Value pixels = make_random_buffer(TensorDesc::dense({256L * 256 * 3}, DType::uint8));
  const Feed feed = {{"images", Value::view(DType::uint8, {1, 256, 256, 3}, pixels.bytes())}};
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < kRuns; ++run) pipeline.push(feed);
  while (pipeline.pop()) {
  }
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  print_value("fraction of time that three fake cores of 5 ms are busy",
              static_cast<double>(runtime.get_busy_nanoseconds()) / 3 / elapsed.count());
}

}  // namespace npuio::bench

// A million runs on the fake RKNN runtime, synchronous and queued. It fails if memory grows.
#include <sys/resource.h>

#include <algorithm>
#include <iostream>

#include "fake_runtime.hpp"

int main() {              // NOLINT(bugprone-exception-escape)
  using namespace npuio;  // NOLINT(google-build-using-namespace)
  const test::FakeRuntime runtime(-1);
  const InferenceSession session = runtime.open();
  Pipeline pipeline(session, 4);
  const Value pixels = Value::allocate(DType::uint8, {1, 256, 256, 3});
  std::ranges::fill(pixels.bytes(), std::byte{9});
  std::vector<long> peaks;  // NOLINT(google-runtime-int)
  for (int tenth = 1; tenth <= 10; ++tenth) {
    for (int run = 0; run < 50000; ++run) {
      session.run({}, {{"images", pixels}});
      pipeline.push({{"images", pixels}});
    }
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::cout << tenth * 100000 << " runs: peak " << peaks.emplace_back(usage.ru_maxrss) << " KiB\n";
  }
  return peaks.back() - peaks.front() < 2048 && runtime.take_faults().empty() ? 0 : 1;
}

// Prints the microseconds that libxir takes to open an xmodel: the minimum of five attempts.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <xir/graph/graph.hpp>

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
  using Clock = std::chrono::steady_clock;
  auto min_duration = Clock::duration::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    const auto start = Clock::now();
    const auto graph = xir::Graph::deserialize(argv[1]);
    min_duration = std::min(min_duration, Clock::now() - start);
  }
  std::cout << std::chrono::duration<double, std::micro>(min_duration).count() << '\n';
}

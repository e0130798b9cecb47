// Prints one line of JSON for each measurement. An argument selects one group.
#include <opencv2/core.hpp>

#include "benchmark.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace npuio::bench;    // NOLINT(google-build-using-namespace)
  cv::setNumThreads(1);
  for (const auto& [name, run] : {std::pair("convert", &benchmark_conversions),
                                  {"frames", benchmark_frames},
                                  {"decode", benchmark_decoders},
                                  {"sweep", benchmark_random_layouts},
                                  {"c", benchmark_c_interface},
                                  {"session", measure_sessions}}) {
    if (argc == 1 || std::string_view(argv[1]) == name) run();
  }
}

// Runs each subgraph once, so that whatever makes VART abort ends this process and not the user's.
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>

#include "backends/vart/plugin.hpp"

int main(int argc, char** argv) {
  const long count = argc > 4 ? std::strtol(argv[3], nullptr, 10) : 0;  // NOLINT(google-runtime-int)
  if (count < 1 || count > argc - 4) {
    std::puts("npuio starts this program itself: FILE LIBRARY COUNT SUBGRAPH... SETTING...");
    return 2;
  }
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  const auto& table = *npuio_vart_plugin_2();
  auto* graph = table.open(argv[1], argv[2], argv + 4 + count);
  bool has_succeeded = graph != nullptr;
  for (int index = 0; has_succeeded && index < count; ++index) {
    auto* runner = table.create_runner(graph, argv[4 + index], nullptr);
    has_succeeded = runner != nullptr && table.run(runner);
    table.destroy_runner(runner);
  }
  table.close(graph);
  std::puts(has_succeeded ? "npuio-vart-probe: ok" : table.last_error());
  return has_succeeded ? 0 : 1;
}

// `npuio selftest`: whether npuio works on this board, as a report for a bug tracker.
#pragma once

#include "app/bench.hpp"
#include "check/selftest.hpp"

namespace npuio::app {

struct SelftestOptions {
  std::filesystem::path model;
  SessionOptions session;
  double seconds = 1;  ///< for timing the stages
};

struct SelftestResult {
  /// Versions and names of the machine, the runtime and the model.
  std::vector<std::pair<std::string, std::string>> environment;
  Interface tensors;  ///< as the runtime holds them
  std::vector<std::string> warnings;
  std::vector<verification::SelftestCheck> checks;
  std::vector<StageTiming> stages;

  [[nodiscard]] bool has_passed() const;
};

SelftestResult run_selftest(const SelftestOptions& options);

}  // namespace npuio::app

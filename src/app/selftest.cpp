#include "app/selftest.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>

#include "formats/summary_keys.hpp"
#include "npuio/npuio.hpp"
#include "session/state.hpp"
#include "tensor/describe.hpp"
#include "tensor/text.hpp"

namespace npuio::app {
namespace {

using verification::CheckStatus;

std::vector<std::pair<std::string, std::string>> describe_environment(const InferenceSession& session) {
  utsname system{};
  uname(&system);
  std::string board;
  std::getline(std::ifstream("/proc/device-tree/model"), board, '\0');
  const backends::Backend& backend = *session.state()->context->backend;
  std::vector<std::pair<std::string, std::string>> environment = {
      {"npuio", std::string(version())},
      {"instruction_set", instruction_set()},
      {"system",
       fmt::format("{} {} {}, {}-bit process", system.sysname, system.release, system.machine, 8 * sizeof(void*))},
      {"board", to_valid_utf8(board)},
      {"model", session.model().name},
      {"format", session.model().format},
      {"backend", std::string(session.backend())},
      {"library", backend.library_path},
      {"runtime_version", backend.runtime_version},
      {"workers", std::to_string(session.workers())}};
  for (const std::string_view key : kModelSummaryKeys)
    environment.emplace_back(key, attribute_or<std::string>(session.model().vendor, key, ""));
  std::erase_if(environment, [](const auto& entry) { return entry.second.empty(); });
  return environment;
}

}  // namespace

bool SelftestResult::has_passed() const {
  return std::ranges::count(checks, CheckStatus::failed, &verification::SelftestCheck::status) == 0;
}

SelftestResult run_selftest(const SelftestOptions& options) {
  // The report lists the session's warnings itself.
  SessionOptions session_options = options.session;
  session_options.on_warning = [](const std::string& /*warning*/) {};
  const InferenceSession session(options.model, session_options);

  SelftestResult result{.environment = describe_environment(session),
                        .tensors = session.state()->context->backend->shape_sets[0],
                        .warnings = session.model().warnings,
                        .checks = verification::check_device_paths(session, options.model, session_options)};
  std::ranges::move(verification::check_kernels(result.tensors), std::back_inserter(result.checks));
  try {
    result.stages = measure_stage_times(session, {.seconds = options.seconds});
  } catch (const Error& error) {
    result.checks.push_back({"timing each stage", CheckStatus::failed, error.what()});
  }
  return result;
}

}  // namespace npuio::app

// Checks that npuio works on this machine, with this runtime and this model.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "npuio/session.hpp"

namespace npuio::verification {

enum class CheckStatus : std::uint8_t { passed, failed, skipped };

struct SelftestCheck {
  std::string name;
  CheckStatus status = CheckStatus::skipped;
  std::string detail;
};

/// Runs seeded inputs through each worker's buffers, and compares the results with those of the vendor's converting
/// calls. Where the runtime has none, the workers are compared with the first. `session` was opened from `model` with
/// `options`.
std::vector<SelftestCheck> check_device_paths(const InferenceSession& session, const std::filesystem::path& model,
                                              const SessionOptions& options);

/// Compares the SIMD kernels with the scalar reference, on the conversions and the pre-processing that these tensors
/// need.
std::vector<SelftestCheck> check_kernels(const Interface& tensors);

}  // namespace npuio::verification

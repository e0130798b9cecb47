// Device results against the source model's, and the search for the fault that explains a mismatch.
#pragma once

#include "backends/backend.hpp"
#include "check/metrics.hpp"

namespace npuio::verification {

struct DiagnosisInput {
  std::shared_ptr<backends::Backend> source;
  Interface compiled;
  std::vector<Reals> inputs;   ///< what the compiled model's inputs should hold
  std::vector<Reals> outputs;  ///< what the device gave, read by its descriptors
};

Report diagnose(const DiagnosisInput& diagnosis_input);

}  // namespace npuio::verification

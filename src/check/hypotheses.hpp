// Common faults, each as a function that predicts what a tensor would hold under that fault.
#pragma once

#include <functional>
#include <string>

#include "check/metrics.hpp"

namespace npuio::verification {

struct FaultHypothesis {
  std::string_view code;
  std::string description;  ///< the fault and its remedy
  std::function<Reals(const Reals&)> apply;
};

/// Writing and reading a tensor's bytes by different descriptors: of its layout, its scale or its zero point.
std::vector<FaultHypothesis> make_storage_hypotheses(const TensorDesc& desc);

/// Faults in pre-processing an input, whose correct values are normalized.
std::vector<FaultHypothesis> make_preprocessing_hypotheses(const TensorDesc& input);

}  // namespace npuio::verification

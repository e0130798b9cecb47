// Arithmetic as a short chain of value kernels.
#pragma once

#include <memory>
#include <vector>

#include "convert/arithmetic.hpp"
#include "convert/kernels.hpp"

namespace npuio::convert {

struct Step {
  ValueKernel kernel;
  DType result;
  Operation indexed_by;  ///< whose index selects the parameters
  bool varies;           ///< false if there is only one set of them
  std::shared_ptr<const Parameters> parameters;
};

/// Empty if the stored bits stay as they are.
std::vector<Step> plan_steps(const Arithmetic& arithmetic);

/// The parameters at `count` indices from `first` on, repeated until there are `length` of them.
Parameters repeat_parameters(const Parameters& parameters, std::int64_t first, std::int64_t count, std::int64_t length);

}  // namespace npuio::convert

// A source model on the CPU, behind a compiled model's interface.
#pragma once

#include "backends/backend.hpp"

namespace npuio::session {

struct TwinOptions {
  int worker_count = 1;
  /// Tensors that nothing else tells apart are paired by position. Otherwise they are an error.
  bool pairs_by_position = false;
};

/// Throws if the compiled model's tensors cannot be paired with the source's.
std::shared_ptr<backends::Backend> make_twin(std::vector<Interface> shape_sets,
                                             std::shared_ptr<backends::Backend> source, const TwinOptions& options);

}  // namespace npuio::session

// The bounded walk from a model's outputs back to its last weighted layers.
#pragma once

#include <functional>
#include <span>

#include "npuio/model.hpp"
#include "tensor/graph_tail.hpp"

namespace npuio {

/// A reader's own number for a tensor.
using TensorId = std::int64_t;

struct TracedTensor {
  GraphNode node;                ///< without `inputs`
  std::vector<TensorId> inputs;  ///< data operands first, in the operator's order
};
using TensorTracer = std::function<TracedTensor(TensorId tensor)>;

/// Constants with more elements are weights, and are not read. The largest that heads use is a grid of coordinates.
constexpr std::int64_t kMaximumTracedConstantLength = 1 << 18;

/// Sets `model.head.graph`. `outputs` are the model's, in order. `trace` is called once for each tensor that is
/// visited; where it throws, the operator counts as unknown.
void trace_graph_tail(std::span<const TensorId> outputs, const TensorTracer& trace, Model& model);

/// 0 if an extent is dynamic, or if the product is implausibly large.
std::int64_t count_known_elements(std::span<const std::int64_t> shape);

/// Reads small constants, up to a total for the whole walk.
class ConstantBudget {
 public:
  /// The largest absolute stored value, after `zero_point` is subtracted. Nothing if `bytes` is over the budget.
  std::optional<double> read_magnitude(std::span<const std::byte> bytes, DType dtype, double zero_point = 0);
  [[nodiscard]] bool allows(std::int64_t element_count) const;
  void consume(std::int64_t element_count) { remaining_ -= element_count; }

 private:
  std::int64_t remaining_ = 4 * kMaximumTracedConstantLength;
};

}  // namespace npuio

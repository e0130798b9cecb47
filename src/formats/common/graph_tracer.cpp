#include "formats/common/graph_tracer.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "tensor/numeric.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

constexpr std::size_t kMaximumTracedOutputCount = 64;
constexpr std::size_t kMaximumNodeCount = 1024;
constexpr std::size_t kMaximumInputCount = 16;
constexpr std::size_t kMaximumTypeLength = 64;

/// How many of an operator's leading inputs hold data that the walk follows. The others are weights, shapes or indices.
std::size_t count_data_inputs(OperatorKind kind) {
  using enum OperatorKind;
  switch (kind) {
    case unknown:
    case constant:
    case range:
    case detection: return 0;
    case add:
    case subtract:
    case multiply:
    case divide: return 2;
    case concat:
    case merge: return kMaximumInputCount;
    default: return 1;
  }
}

/// The activation in a type such as "ConvSigmoid", which a compiler made of two operators.
OperatorKind find_fused_activation(std::string_view type) {
  constexpr std::string_view kPrefix = "Conv";
  if (!type.starts_with(kPrefix) || classify_operator(type) != OperatorKind::unknown) return OperatorKind::unknown;
  const OperatorKind kind = classify_operator(type.substr(kPrefix.size()));
  const bool is_activation =
      kind == OperatorKind::sigmoid || kind == OperatorKind::clip || kind == OperatorKind::rectifier;
  return is_activation ? kind : OperatorKind::unknown;
}

class TailBuilder {
 public:
  explicit TailBuilder(const TensorTracer& trace) : trace_(trace) {}

  /// Breadth first, so that the node limit cuts off what is farthest from the outputs.
  void visit_from(std::span<const TensorId> outputs) {
    struct Pending {
      TensorId tensor;
      bool is_behind_upsampling;
    };
    std::vector<Pending> queue;
    for (const TensorId output : outputs) queue.push_back({output, false});
    for (std::size_t next = 0; next < queue.size() && traced_.size() < kMaximumNodeCount; ++next) {
      const Pending pending = queue[next];
      if (traced_.contains(pending.tensor)) continue;
      TracedTensor& tensor = traced_[pending.tensor] = trace_or_unknown(pending.tensor);
      const OperatorKind kind = tensor.node.kind;
      const bool is_weighted =
          kind == OperatorKind::weighted || find_fused_activation(tensor.node.type) != OperatorKind::unknown;
      // A head ends at its first weighted layers. One that upsamples is followed to the layer before that.
      const std::size_t data_count = is_weighted ? std::size_t{pending.is_behind_upsampling} : count_data_inputs(kind);
      tensor.inputs.resize(std::min(tensor.inputs.size(), data_count));
      const bool is_behind_upsampling =
          kind == OperatorKind::transposed_convolution || (pending.is_behind_upsampling && !is_weighted);
      for (const TensorId input : tensor.inputs) queue.push_back({input, is_behind_upsampling});
    }
  }

  /// Appends a tensor's node after its inputs' nodes, and returns its index.
  std::size_t append(TensorId id) {  // NOLINT(misc-no-recursion): at most kMaximumNodeCount deep
    if (const auto done = indices_.find(id); done != indices_.end()) return done->second;
    auto entry = traced_.extract(id);
    // A tensor beyond the limit, or one in a cycle, is unknown.
    GraphNode node = entry ? std::move(entry.mapped().node) : GraphNode{};
    if (entry) {
      for (const TensorId input : entry.mapped().inputs) node.inputs.push_back(append(input));
    }
    if (const OperatorKind activation = find_fused_activation(node.type); activation != OperatorKind::unknown) {
      tail.nodes.push_back({OperatorKind::weighted, node.type, node.inputs, node.element_count, node.width});
      node.kind = activation;
      node.inputs = {tail.nodes.size() - 1};
    }
    tail.nodes.push_back(std::move(node));
    return indices_[id] = tail.nodes.size() - 1;
  }

  GraphTail tail;

 private:
  /// The inner graph is only evidence, so a fault in it does not stop the model from being described.
  [[nodiscard]] TracedTensor trace_or_unknown(TensorId id) const {
    try {
      TracedTensor tensor = trace_(id);
      tensor.node.type = to_valid_utf8(std::string_view(tensor.node.type).substr(0, kMaximumTypeLength));
      constexpr std::int64_t kMaximumWidth = 1 << 24;
      if (tensor.node.width < 0 || tensor.node.width > kMaximumWidth) tensor.node.width = 0;
      return tensor;
    } catch (const Error&) {
      return {};
    }
  }

  const TensorTracer& trace_;
  std::map<TensorId, TracedTensor> traced_;
  std::map<TensorId, std::size_t> indices_;
};

}  // namespace

void trace_graph_tail(std::span<const TensorId> outputs, const TensorTracer& trace, Model& model) {
  if (outputs.size() > kMaximumTracedOutputCount) return;
  TailBuilder builder(trace);
  builder.visit_from(outputs);
  for (const TensorId output : outputs) builder.tail.output_nodes.push_back(builder.append(output));
  model.head.graph = std::make_shared<GraphTail>(std::move(builder.tail));
}

std::int64_t count_known_elements(std::span<const std::int64_t> shape) {
  constexpr double kMaximumCount = 1e12;
  double count = 1;
  for (const std::int64_t extent : shape) count *= static_cast<double>(std::max<std::int64_t>(extent, 0));
  return count <= kMaximumCount ? static_cast<std::int64_t>(count) : 0;
}

bool ConstantBudget::allows(std::int64_t element_count) const {
  return element_count > 0 && element_count <= std::min(remaining_, kMaximumTracedConstantLength);
}

std::optional<double> ConstantBudget::read_magnitude(std::span<const std::byte> bytes, DType dtype, double zero_point) {
  if (!is_convertible(dtype)) return std::nullopt;
  const std::int64_t element_count = std::ssize(bytes) / size_of(dtype);
  if (!allows(element_count)) return std::nullopt;
  consume(element_count);
  return visit_dtype(dtype, [&]<class T>(T /*zero*/) {
    double magnitude = 0;
    for (std::int64_t index = 0; index < element_count; ++index) {
      const auto value = numeric_cast<double>(load_unaligned<T>(bytes.data() + (index * sizeof(T))));
      magnitude = std::max(magnitude, std::fabs(value - zero_point));
    }
    return magnitude;
  });
}

}  // namespace npuio

#include "formats/rknn/tail.hpp"

#include <map>

#include "formats/common/graph_tracer.hpp"

namespace npuio::rknn {
namespace {

// Slots of toolkit2's graph, tensor and node tables.
constexpr int kGraphTensorsSlot = 0;
constexpr int kGraphNodesSlot = 1;
constexpr int kGraphOutputsSlot = 3;
constexpr int kTensorShapeSlot = 4;
constexpr int kNodeTypeSlot = 1;
constexpr int kNodeInputsSlot = 4;
constexpr int kNodeOutputsSlot = 5;

/// Stands for every constant in toolkit 1, where the other ids are node indices.
constexpr TensorId kConstantId = -1;
constexpr TensorId kUnknownId = -2;

std::int64_t read_index(const Document& link, std::string_view path) {
  return as_integer(get_by_path(link, path)).value_or(kUnknownId);
}

}  // namespace

void trace_toolkit1_tail(const Document& json, Model& model) {
  std::map<TensorId, std::map<std::int64_t, TensorId>> node_inputs;  // by node, then by operand index
  std::map<std::int64_t, TensorId> edge_producers;                   // by the id of a norm_tensor
  for (const Document* link : as_items(get_member(json, "connection"))) {
    const TensorId node = read_index(*link, "node_id");
    const Document& tensor_type = get_by_path(*link, "right_tensor/type");
    if (get_member(*link, "left") == "input") {
      node_inputs[node][read_index(*link, "left_tensor_id")] =
          tensor_type == "const_tensor" ? kConstantId : read_index(*link, "right_node/node_id");
    } else if (tensor_type == "norm_tensor") {
      edge_producers[read_index(*link, "right_tensor/tensor_id")] = node;
    }
  }
  std::vector<TensorId> outputs(model.outputs.size(), kUnknownId);
  for (const Document* link : as_items(get_member(json, "graph"))) {
    const std::int64_t index = read_index(*link, "left_tensor_id");
    const auto producer = edge_producers.find(read_index(*link, "right_tensor_id"));
    if (get_member(*link, "left") == "output" && index >= 0 && index < std::ssize(outputs) &&
        producer != edge_producers.end())
      outputs[index] = producer->second;
  }
  const auto nodes = as_items(get_member(json, "nodes"));
  const auto trace = [&](TensorId id) -> TracedTensor {
    if (id == kConstantId) return {{OperatorKind::constant}};
    if (id < 0 || id >= std::ssize(nodes)) return {};
    const std::string type = as_string(get_member(*nodes[id], "op"));
    TracedTensor tensor{{classify_operator(type), type}};
    tensor.node.width = as_integer(get_by_path(*nodes[id], "nn/conv2d/weights")).value_or(0);
    for (const auto& [operand, input] : node_inputs[id]) tensor.inputs.push_back(input);
    return tensor;
  };
  trace_graph_tail(outputs, trace, model);
}

void trace_toolkit2_tail(const FlatTable& graph, Model& model) {
  std::map<TensorId, FlatTable> producers;
  for (const FlatTable& node : graph.tables(kGraphNodesSlot, limits::kOperators)) {
    for (const auto tensor : node.numbers<std::int32_t>(kNodeOutputsSlot, limits::kTensors))
      producers.try_emplace(tensor, node);
  }
  const auto read_shape = [&](TensorId id) {
    return graph.at(kGraphTensorsSlot, id).numbers<std::int32_t, std::int64_t>(kTensorShapeSlot, limits::kRank);
  };
  const auto trace = [&](TensorId id) -> TracedTensor {
    const auto producer = producers.find(id);
    const Shape shape = read_shape(id);
    const std::int64_t element_count = shape.empty() ? 0 : count_known_elements(shape);
    if (producer == producers.end()) return {{.kind = OperatorKind::constant, .element_count = element_count}};
    const std::string type = producer->second.text(kNodeTypeSlot);
    TracedTensor tensor{{.kind = classify_operator(type), .type = type, .element_count = element_count},
                        producer->second.numbers<std::int32_t, TensorId>(kNodeInputsSlot, limits::kTensors)};
    if (type.starts_with("Conv") && shape.size() == 4) tensor.node.width = shape[1];
    if (tensor.node.kind == OperatorKind::concat) {
      // The compiler appends scratch buffers and weights to the operands.
      std::size_t count = 0;
      for (std::int64_t total = 0; count < tensor.inputs.size() && total < element_count; ++count)
        total += count_known_elements(read_shape(tensor.inputs[count]));
      tensor.inputs.resize(count);
    }
    return tensor;
  };
  trace_graph_tail(graph.numbers<std::int32_t, TensorId>(kGraphOutputsSlot, limits::kTensors), trace, model);
}

}  // namespace npuio::rknn

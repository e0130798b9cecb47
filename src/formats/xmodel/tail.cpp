#include "formats/xmodel/tail.hpp"

#include <map>

#include "formats/common/graph_tracer.hpp"

namespace npuio::xmodel {

void trace_tail(const Graph& graph, Model& model) {
  std::vector<const Op*> ops;  // by id
  std::map<const Op*, TensorId> ids;
  const auto get_id = [&](const Op* op) {
    const auto [entry, is_new] = ids.try_emplace(op, std::ssize(ops));
    if (is_new) ops.push_back(op);
    return entry->second;
  };
  std::map<std::string, const Op*> final_ops;
  for (const Op& op : graph.ops) {
    if (op.readers.empty()) final_ops[read_tensor(op).name] = &op;
  }
  std::vector<TensorId> outputs;
  for (const TensorDesc& output : model.outputs) outputs.push_back(get_id(final_ops.at(output.name)));
  const auto trace = [&](TensorId id) {
    const Op& op = *ops[id];
    const Shape shape = read_tensor(op).shape;
    TracedTensor tensor{
        {.kind = classify_operator(op.type), .type = op.type, .element_count = count_known_elements(shape)}};
    if (tensor.node.kind == OperatorKind::weighted && !shape.empty()) tensor.node.width = shape.back();
    for (const Op* input : op.inputs) tensor.inputs.push_back(get_id(input));
    return tensor;
  };
  trace_graph_tail(outputs, trace, model);
}

}  // namespace npuio::xmodel

#include "formats/onnx/tail.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "formats/common/graph_tracer.hpp"
#include "tensor/numeric.hpp"

namespace npuio::onnx {
namespace {

/// The operands that hold data. QLinear operators put a scale and a zero point after each.
std::vector<std::string> get_data_operands(const Node& node) {
  if (node.type == "Where") return {node.input(1), node.input(2)};
  if (node.type == "ScatterND") return {node.input(0), node.input(2)};
  if (!node.type.starts_with("QLinear") && node.type != "QGemm") return node.inputs;
  std::vector<std::string> operands;
  for (std::size_t index = node.type == "QLinearConcat" ? 2 : 0; index < node.inputs.size(); index += 3)
    operands.push_back(node.inputs[index]);
  return operands;
}

class Tracer {
 public:
  explicit Tracer(const Graph& graph) : graph_(graph) {}

  TensorId get_id(const std::string& value) {
    const auto [entry, is_new] = ids_.try_emplace(value, std::ssize(values_));
    if (is_new) values_.push_back(value);
    return entry->second;
  }

  TracedTensor trace(TensorId id) {
    const std::string value = values_[id];
    const Node* node = graph_.producer(value);
    if (node == nullptr || node->type == "Constant" || node->type == "ConstantOfShape") return {trace_constant(value)};
    if (node->type == "DequantizeLinear" && graph_.find_constant_shape(node->input(0)))
      return {trace_quantized_constant(*node)};

    TracedTensor result{{classify_operator(node->type), node->type}};
    GraphNode& traced = result.node;
    if (const auto shape = graph_.declared_shape(value)) traced.element_count = count_known_elements(*shape);
    const auto output_index = static_cast<std::size_t>(std::ranges::find(node->outputs, value) - node->outputs.begin());
    const std::vector<std::string> operands = get_data_operands(*node);
    if (traced.kind == OperatorKind::top_k && output_index == 1) traced.kind = OperatorKind::arg_max;
    if (traced.kind == OperatorKind::slice) traced.width = find_slice_length(*node, output_index);
    if (traced.kind == OperatorKind::weighted && operands.size() > 1)
      traced.width = find_output_channel_count(*node, operands[1]);
    // The walk follows only the first few.
    constexpr std::size_t kMaximumOperandCount = 32;
    for (const std::string& operand : std::span(operands).first(std::min(operands.size(), kMaximumOperandCount)))
      result.inputs.push_back(get_id(operand));
    return result;
  }

 private:
  /// The values of a constant, if it is small enough to read.
  std::vector<double> read_values(const std::string& value) {
    const auto shape = graph_.find_constant_shape(value);
    if (!shape || !budget_.allows(count_known_elements(*shape))) return {};
    budget_.consume(count_known_elements(*shape));
    return graph_.read_stored_values(value).value_or(std::vector<double>{});
  }

  GraphNode trace_constant(const std::string& value, double zero_point = 0) {
    const auto shape = graph_.find_constant_shape(value);
    if (!shape) return {};
    GraphNode node{.kind = OperatorKind::constant, .element_count = count_known_elements(*shape)};
    for (const double element : read_values(value))
      node.magnitude = std::max(node.magnitude.value_or(0), std::fabs(element - zero_point));
    return node;
  }

  GraphNode trace_quantized_constant(const Node& dequantize) {
    const std::vector<double> scales = read_values(dequantize.input(1));
    const std::vector<double> zero_points = read_values(dequantize.input(2));
    GraphNode node = trace_constant(dequantize.input(0), zero_points.empty() ? 0 : zero_points[0]);
    node.magnitude = node.magnitude && scales.size() == 1 ? std::optional(*node.magnitude * scales[0]) : std::nullopt;
    return node;
  }

  std::int64_t find_slice_length(const Node& node, std::size_t output_index) {
    const auto read_argument = [&](std::size_t input_index, std::string_view attribute) {
      if (!node.input(input_index).empty()) return read_values(node.input(input_index));
      const Shape integers = node.integers(attribute);
      return std::vector<double>(integers.begin(), integers.end());
    };
    if (node.type == "Split") {
      const std::vector<double> lengths = read_argument(1, "split");
      return output_index < lengths.size() ? numeric_cast<std::int64_t>(lengths[output_index]) : 0;
    }
    const std::vector<double> starts = read_argument(1, "starts");
    const std::vector<double> ends = read_argument(2, "ends");
    const std::vector<double> steps = read_argument(4, "steps");
    const bool is_plain = starts.size() == 1 && ends.size() == 1 && starts[0] >= 0 && (steps.empty() || steps[0] == 1);
    return is_plain ? numeric_cast<std::int64_t>(ends[0] - starts[0]) : 0;
  }

  /// From the weights' dimensions; their values are not read.
  std::int64_t find_output_channel_count(const Node& node, std::string weights) const {
    constexpr int kMaximumConversionCount = 3;
    for (int step = 0; step < kMaximumConversionCount; ++step) {
      const Node* producer = graph_.producer(weights);
      if (producer != nullptr && classify_operator(producer->type) == OperatorKind::convert)
        weights = producer->input(0);
    }
    const Shape shape = graph_.find_constant_shape(weights).value_or(Shape{});
    if (shape.empty()) return 0;
    const bool are_outputs_first = node.type.find("Conv") != std::string::npos || node.integers("transB") == Shape{1};
    return are_outputs_first ? shape.front() : shape.back();
  }

  const Graph& graph_;
  ConstantBudget budget_;
  std::map<std::string, TensorId> ids_;
  std::vector<std::string> values_;
};

}  // namespace

void trace_tail(const Graph& graph, Model& model) {
  Tracer tracer(graph);
  std::vector<TensorId> outputs;
  for (const TensorDesc& output : model.outputs) outputs.push_back(tracer.get_id(output.name));
  trace_graph_tail(outputs, [&](TensorId id) { return tracer.trace(id); }, model);
}

}  // namespace npuio::onnx

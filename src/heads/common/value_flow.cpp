#include "heads/common/value_flow.hpp"

#include <algorithm>
#include <cmath>

namespace npuio::heads {
namespace {

using Operands = std::vector<NodeValues>;

NodeValues make_values(ValueKind kind, std::int64_t width, std::optional<double> bound = 1) {
  NodeValues values;
  values.kind = kind;
  values.width = width;
  values.bound = bound;
  return values;
}

/// Joins the flags, and takes the largest bound, as a sum or a concatenation does.
NodeValues join_operands(const Operands& operands) {
  NodeValues result;
  for (const NodeValues& operand : operands) {
    if (operand.bound) result.bound = std::max(result.bound.value_or(0), *operand.bound);
    result.is_bound_partial |= operand.is_bound_partial || !operand.bound;
    result.is_sliced |= operand.is_sliced;
    result.is_selected |= operand.is_selected;
    result.has_grid |= operand.has_grid;
    result.has_rotation |= operand.has_rotation;
  }
  return result;
}

NodeValues analyze_concat(const GraphTail& graph, const GraphNode& node, const Operands& operands) {
  NodeValues result = join_operands(operands);
  result.kind = operands[0].kind;
  bool are_widths_equal = true;
  bool are_widths_known = true;
  std::int64_t total_width = 0;
  for (const NodeValues& operand : operands) {
    if (operand.kind != operands[0].kind) result.kind = ValueKind::mixed;
    are_widths_equal &= operand.width == operands[0].width;
    are_widths_known &= operand.width > 0;
    total_width += operand.width;
  }
  constexpr std::int64_t kMaximumWidth = 1 << 24;
  if (node.kind == OperatorKind::merge || concatenates_levels(graph, node)) {
    result.width = are_widths_equal ? operands[0].width : 0;
  } else if (are_widths_known && total_width <= kMaximumWidth) {
    result.width = total_width;
  }
  return result;
}

bool is_hundred(const NodeValues& operand) {
  constexpr double kQuantizationTolerance = 2;
  return operand.kind == ValueKind::constant && std::fabs(operand.bound.value_or(0) - 100) < kQuantizationTolerance;
}

/// `value` is the operand that is computed, and `other` the constant one if there is any.
ValueKind classify_arithmetic(OperatorKind operation, const NodeValues& value, const NodeValues& other) {
  using enum ValueKind;
  const bool is_product = operation == OperatorKind::multiply;
  const auto involves = [&](ValueKind kind) { return value.kind == kind || other.kind == kind; };
  if (value.kind == constant) return constant;
  if (involves(index)) return index;
  if (involves(coordinate)) return coordinate;
  if (is_product && value.kind == probability && other.kind == probability) return probability;
  if (is_product && value.kind == probability && is_hundred(other)) return percent;
  if (is_product && involves(linear) && involves(probability)) return features;  // SiLU
  // A bias or a scale applies to a layer's whole result. Decoding treats centers and sizes apart.
  if (involves(linear) && !value.is_sliced && !other.is_sliced) return linear;
  if (involves(linear) || involves(probability) || involves(distribution) || involves(mixed)) return coordinate;
  return value.is_sliced || other.is_sliced ? coordinate : unknown;
}

NodeValues analyze_arithmetic(const GraphTail& graph, const GraphNode& node, const Operands& operands) {
  if (operands.size() != 2) return {};
  const auto is_computed_by = [&](std::size_t operand, OperatorKind kind) {
    return graph.nodes[skip_data_movement(graph, node.inputs[operand])].kind == kind;
  };
  // Some exporters spell a softmax out.
  if (node.kind == OperatorKind::divide && is_computed_by(0, OperatorKind::exponential) &&
      is_computed_by(1, OperatorKind::reduce_sum))
    return make_values(ValueKind::distribution, operands[0].width);
  const std::size_t value_index = operands[0].kind == ValueKind::constant ? 1 : 0;
  const NodeValues& value = operands[value_index];
  const NodeValues& other = operands[1 - value_index];
  NodeValues result = join_operands(operands);
  result.kind = classify_arithmetic(node.kind, value, other);
  result.width = value.width > 0 ? value.width : other.width;
  if (node.kind == OperatorKind::add || node.kind == OperatorKind::subtract) {
    // A grid that is computed in the graph has no recorded size.
    const GraphNode& term = graph.nodes[skip_data_movement(graph, node.inputs[1 - value_index])];
    const bool is_scalar = term.kind == OperatorKind::constant && term.element_count == 1;
    result.has_grid |= result.kind == ValueKind::coordinate && other.kind == ValueKind::constant && !is_scalar;
    return result;
  }
  const auto& left = operands[0].bound;
  const auto& right = operands[1].bound;
  result.bound.reset();
  if (left && right && node.kind == OperatorKind::multiply) result.bound = *left * *right;
  if (left && right.value_or(0) > 0 && node.kind == OperatorKind::divide) result.bound = *left / *right;
  // Dynamic quantization multiplies a layer's result by a scale that is computed at run time.
  if (result.kind == ValueKind::linear && other.kind != ValueKind::constant)
    return make_values(ValueKind::linear, result.width);
  return result;
}

/// An operator with one data input.
NodeValues analyze_unary(const GraphNode& node, NodeValues values) {
  using enum OperatorKind;
  switch (node.kind) {
    case sigmoid: return make_values(ValueKind::probability, values.width);
    case softmax: return make_values(ValueKind::distribution, values.width);
    case log_softmax: return make_values(ValueKind::linear, values.width);
    case arg_max: return make_values(ValueKind::index, values.width);
    case reduce_sum: return {};
    case slice:
      values.width = node.width;
      values.is_sliced = true;
      break;
    case gather:
    case top_k:
      values.is_selected = true;
      values.width = 0;
      break;
    case reduce_max:
      values.is_maximum = true;
      values.width = 1;
      break;
    case rectifier:
    case pool:
      if (values.kind == ValueKind::linear || values.kind == ValueKind::unknown) values.kind = ValueKind::features;
      break;
    case clip:
      if (values.kind == ValueKind::linear) values.kind = ValueKind::features;
      break;
    case square:
      if (values.bound) values.bound = *values.bound * *values.bound;
      break;
    case exponential:
    case trigonometric:
      values.kind = ValueKind::coordinate;
      values.bound = 1;
      values.has_rotation |= node.kind == trigonometric;
      break;
    default: break;
  }
  return values;
}

NodeValues analyze_node(const GraphTail& graph, const GraphNode& node, const Operands& operands) {
  using enum OperatorKind;
  switch (node.kind) {
    case unknown:
    case detection: return {};
    case constant: return make_values(ValueKind::constant, 0, node.magnitude);
    case range: {
      NodeValues values = make_values(ValueKind::constant, 0);
      values.is_bound_partial = true;
      return values;
    }
    case weighted: return make_values(ValueKind::linear, node.width);
    case transposed_convolution: return make_values(ValueKind::linear, 0);
    case concat:
    case merge: return operands.empty() ? NodeValues{} : analyze_concat(graph, node, operands);
    case add:
    case subtract:
    case multiply:
    case divide: return analyze_arithmetic(graph, node, operands);
    default: return analyze_unary(node, operands.empty() ? NodeValues{} : operands[0]);
  }
}

/// Whether a reshape is between a node and the layer or the concatenation that made its values.
bool is_reshaped(const GraphTail& graph, std::size_t index) {
  while (!graph.nodes[index].inputs.empty()) {
    const OperatorKind kind = graph.nodes[index].kind;
    if (kind == OperatorKind::reshape) return true;
    if (kind != OperatorKind::convert) break;
    index = graph.nodes[index].inputs[0];
  }
  return false;
}

}  // namespace

std::vector<NodeValues> analyze_values(const GraphTail& graph) {
  std::vector<NodeValues> values;
  for (const GraphNode& node : graph.nodes) {
    Operands operands;
    for (const std::size_t input : node.inputs) operands.push_back(values.at(input));
    values.push_back(analyze_node(graph, node, operands));
  }
  return values;
}

std::size_t skip_data_movement(const GraphTail& graph, std::size_t index) {
  const auto is_movement = [](const GraphNode& node) {
    return (node.kind == OperatorKind::convert || node.kind == OperatorKind::reshape) && !node.inputs.empty();
  };
  while (is_movement(graph.nodes[index])) index = graph.nodes[index].inputs[0];
  return index;
}

bool concatenates_levels(const GraphTail& graph, const GraphNode& concat) {
  // Every stride's branch ends in the same operator, and its map has to be flattened first.
  const GraphNode& first = graph.nodes[skip_data_movement(graph, concat.inputs[0])];
  const auto is_like_first = [&](std::size_t input) {
    const GraphNode& branch = graph.nodes[skip_data_movement(graph, input)];
    return branch.kind == first.kind && branch.inputs.size() == first.inputs.size();
  };
  const auto is_flattened = [&](std::size_t input) { return is_reshaped(graph, input); };
  return std::ranges::all_of(concat.inputs, is_like_first) &&
         (first.kind == OperatorKind::concat || std::ranges::any_of(concat.inputs, is_flattened));
}

}  // namespace npuio::heads

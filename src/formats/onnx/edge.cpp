#include "formats/onnx/edge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "tensor/numeric.hpp"

namespace npuio::onnx {
namespace {

/// Layout operators between an edge and its Q or DQ node, in the direction of the data.
using Path = std::vector<const Node*>;
constexpr std::size_t kMaximumPathLength = 16;
constexpr std::size_t kMaximumVisitCount = 256;  // per input

bool is_layout(const Node& node) {
  constexpr auto kTypes =
      std::to_array<std::string_view>({"Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"});
  return !node.inputs.empty() && std::ranges::count(kTypes, node.type) > 0;
}

std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank) { return axis < 0 ? axis + rank : axis; }

/// The number of elements, or -1 if an extent is dynamic.
double count_elements(std::span<const std::int64_t> extents) {
  if (std::ranges::any_of(extents, [](auto extent) { return extent < 0; })) return -1;
  return std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies<double>{});
}

Shape get_permutation(const Node& transpose, std::size_t rank) {
  Shape identity(rank);
  std::iota(identity.begin(), identity.end(), 0);
  Shape order = transpose.integers("perm");
  if (order.empty()) order.assign(identity.rbegin(), identity.rend());
  if (!std::ranges::is_permutation(order, identity)) throw_corrupt_file("a Transpose has an invalid permutation");
  return order;
}

/// A list that older operator sets give as an attribute and newer ones as the second input.
std::optional<Shape> read_list_argument(const Graph& graph, const Node& node, std::string_view attribute) {
  if (node.input(1).empty()) return node.integers(attribute);
  const auto values = graph.constant(node.input(1));
  if (!values || values->size() > limits::kRank.maximum) return std::nullopt;
  Shape list;
  for (const double value : *values) list.push_back(numeric_cast<std::int64_t>(value));
  return list;
}

Shape apply_reshape(const Shape& shape, Shape target) {
  for (std::size_t axis = 0; axis < std::min(shape.size(), target.size()); ++axis) {
    if (target[axis] == 0) target[axis] = shape[axis];
  }
  if (const auto open = std::ranges::find(target, -1); open != target.end() && count_elements(shape) > 0) {
    *open = 1;
    *open =
        count_elements(target) > 0 ? numeric_cast<std::int64_t>(count_elements(shape) / count_elements(target)) : -1;
  }
  return target;
}

std::optional<Shape> compute_output_shape(const Graph& graph, const Node& node, const Shape& shape) {
  const auto rank = std::ssize(shape);
  Shape result;
  if (node.type == "Identity") return shape;
  if (node.type == "Transpose") {
    for (const auto axis : get_permutation(node, shape.size())) result.push_back(shape[axis]);
    return result;
  }
  if (node.type == "Flatten") {
    const Shape axis = node.integers("axis");
    const auto cut = std::clamp<std::int64_t>(axis.empty() ? 1 : normalize_axis(axis[0], rank), 0, rank);
    return Shape{numeric_cast<std::int64_t>(count_elements(std::span(shape).first(cut))),
                 numeric_cast<std::int64_t>(count_elements(std::span(shape).subspan(cut)))};
  }
  const auto list = read_list_argument(graph, node, node.type == "Reshape" ? "shape" : "axes");
  if (!list) return std::nullopt;
  if (node.type == "Reshape") return apply_reshape(shape, *list);
  const bool inserts = node.type == "Unsqueeze";
  const std::int64_t longer_rank = rank + (inserts ? std::ssize(*list) : 0);
  for (std::int64_t axis = 0, next = 0; axis < longer_rank; ++axis) {
    const bool listed =
        std::ranges::any_of(*list, [&](auto entry) { return normalize_axis(entry, longer_rank) == axis; });
    if (inserts && listed) {
      result.push_back(1);
    } else if (next < rank) {
      const std::int64_t extent = shape[next++];
      if (inserts || !(listed || (list->empty() && extent == 1))) result.push_back(extent);
    }
  }
  return result;
}

std::optional<Shape> find_shape(const Graph& graph, const std::string& value,
                                std::size_t depth = 0) {  // NOLINT(misc-no-recursion)
  if (auto declared = graph.declared_shape(value)) return declared;
  const Node* node = graph.producer(value);
  if (node == nullptr || depth > kMaximumPathLength || !(is_layout(*node) || node->type == "QuantizeLinear"))
    return std::nullopt;
  const auto before = find_shape(graph, node->input(0), depth + 1);
  return before && is_layout(*node) ? compute_output_shape(graph, *node, *before) : before;
}

/// Where an axis on one side of a layout operator is on the other; nothing if it does not survive whole.
std::optional<std::int64_t> map_axis(const Graph& graph, const Node& node, std::int64_t axis, bool forward) {
  if (node.type == "Identity") return axis;
  const auto from = find_shape(graph, forward ? node.inputs[0] : node.output);
  const auto to = find_shape(graph, forward ? node.output : node.inputs[0]);
  if (node.type == "Transpose") {
    const auto& either = from ? from : to;
    const Shape order = get_permutation(node, either ? either->size() : node.integers("perm").size());
    axis = normalize_axis(axis, std::ssize(order));
    if (axis < 0 || axis >= std::ssize(order)) return std::nullopt;
    return forward ? std::ranges::find(order, axis) - order.begin() : order[axis];
  }
  if (!from || !to) return std::nullopt;
  axis = normalize_axis(axis, std::ssize(*from));
  if (axis < 0 || axis >= std::ssize(*from)) return std::nullopt;
  const double inner = count_elements(std::span(*from).subspan(axis + 1));
  for (std::int64_t other = 0; other < std::ssize(*to); ++other) {
    if ((*to)[other] == (*from)[axis] && inner > 0 && count_elements(std::span(*to).subspan(other + 1)) == inner)
      return other;
  }
  return std::nullopt;
}

/// Reads the scale and zero point that are `node`'s inputs from `scale_position` on, as the edge tensor sees them.
std::optional<Quantization> read_quantization(const Graph& graph, const Node& node, std::size_t scale_position,
                                              const TensorDesc& edge, Path path, bool is_output) {
  const auto scales = graph.constant(node.input(scale_position));
  const Shape block_size = node.integers("block_size");
  if (!scales || scales->empty() || (!block_size.empty() && block_size[0] != 0)) return std::nullopt;
  const std::string zero_point = node.input(scale_position + 1);
  const auto zero_points = zero_point.empty() ? std::vector<double>(scales->size()) : graph.constant(zero_point);
  if (!zero_points) return std::nullopt;

  Quantization quantization{.scale = {scales->begin(), scales->end()}};
  for (const double value : *zero_points) quantization.zero_point.push_back(numeric_cast<std::int64_t>(value));
  if (scales->size() == 1) return quantization;

  const Shape attribute = node.integers("axis");
  std::optional<std::int64_t> axis = attribute.empty() ? 1 : attribute[0];
  if (!is_output) std::ranges::reverse(path);
  for (const Node* step : path) axis = axis ? map_axis(graph, *step, *axis, is_output) : axis;
  if (!axis || !edge.shape) return std::nullopt;
  quantization.axis = numeric_cast<int>(normalize_axis(*axis, std::ssize(*edge.shape)));
  return quantization;
}

/// Where `node` keeps the scale of its input `value`, if it has one. `floating` is about the edge tensor's type.
std::optional<std::size_t> find_input_scale_index(const Node& node, const std::string& value, bool floating) {
  const auto position = static_cast<std::size_t>(std::ranges::find(node.inputs, value) - node.inputs.begin());
  if (node.type == (floating ? "QuantizeLinear" : "DequantizeLinear"))
    return position == 0 ? std::optional(1) : std::nullopt;
  // QLinear operators take (tensor, scale, zero point) triples; QLinearConcat starts with its output's two.
  const std::size_t first = node.type == "QLinearConcat" ? 2 : 0;
  const bool has_triples = !floating && (node.type.starts_with("QLinear") || node.type == "QGemm");
  return has_triples && position % 3 == first ? std::optional(position + 1) : std::nullopt;
}

std::optional<std::size_t> find_output_scale_index(const Node& node, bool floating) {
  if (node.type == (floating ? "DequantizeLinear" : "QuantizeLinear")) return 1;
  if (floating || !node.type.starts_with("QLinear"))
    return !floating && node.type == "QGemm" ? std::optional(7) : std::nullopt;
  if (node.type == "QLinearConcat") return 0;
  return node.inputs.size() >= 7 ? 6 : 3;  // after two triples or one
}

void record_quantization(const std::optional<Quantization>& quantization, TensorDesc& edge,
                         std::vector<std::string>& warnings) {
  if (!is_float(edge.dtype)) {
    edge.quantization = quantization;
    if (!quantization) {
      warnings.push_back(
          fmt::format("the quantization of '{}' is unknown: the graph gives it no single constant scale "
                      "per tensor or per axis",
                      edge.name));
    }
  } else if (quantization) {
    // The tensor itself holds real values; this is the grid that the graph rounds them to.
    edge.vendor.emplace_back("graph_scale",
                             std::vector<double>(quantization->scale.begin(), quantization->scale.end()));
    edge.vendor.emplace_back("graph_zero_point", quantization->zero_point);
  }
}

}  // namespace

void trace_input(const Graph& graph, TensorDesc& input, std::vector<std::string>& warnings) {
  std::vector<std::optional<Quantization>> found;
  std::vector<Path> paths = {{}};
  for (std::size_t next = 0; next < std::min(paths.size(), kMaximumVisitCount); ++next) {
    const Path path = paths[next];
    const std::string& value = path.empty() ? input.name : path.back()->output;
    for (const Node* node : graph.consumers(value)) {
      if (paths.size() + found.size() > kMaximumVisitCount) break;
      if (const auto position = find_input_scale_index(*node, value, is_float(input.dtype))) {
        found.push_back(read_quantization(graph, *node, *position, input, path, false));
      } else if (is_layout(*node) && node->inputs[0] == value && path.size() < kMaximumPathLength) {
        paths.emplace_back(path).push_back(node);
      }
    }
  }
  if (found.empty()) return;
  record_quantization(std::ranges::count(found, found.front()) == std::ssize(found) ? found.front() : std::nullopt,
                      input, warnings);
}

void trace_output(const Graph& graph, TensorDesc& output, std::vector<std::string>& warnings) {
  Path path;
  const Node* node = graph.producer(output.name);
  if (node != nullptr && !node->name().empty()) {
    output.vendor.emplace_back("layer", node->name());
    output.vendor.emplace_back("layer_type", node->type);
    output.details.layer.name = node->name();
    output.details.layer.type = node->type;
  }
  for (; node != nullptr && is_layout(*node) && path.size() < kMaximumPathLength;
       node = graph.producer(node->inputs[0])) {
    path.insert(path.begin(), node);
  }
  if (node == nullptr) return;
  if (const auto position = find_output_scale_index(*node, is_float(output.dtype))) {
    record_quantization(read_quantization(graph, *node, *position, output, path, true), output, warnings);
  }
  for (std::size_t step = 0; node != nullptr && step < kMaximumPathLength;
       ++step, node = graph.producer(node->input(0))) {
    output.producer = node->type;
    if (!is_layout(*node) && !node->type.ends_with("uantizeLinear") && node->type != "Cast") break;
  }
}

}  // namespace npuio::onnx

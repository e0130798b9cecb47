#include "formats/onnx/graph.hpp"

namespace npuio::onnx {
namespace {

std::string read_first_text(ProtoReader message, std::uint64_t tag) { return message.next(tag) ? message.text() : ""; }

std::optional<ProtoReader> find_attribute(ProtoReader node, std::string_view name) {
  while (node.next(make_bytes_tag(5))) {
    if (read_first_text(node.message(), make_bytes_tag(1)) == name) return node.message();
  }
  return std::nullopt;
}

/// Counts ahead of parsing, so that a graph over a limit is rejected before it takes memory.
void check_counts(ProtoReader graph) {
  std::uint64_t tensors = 0;
  std::uint64_t others = 0;
  while (graph.next()) {
    const bool is_edge = graph.tag() == make_bytes_tag(11) || graph.tag() == make_bytes_tag(12);
    if (is_edge) limits::kTensors.check(++tensors);
    if (!is_edge) limits::kOperators.check(++others);
  }
}

/// A ConstantOfShape counts as its one repeated value.
bool is_constant(const Node* node) {
  return node != nullptr && (node->type == "Constant" || node->type == "ConstantOfShape");
}

Shape read_dims(ProtoReader tensor) {
  Shape dims;
  while (tensor.next()) {
    if (tensor.tag() == make_varint_tag(1) || tensor.tag() == make_bytes_tag(1))
      tensor.append_integers(dims, limits::kRank);
  }
  return dims;
}

}  // namespace

std::string Node::name() const { return read_first_text(fields, make_bytes_tag(3)); }

std::vector<std::int64_t> Node::integers(std::string_view attribute) const {
  std::vector<std::int64_t> values;
  for (auto field = find_attribute(fields, attribute); field && field->next();) {
    if (field->tag() == make_varint_tag(3) || field->tag() == make_varint_tag(8) || field->tag() == make_bytes_tag(8)) {
      field->append_integers(values, limits::kTensors);
    }
  }
  return values;
}

Graph::Graph(ProtoReader graph, const ModelFiles& files) : files_(&files) {
  check_counts(graph);
  while (graph.next()) {
    switch (graph.tag()) {
      case make_bytes_tag(1): add_node(graph.message()); break;
      case make_bytes_tag(2): name = graph.text(); break;
      case make_bytes_tag(10): description = graph.text(limits::kMetadataBytes); break;
      case make_bytes_tag(5):
        initializers_.emplace(read_first_text(graph.message(), make_bytes_tag(8)), graph.message());
        break;
      case make_bytes_tag(11):
      case make_bytes_tag(12):
        (graph.tag() == make_bytes_tag(11) ? inputs_ : outputs_).push_back(read_value_info(graph.message()));
        [[fallthrough]];
      case make_bytes_tag(13):
        declarations_.emplace(read_first_text(graph.message(), make_bytes_tag(1)), graph.message());
        break;
      case make_bytes_tag(15):
        if (ProtoReader sparse = graph.message(); sparse.next(make_bytes_tag(1))) {
          initializers_.emplace(read_first_text(sparse.message(), make_bytes_tag(8)), graph.message());
        }
        break;
      default: break;
    }
  }
}

void Graph::add_node(ProtoReader fields) {
  const std::size_t index = nodes_.size();
  Node& node = nodes_.emplace_back(Node{.fields = fields});
  while (fields.next()) {
    if (fields.tag() == make_bytes_tag(1)) {
      consumers_.emplace(node.inputs.emplace_back(fields.text()), index);
    } else if (fields.tag() == make_bytes_tag(2)) {
      const std::string& output = producers_.emplace(fields.text(), index).first->first;
      if (!node.output.empty() && node.outputs.empty()) node.outputs.push_back(node.output);
      if (!node.outputs.empty()) node.outputs.push_back(output);
      if (node.output.empty()) node.output = output;
    } else if (fields.tag() == make_bytes_tag(4)) {
      node.type = fields.text();
    }
    limits::kOperators.check(std::max(consumers_.size(), producers_.size()) / 4);
  }
}

const Node* Graph::producer(const std::string& value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? nullptr : &nodes_[found->second];
}

std::vector<const Node*> Graph::consumers(const std::string& value) const {
  std::vector<const Node*> nodes;
  for (auto [entry, end] = consumers_.equal_range(value); entry != end; ++entry)
    nodes.push_back(&nodes_[entry->second]);
  return nodes;
}

std::optional<std::vector<double>> Graph::constant(const std::string& value) const {
  const Node* node = producer(value);
  return node != nullptr && node->type == "ConstantOfShape" ? std::nullopt : read_stored_values(value);
}

std::optional<std::vector<double>> Graph::read_stored_values(const std::string& value) const {
  if (const auto found = initializers_.find(value); found != initializers_.end()) {
    return read_constant(found->second, *files_);
  }
  const Node* node = producer(value);
  if (!is_constant(node)) return std::nullopt;
  if (auto field = find_attribute(node->fields, "value"); field && field->next(make_bytes_tag(5))) {
    return read_constant(field->message(), *files_);
  }
  if (auto field = find_attribute(node->fields, "value_float"); field && field->next(make_fixed32_tag(2))) {
    return std::vector<double>{field->payload().get<float>(0)};
  }
  if (node->type == "ConstantOfShape") return std::vector<double>{0};
  const auto integers = node->integers("value_ints");
  return integers.empty() ? std::nullopt : std::optional(std::vector<double>(integers.begin(), integers.end()));
}

std::optional<Shape> Graph::find_constant_shape(const std::string& value) const {
  if (const auto found = initializers_.find(value); found != initializers_.end()) return read_dims(found->second);
  const Node* node = producer(value);
  if (!is_constant(node)) return std::nullopt;
  auto field = find_attribute(node->fields, "value");
  return field && field->next(make_bytes_tag(5)) ? read_dims(field->message()) : Shape{};
}

std::optional<Shape> Graph::declared_shape(const std::string& value) const {
  const auto found = declarations_.find(value);
  if (found == declarations_.end()) return std::nullopt;
  const auto extents = read_value_info(found->second).shape;
  if (!extents) return std::nullopt;
  Shape shape;
  for (const auto& extent : *extents) shape.push_back(extent.value);
  return shape;
}

}  // namespace npuio::onnx

// An index of a GraphProto: who makes and reads each value, and where each constant is stored.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/common/proto.hpp"
#include "formats/common/reader.hpp"

namespace npuio::onnx {

struct Node {
  std::string type;
  std::vector<std::string> inputs;
  std::string output;                ///< the first
  std::vector<std::string> outputs;  ///< all, for the operators that have several
  ProtoReader fields;

  /// Empty for an optional input that is left out.
  [[nodiscard]] std::string input(std::size_t position) const {
    return position < inputs.size() ? inputs[position] : "";
  }
  [[nodiscard]] std::string name() const;
  /// An attribute that is an integer or a list of them; empty if it is absent.
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view attribute) const;
};

class Graph {
 public:
  Graph(ProtoReader graph, const ModelFiles& files);

  std::string name;
  std::string description;

  [[nodiscard]] const std::vector<TensorDesc>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<TensorDesc>& outputs() const { return outputs_; }
  [[nodiscard]] bool has_initializer(const std::string& value) const { return initializers_.contains(value); }

  [[nodiscard]] const Node* producer(const std::string& value) const;
  [[nodiscard]] std::vector<const Node*> consumers(const std::string& value) const;

  /// The values of a small constant; nothing if `value` is computed at run time.
  [[nodiscard]] std::optional<std::vector<double>> constant(const std::string& value) const;
  /// The same, but a ConstantOfShape gives its one repeated value.
  [[nodiscard]] std::optional<std::vector<double>> read_stored_values(const std::string& value) const;
  /// The dimensions of an initializer or a constant operator's value, whose data is not read.
  [[nodiscard]] std::optional<Shape> find_constant_shape(const std::string& value) const;
  /// The shape that the graph declares for a value, with -1 for dynamic extents.
  [[nodiscard]] std::optional<Shape> declared_shape(const std::string& value) const;

 private:
  void add_node(ProtoReader fields);

  const ModelFiles* files_;
  std::vector<TensorDesc> inputs_;
  std::vector<TensorDesc> outputs_;
  std::vector<Node> nodes_;
  std::unordered_map<std::string, std::size_t> producers_;
  std::unordered_multimap<std::string, std::size_t> consumers_;
  std::unordered_map<std::string, ProtoReader> initializers_;
  std::unordered_map<std::string, ProtoReader> declarations_;
};

/// The values of a TensorProto, from the model or from a file beside it. Nothing for a large or unusual one.
std::optional<std::vector<double>> read_constant(ProtoReader tensor, const ModelFiles& files);

/// A ValueInfoProto.
TensorDesc read_value_info(ProtoReader info);

}  // namespace npuio::onnx

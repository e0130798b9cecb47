// ModelProto and the types of a graph's inputs and outputs. Field numbers are those of onnx.proto.
#include "formats/onnx/onnx.hpp"

#include <fmt/format.h>

#include "formats/common/proto.hpp"
#include "formats/onnx/edge.hpp"
#include "formats/onnx/graph.hpp"
#include "formats/onnx/tail.hpp"

namespace npuio::onnx {
namespace {

constexpr auto kIrVersion = make_varint_tag(1);
constexpr auto kGraph = make_bytes_tag(7);

void read_property(ProtoReader entry, Model& model, std::uint64_t& total_bytes) {
  std::string key;
  std::string value;
  while (entry.next()) {
    if (entry.tag() == make_bytes_tag(1)) key = entry.text();
    if (entry.tag() == make_bytes_tag(2)) value = entry.text(limits::kMetadataBytes);
  }
  constexpr std::uint64_t kEntryOverhead = 128;
  limits::kMetadataBytes.check(total_bytes += key.size() + value.size() + kEntryOverhead);
  model.metadata[key] = std::move(value);
}

/// The version of the standard operator set, or 0 for another domain's.
std::int64_t read_standard_opset(ProtoReader opset) {
  std::int64_t version = 0;
  while (opset.next()) {
    if (opset.tag() == make_bytes_tag(1) && !opset.text().empty() && opset.text() != "ai.onnx") return 0;
    if (opset.tag() == make_varint_tag(2)) version = opset.integer();
  }
  return version;
}

void read_interface(const Graph& graph, Model& model) {
  model.vendor.emplace_back("graph", graph.name);
  model.vendor.emplace_back("graph_description", graph.description);
  for (const TensorDesc& input : graph.inputs()) {
    // Old exporters list every weight as an input. Runtimes do not ask for those.
    if (!graph.has_initializer(input.name)) model.inputs.push_back(input);
  }
  model.outputs = graph.outputs();
  for (auto& input : model.inputs) trace_input(graph, input, model.warnings);
  for (auto& output : model.outputs) trace_output(graph, output, model.warnings);
  trace_tail(graph, model);
}

}  // namespace

bool recognises(const Source& source) {
  const auto tags = ProtoReader::read_leading_tags(source);
  return tags.contains(kIrVersion) && tags.contains(kGraph);
}

Model read(const ModelFiles& files) {
  Model model;
  model.format = "onnx";
  std::optional<ProtoReader> graph;
  std::int64_t ir_version = 0;
  std::optional<std::int64_t> opset;
  std::string producer;
  std::string producer_version;
  std::uint64_t metadata_bytes = 0;
  for (ProtoReader field(files.bytes); field.next();) {
    switch (field.tag()) {
      case kIrVersion: ir_version = field.integer(); break;
      case make_bytes_tag(2): producer = field.text(); break;
      case make_bytes_tag(3): producer_version = field.text(); break;
      case make_bytes_tag(4): model.vendor.emplace_back("domain", field.text()); break;
      case make_varint_tag(5): model.vendor.emplace_back("model_version", field.integer()); break;
      case make_bytes_tag(6): model.vendor.emplace_back("description", field.text(limits::kMetadataBytes)); break;
      case kGraph: graph = field.message(); break;
      case make_bytes_tag(8): opset = std::max(opset.value_or(0), read_standard_opset(field.message())); break;
      case make_bytes_tag(14): read_property(field.message(), model, metadata_bytes); break;
      default: break;
    }
    limits::kNesting.check(model.vendor.size());
  }
  if (!graph || (!opset && ir_version >= 3)) throw_corrupt_file("the ONNX model has no operator set");
  model.vendor.insert(model.vendor.begin(), {{"producer", producer}, {"producer_version", producer_version}});
  model.vendor.emplace_back("ir_version", ir_version);
  if (opset.value_or(0) > 0) model.vendor.emplace_back("opset", opset.value_or(0));
  read_interface(Graph(*graph, files), model);
  return model;
}

}  // namespace npuio::onnx

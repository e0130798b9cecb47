// The inputs and outputs of an xmodel's whole graph, and of each part that a runner runs.
#include "formats/xmodel/xmodel.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "formats/xmodel/tail.hpp"
#include "formats/xmodel/tensor.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/text.hpp"

namespace npuio::xmodel {
namespace {

/// VART 2.5 and later list tensors by name, bytewise.
void sort_by_name(Interface& interface) {
  std::ranges::stable_sort(interface.inputs, {}, &TensorDesc::name);
  std::ranges::stable_sort(interface.outputs, {}, &TensorDesc::name);
}

class Describer {
 public:
  /// From Vitis AI 1.4 on, placement is on the DPU's side of an upload or a download.
  TensorDesc input(const Op& op, const Op& reader) { return describe(op, reader.type == "upload" ? &reader : &op); }
  TensorDesc output(const Op& op) {
    return describe(op, op.type == "download" && !op.inputs.empty() ? op.inputs[0] : &op);
  }

  TensorDesc describe(const Op& op, const Op* placement) {
    limits::kTensors.check(++count_);
    TensorDesc desc = describe_tensor(op, placement);
    limits::kMetadataBytes.check(name_bytes_ += desc.name.size() + desc.producer.size());
    return desc;
  }

 private:
  std::uint64_t count_ = 0;
  std::uint64_t name_bytes_ = 0;
};

Subgraph describe_unit(const Unit& unit, Describer& describer) {
  Subgraph subgraph;
  subgraph.name = unit.name;
  subgraph.device = attribute_or<std::string>(unit.attributes, "device", "") == "DPU" ? Device::npu : Device::cpu;
  subgraph.vendor = unit.attributes;
  for (auto& [key, value] : subgraph.vendor) {
    const auto* number = std::get_if<std::int64_t>(&value);
    if (key == "dpu_fingerprint" && number != nullptr)
      value = fmt::format("{:#x}", static_cast<std::uint64_t>(*number));
  }
  std::set<const Op*> seen;
  std::set<std::string_view> types;
  for (const Op* op : unit.ops) {
    const auto is_outside = [&](const Op* other) { return other->unit != op->unit; };
    for (const Op* input : op->inputs) {
      if (is_outside(input) && seen.insert(input).second) subgraph.inputs.push_back(describer.input(*input, *op));
    }
    if (op->readers.empty() || std::ranges::any_of(op->readers, is_outside))
      subgraph.outputs.push_back(describer.output(*op));
    types.insert(op->type);
  }
  if (subgraph.device == Device::cpu) {
    subgraph.operator_types.assign(types.begin(), types.end());
    subgraph.vendor.emplace_back("op_types", fmt::format("{}", fmt::join(types, ",")));
  }
  subgraph.only_dequantizes = types == std::set<std::string_view>{"fix2float"};
  if (subgraph.only_dequantizes) subgraph.vendor.emplace_back("only_dequantizes", true);
  sort_by_name(subgraph);
  return subgraph;
}

void describe_model(const Graph& graph, Model& model) {
  for (const Subgraph& subgraph : model.subgraphs) {
    const Attribute* target = find_attribute(subgraph.vendor, "dpu_name");
    if (target != nullptr && model.vendor.empty()) model.vendor.emplace_back("target", *target);
  }
  const auto libraries = attribute_or<std::string>(graph.attributes, "libs_info", "");
  for (const auto library : split(libraries, ',')) {
    if (library.starts_with("xcompiler") && find_attribute(model.vendor, "toolkit") == nullptr) {
      model.vendor.emplace_back("toolkit", std::string(library.substr(0, library.find(' '))));
    }
  }
  model.vendor.emplace_back("graph", graph.name);
  if (const Attribute* origin = find_attribute(graph.attributes, "origin"))
    model.vendor.emplace_back("source_framework", *origin);
  if (const Attribute* returned = find_attribute(graph.attributes, "return_ops"))
    model.vendor.emplace_back("return_ops", *returned);
}

void add_warnings(const Graph& graph, Model& model) {
  if (graph.units.empty())
    model.warnings.emplace_back(
        "this xmodel is quantized but not compiled, so no DPU can run it; compile it with vai_c_xir");
  const auto is_padded = [](const TensorDesc& desc) {
    return size_of(desc.dtype) > 0 && desc.has_fixed_shape() &&
           (!desc.memory || desc.memory->bytes / size_of(desc.dtype) != checked_product(desc.fixed_shape()));
  };
  if (std::ranges::any_of(model.subgraphs,
                          [&](const Subgraph& part) { return std::ranges::any_of(part.outputs, is_padded); })) {
    model.warnings.emplace_back(
        "some outputs are padded in the DPU's memory; whether the runtime removes that padding is unknown");
  }
}

}  // namespace

bool recognises(const Source& source) {
  const auto tags = ProtoReader::read_leading_tags(source);
  return source.has_at(0, "\x0a") && tags.contains(make_bytes_tag(5)) &&
         std::ranges::all_of(tags, [](std::uint64_t tag) {
           return tag == make_bytes_tag(1) || tag == make_bytes_tag(5) || tag == make_bytes_tag(10) ||
                  tag == make_bytes_tag(11) || tag == make_bytes_tag(101);
         });
}

Model read(const ModelFiles& files) {
  const Graph graph = read_graph(files.bytes);
  Model model;
  model.format = "xmodel";
  Describer describer;
  for (const Op& op : graph.ops) {
    if (op.type == "data" || op.type == "data-fix") model.inputs.push_back(describer.describe(op, nullptr));
    if (op.readers.empty()) model.outputs.push_back(describer.describe(op, nullptr));
  }
  if (graph.ops.size() == 1 && model.outputs[0].name == "dummy_data") {
    fail(
        "this xmodel is a container for Vitis AI's RNN runner and records no real inputs or outputs; inspect the "
        "source model");
  }
  sort_by_name(model);
  trace_tail(graph, model);
  for (const Unit& unit : graph.units) {
    // A USER subgraph only holds the graph's inputs.
    if (attribute_or<std::string>(unit.attributes, "device", "") != "USER")
      model.subgraphs.push_back(describe_unit(unit, describer));
  }
  describe_model(graph, model);
  add_warnings(graph, model);
  return model;
}

}  // namespace npuio::xmodel

#include "meaning/subgraph_chain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "formats/common/reader.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

bool has_cpu_operators(const Subgraph& part) { return part.device == Device::cpu && !part.only_dequantizes; }

std::string format_npu_indices(const Model& model) {
  std::vector<std::string> indices;
  for (std::size_t index = 0; index < model.subgraphs.size(); ++index) {
    if (model.subgraphs[index].device == Device::npu) indices.push_back(std::to_string(index));
  }
  return format_quoted_list(indices);
}

/// An NPU output that the CPU only dequantizes gets the model's name for the result as an alias, and its meaning.
void add_model_names(const Model& model, SubgraphChain& chain) {
  for (const TensorDesc& output : model.outputs) {
    const auto found = std::ranges::find(chain.outputs, get_device_tensor_name(output), &TensorDesc::name);
    if (found == chain.outputs.end()) continue;
    add_alias(*found, output.name);
    found->meaning = output.meaning;
  }
}

SubgraphChain build_chain(const Model& model) {
  SubgraphChain chain;
  std::set<std::string> seen_names;
  std::set<std::string> consumed_names;
  for (const Subgraph& part : model.subgraphs) {
    if (part.device == Device::cpu) continue;
    chain.parts.push_back(part);
    for (const auto& input : part.inputs) {
      if (seen_names.insert(input.name).second) chain.inputs.push_back(input);
      consumed_names.insert(input.name);
    }
    for (const auto& output : part.outputs) seen_names.insert(chain.outputs.emplace_back(output).name);
  }
  const auto is_model_output = [&](const TensorDesc& desc) {
    return std::ranges::any_of(model.outputs,
                               [&](auto& output) { return get_device_tensor_name(output) == desc.name; });
  };
  std::erase_if(chain.outputs,
                [&](const TensorDesc& desc) { return consumed_names.contains(desc.name) && !is_model_output(desc); });
  return chain;
}

}  // namespace

bool needs_cpu(const Model& model) { return std::ranges::any_of(model.subgraphs, has_cpu_operators); }

SubgraphChain find_subgraph_chain(const Model& model, const std::optional<std::string>& subgraph) {
  if (model.subgraphs.empty() && subgraph)
    fail("the model is not split, so it has no subgraph '{}'; leave that option out", *subgraph);
  if (model.subgraphs.empty()) return {model, {}};
  SubgraphChain chain;
  if (subgraph) {
    for (std::size_t index = 0; const Subgraph& part : model.subgraphs) {
      if ((std::to_string(index++) == *subgraph || part.name == *subgraph) && part.device == Device::npu)
        chain = {part, {part}};
    }
    if (chain.parts.empty())
      fail("'{}' is not an NPU subgraph; choose one of {}", *subgraph, format_npu_indices(model));
  } else if (needs_cpu(model)) {
    std::vector<std::string> names;
    for (const Subgraph& part : model.subgraphs) {
      if (!has_cpu_operators(part)) continue;
      const std::string types = fmt::format("{}", fmt::join(part.operator_types, ","));
      names.push_back(fmt::format("{} ({})", part.name, types.empty() ? "operators" : types));
    }
    fail(
        "part of the model runs on the CPU, in {}; choose an NPU subgraph (subgraph, or --subgraph: {}) and compute "
        "the rest yourself",
        format_quoted_list(names), format_npu_indices(model));
  } else {
    chain = build_chain(model);
  }
  add_model_names(model, chain);
  return chain;
}

SubgraphChain find_device_tensors(const Model& model, const std::optional<std::string>& subgraph) {
  const bool has_one = std::ranges::count(model.subgraphs, Device::npu, &Subgraph::device) == 1;
  if (subgraph || !has_one) return find_subgraph_chain(model, subgraph);
  return find_subgraph_chain(model, std::to_string(std::ranges::find(model.subgraphs, Device::npu, &Subgraph::device) -
                                                   model.subgraphs.begin()));
}

}  // namespace npuio

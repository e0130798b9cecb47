// Which tensors of a split model are the NPU's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "npuio/model.hpp"

namespace npuio {

/// NPU subgraphs that run one after the other, and the tensors at the ends of that chain.
struct SubgraphChain : Interface {
  std::vector<Subgraph> parts;  ///< empty if the model is not split
};

/// One chosen subgraph, by name or index; or all NPU subgraphs, if the CPU has nothing to do but dequantize.
/// Otherwise it throws a message that names the CPU's subgraphs.
SubgraphChain find_subgraph_chain(const Model& model, const std::optional<std::string>& subgraph);

/// The same for files of device bytes, where a model's only NPU subgraph needs no choosing.
SubgraphChain find_device_tensors(const Model& model, const std::optional<std::string>& subgraph);

bool needs_cpu(const Model& model);

}  // namespace npuio

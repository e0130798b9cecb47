#pragma once

#include "formats/xmodel/graph.hpp"
#include "npuio/model.hpp"

namespace npuio::xmodel {

/// Records the last operators before the model's outputs.
void trace_tail(const Graph& graph, Model& model);

}  // namespace npuio::xmodel

#pragma once

#include "formats/onnx/graph.hpp"

namespace npuio::onnx {

/// Records the last operators before the model's outputs.
void trace_tail(const Graph& graph, Model& model);

}  // namespace npuio::onnx

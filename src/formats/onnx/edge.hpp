// What the operators at a graph's edge say about its inputs and outputs.
#pragma once

#include "formats/onnx/graph.hpp"

namespace npuio::onnx {

/// Sets the quantization from the operators that read the input, looking through layout operators.
void trace_input(const Graph& graph, TensorDesc& input, std::vector<std::string>& warnings);

/// Sets the quantization and the producer from the operators that make the output.
void trace_output(const Graph& graph, TensorDesc& output, std::vector<std::string>& warnings);

}  // namespace npuio::onnx

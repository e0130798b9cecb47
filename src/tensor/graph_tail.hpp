// The last operators and constants before a model's outputs, in a form that no format owns.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/describe.hpp"

namespace npuio {

enum class OperatorKind : std::uint8_t {
  unknown,  ///< also a model's input, and whatever is beyond the walk's limit
  constant,
  range,    ///< 0, 1, 2, ... of a dynamic length
  convert,  ///< changes at most the dtype or the quantization
  reshape,  ///< moves, pads or repeats values
  slice,
  gather,
  concat,
  merge,     ///< takes each value from one of its inputs
  weighted,  ///< a convolution or a dense layer
  transposed_convolution,
  batch_normalization,
  rectifier,  ///< ReLU and its relatives
  clip,
  sigmoid,
  softmax,
  log_softmax,
  add,
  subtract,
  multiply,
  divide,
  negate,
  square,
  exponential,
  trigonometric,
  resize,
  pool,
  reduce_sum,
  reduce_max,
  arg_max,  ///< also the indices of a top-k
  top_k,
  detection,  ///< box decoding and NMS in one operator
};

struct GraphNode {
  OperatorKind kind = OperatorKind::unknown;
  std::string type;                 ///< as the format spells it
  std::vector<std::size_t> inputs;  ///< the nodes that give its data; all come before this one
  std::int64_t element_count = 0;   ///< 0 if unknown
  std::int64_t width = 0;           ///< a weighted layer's output channels, or a slice's length; 0 if unknown
  std::optional<double> magnitude;  ///< a constant's largest absolute value
  std::optional<RealRange> range;   ///< if the result is quantized
};

struct GraphTail {
  std::vector<GraphNode> nodes;
  std::vector<std::size_t> output_nodes;  ///< one for each of the model's outputs
  std::vector<std::string> output_names;  ///< likewise, as the file names them
};

/// The kind of an operator, in any format's spelling.
OperatorKind classify_operator(std::string_view type);

}  // namespace npuio

#pragma once

#include "formats/xmodel/graph.hpp"

namespace npuio::xmodel {

/// The tensor that `op` makes. `placement` is the op whose tensor gives its address in the DPU's memory, if any.
TensorDesc describe_tensor(const Op& op, const Op* placement);

/// A name without the decorations that the quantizer and the compiler add.
std::string clean_name(std::string_view name);

}  // namespace npuio::xmodel

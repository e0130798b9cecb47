// The last operators before an RKNN model's outputs. Constants are stored in a form that npuio does not read.
#pragma once

#include "formats/common/document.hpp"
#include "formats/common/flatbuffer.hpp"
#include "npuio/model.hpp"

namespace npuio::rknn {

void trace_toolkit1_tail(const Document& json, Model& model);
void trace_toolkit2_tail(const FlatTable& graph, Model& model);

}  // namespace npuio::rknn

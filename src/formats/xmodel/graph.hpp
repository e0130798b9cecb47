// The parts of XIR's graph that describe inputs and outputs. Field numbers are those of graph_proto_v2.proto.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/common/proto.hpp"
#include "npuio/tensor.hpp"

namespace npuio::xmodel {

struct Op {
  std::string name;
  std::string type;
  ProtoReader fields;
  std::vector<const Op*> inputs;
  std::vector<const Op*> readers;
  int unit = -1;  ///< index of the root's child that holds it
};

/// A direct child of the root subgraph: what one runner runs.
struct Unit {
  std::string name;
  Attributes attributes;
  std::vector<const Op*> ops;
};

struct Tensor {
  std::string name;
  Shape shape;
  std::int64_t type_code = 0;
  std::int64_t bits = 0;  ///< 0 in files from Vitis AI 1.1
  Attributes attributes;
};

struct Graph {
  std::string name;
  Attributes attributes;
  std::deque<Op> ops;
  std::vector<Unit> units;
};

/// The result refers to `source`.
Graph read_graph(const Source& source);
Tensor read_tensor(const Op& op);
Attributes read_attributes(const Op& op);

}  // namespace npuio::xmodel

// TFLite, with Edge TPU and Vela builds. Slots are those of TensorFlow Lite's schema.fbs.
#include "formats/tflite/tflite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "formats/common/flatbuffer.hpp"
#include "formats/common/graph_tracer.hpp"
#include "tensor/describe.hpp"

namespace npuio::tflite {
namespace {

enum ModelSlot : std::uint8_t { kOperatorCodes = 1, kGraphs = 2, kDescription = 3, kBuffers = 4, kSignatures = 7 };
enum GraphSlot : std::uint8_t { kTensors = 0, kInputs = 1, kOutputs = 2, kOperators = 3 };
enum TensorSlot : std::uint8_t {
  kShape = 0,
  kType = 1,
  kBuffer = 2,
  kName = 3,
  kQuantization = 4,
  kIsVariable = 5,
  kShapeSignature = 7,
  kHasRank = 8
};
enum OperatorSlot : std::uint8_t { kCodeIndex = 0, kReads = 1, kWrites = 2, kCustomOptions = 5 };

constexpr std::array kTypes = {
    DType::float32,  DType::float16, DType::int32,     DType::uint8,         DType::int64,      DType::string,
    DType::boolean,  DType::int16,   DType::complex64, DType::int8,          DType::float64,    DType::complex128,
    DType::uint64,   DType::unknown, DType::unknown,   DType::uint32,        DType::uint16,     DType::int4,
    DType::bfloat16, DType::int2,    DType::uint4,     DType::float8_e4m3fn, DType::float8_e5m2};

using Indices = std::vector<std::int32_t>;

struct Operator {
  std::string type;
  Indices reads;
  Indices writes;

  [[nodiscard]] bool on_npu() const { return type == "edgetpu-custom-op" || type == "ethos-u"; }
  [[nodiscard]] bool is_data_movement() const {
    return type == "RESHAPE" || type == "SQUEEZE" || type == "TRANSPOSE" || type == "CAST" ||
           type.ends_with("QUANTIZE");
  }
};

struct BuiltinOperator {
  int code;
  std::string_view name;
};
/// Those that say something about an output.
constexpr auto kBuiltinOperators = std::to_array<BuiltinOperator>({{0, "ADD"},
                                                                   {1, "AVERAGE_POOL_2D"},
                                                                   {2, "CONCATENATION"},
                                                                   {3, "CONV_2D"},
                                                                   {4, "DEPTHWISE_CONV_2D"},
                                                                   {6, "DEQUANTIZE"},
                                                                   {9, "FULLY_CONNECTED"},
                                                                   {11, "L2_NORMALIZATION"},
                                                                   {14, "LOGISTIC"},
                                                                   {17, "MAX_POOL_2D"},
                                                                   {18, "MUL"},
                                                                   {19, "RELU"},
                                                                   {21, "RELU6"},
                                                                   {22, "RESHAPE"},
                                                                   {23, "RESIZE_BILINEAR"},
                                                                   {25, "SOFTMAX"},
                                                                   {34, "PAD"},
                                                                   {36, "GATHER"},
                                                                   {39, "TRANSPOSE"},
                                                                   {40, "MEAN"},
                                                                   {41, "SUB"},
                                                                   {42, "DIV"},
                                                                   {43, "SQUEEZE"},
                                                                   {45, "STRIDED_SLICE"},
                                                                   {47, "EXP"},
                                                                   {48, "TOPK_V2"},
                                                                   {49, "SPLIT"},
                                                                   {50, "LOG_SOFTMAX"},
                                                                   {53, "CAST"},
                                                                   {54, "PRELU"},
                                                                   {56, "ARG_MAX"},
                                                                   {59, "NEG"},
                                                                   {64, "SELECT"},
                                                                   {65, "SLICE"},
                                                                   {66, "SIN"},
                                                                   {67, "TRANSPOSE_CONV"},
                                                                   {69, "TILE"},
                                                                   {70, "EXPAND_DIMS"},
                                                                   {74, "SUM"},
                                                                   {78, "POW"},
                                                                   {82, "REDUCE_MAX"},
                                                                   {83, "PACK"},
                                                                   {88, "UNPACK"},
                                                                   {90, "FLOOR_DIV"},
                                                                   {92, "SQUARE"},
                                                                   {95, "FLOOR_MOD"},
                                                                   {96, "RANGE"},
                                                                   {97, "RESIZE_NEAREST_NEIGHBOR"},
                                                                   {98, "LEAKY_RELU"},
                                                                   {102, "SPLIT_V"},
                                                                   {107, "GATHER_ND"},
                                                                   {108, "COS"},
                                                                   {114, "QUANTIZE"},
                                                                   {117, "HARD_SWISH"},
                                                                   {123, "SELECT_V2"},
                                                                   {126, "BATCH_MATMUL"},
                                                                   {130, "BROADCAST_TO"}});

std::string read_operator_type(const FlatTable& code) {
  const int builtin = std::max<int>(code.number<std::int8_t>(0), code.number<std::int32_t>(3));
  constexpr int kCustom = 32;
  if (builtin == kCustom) return code.text(1);
  const auto* found = std::ranges::find(kBuiltinOperators, builtin, &BuiltinOperator::code);
  return found == kBuiltinOperators.end() ? "" : std::string(found->name);
}

/// Moves an operator's data operand to the front, where the schema puts an axis, a shape or a condition first.
std::vector<TensorId> get_data_operands(const Operator& op) {
  std::size_t first = 0;
  if (op.type == "SPLIT" || op.type.starts_with("SELECT")) first = 1;
  if (op.type == "TRANSPOSE_CONV") first = 2;
  return {op.reads.begin() + static_cast<std::ptrdiff_t>(std::min(first, op.reads.size())), op.reads.end()};
}

std::optional<Quantization> read_quantization(const FlatTable& table) {
  Quantization quantization{table.numbers<float>(2, limits::kOperators),
                            table.numbers<std::int64_t>(3, limits::kOperators)};
  if (quantization.scale.empty() || quantization.scale == std::vector{0.0F}) return std::nullopt;
  if (quantization.zero_point.size() <= 1) {
    quantization.zero_point.resize(quantization.scale.size(),
                                   quantization.zero_point.empty() ? 0 : quantization.zero_point[0]);
  }
  if (quantization.scale.size() > 1) quantization.axis = table.number<std::int32_t>(6);
  return quantization;
}

class Graph {
 public:
  Graph(const FlatTable& root, std::int64_t index) : table_(root.at(kGraphs, index)) {
    limits::kOperators.check(table_.count(kTensors));
    for (const FlatTable& entry : table_.tables(kOperators, limits::kOperators)) {
      operators_.push_back({read_operator_type(root.at(kOperatorCodes, entry.number<std::uint32_t>(kCodeIndex))),
                            entry.numbers<std::int32_t>(kReads, limits::kTensors),
                            entry.numbers<std::int32_t>(kWrites, limits::kTensors)});
      for (const auto tensor : operators_.back().writes) producers_[tensor] = operators_.size() - 1;
      static_cast<void>(entry.bytes(kCustomOptions));  // an Edge TPU's program: verifies that it is all there
    }
  }

  [[nodiscard]] Indices edge(GraphSlot side) const { return table_.numbers<std::int32_t>(side, limits::kTensors); }

  [[nodiscard]] static TensorDesc read_tensor(const FlatTable& tensor) {
    TensorDesc desc{.name = tensor.text(kName), .name_origin = Origin::file};
    desc.dtype = dtype_from_code(kTypes, tensor.number<std::int8_t>(kType));
    if (desc.dtype == DType::string) desc.kind = TensorKind::string;
    if (desc.dtype == DType::unknown) desc.kind = TensorKind::other;

    const Shape shape = tensor.numbers<std::int32_t, std::int64_t>(kShape, limits::kRank);
    const Shape signature = tensor.numbers<std::int32_t, std::int64_t>(kShapeSignature, limits::kRank);
    // An empty shape is a scalar only where the file says so; older ones leave it for the runtime to compute.
    if (!shape.empty() || tensor.number<std::uint8_t>(kHasRank) != 0)
      desc.shape = to_extents(signature.empty() ? shape : signature);
    set_dense_layout(desc);
    const auto quantization = tensor.table(kQuantization);
    if (quantization && (is_integer(desc.dtype) || desc.dtype == DType::int4))
      desc.quantization = read_quantization(*quantization);
    return desc;
  }

  [[nodiscard]] TensorDesc describe(std::int32_t index) const {
    limits::kTensors.check(++described_);
    const FlatTable tensor = table_.at(kTensors, index);
    TensorDesc desc = read_tensor(tensor);
    const Shape shape = tensor.numbers<std::int32_t, std::int64_t>(kShape, limits::kRank);
    const Shape signature = tensor.numbers<std::int32_t, std::int64_t>(kShapeSignature, limits::kRank);
    desc.vendor.emplace_back("tensor_index", std::int64_t{index});
    if (!signature.empty() && signature != shape) desc.vendor.emplace_back("default_shape", shape);
    add_producer(index, desc);
    return desc;
  }

  [[nodiscard]] std::vector<TensorDesc> describe(const Indices& indices) const {
    std::vector<TensorDesc> tensors;
    for (const auto index : indices) tensors.push_back(describe(index));
    return tensors;
  }

  void trace_tail(const FlatTable& root, Model& model) const {
    const Indices inputs = edge(kInputs);
    const Indices outputs = edge(kOutputs);
    ConstantBudget budget;
    const auto trace = [&](TensorId id) -> TracedTensor {
      const auto index = static_cast<std::int32_t>(id);
      if (producers_.contains(index)) return trace_operator(index);
      if (std::ranges::count(inputs, index) > 0) return {};
      return {trace_constant(root, table_.at(kTensors, index), budget)};
    };
    trace_graph_tail(std::vector<TensorId>(outputs.begin(), outputs.end()), trace, model);
  }

  [[nodiscard]] const Operator* npu_operator() const {
    const auto found = std::ranges::find_if(operators_, &Operator::on_npu);
    return found == operators_.end() ? nullptr : &*found;
  }

  /// Cuts the operators into runs for one device: an NPU operator stands alone.
  [[nodiscard]] std::vector<Subgraph> split() const {
    std::map<std::int32_t, std::size_t> last_read;
    for (std::size_t at = 0; at < operators_.size(); ++at) {
      for (const auto tensor : operators_[at].reads) last_read[tensor] = at;
    }
    for (const auto tensor : edge(kOutputs)) last_read[tensor] = operators_.size();
    const Indices inputs = edge(kInputs);
    const std::set<std::int32_t> graph_inputs(inputs.begin(), inputs.end());

    std::vector<Subgraph> parts;
    for (std::size_t first = 0, end = 1; first < operators_.size(); first = end++) {
      const bool on_npu = operators_[first].on_npu();
      while (!on_npu && end < operators_.size() && !operators_[end].on_npu()) ++end;
      Subgraph& part = parts.emplace_back();
      part.name = fmt::format("{}_{}", on_npu ? operators_[first].type : "cpu", parts.size() - 1);
      part.device = on_npu ? Device::npu : Device::cpu;
      std::set<std::int32_t> seen;
      for (const Operator& op : std::span(operators_).subspan(first, end - first)) {
        for (const auto tensor : op.reads) {
          const bool is_produced_earlier =
              producers_.contains(tensor) ? producers_.at(tensor) < first : graph_inputs.contains(tensor);
          if (is_produced_earlier && seen.insert(tensor).second) part.inputs.push_back(describe(tensor));
        }
        for (const auto tensor : op.writes) {
          if (last_read[tensor] >= end) part.outputs.push_back(describe(tensor));
        }
      }
    }
    return parts;
  }

 private:
  static GraphNode trace_constant(const FlatTable& root, const FlatTable& tensor, ConstantBudget& budget) {
    const TensorDesc desc = read_tensor(tensor);
    const Quantization quantization = desc.quantization.value_or(Quantization::per_tensor(1));
    GraphNode node{.kind = OperatorKind::constant,
                   .element_count = desc.has_fixed_shape() ? count_known_elements(desc.fixed_shape()) : 1};
    if (quantization.axis) return node;
    const Bytes bytes = root.at(kBuffers, tensor.number<std::uint32_t>(kBuffer)).bytes(0);
    node.magnitude = budget.read_magnitude(bytes, desc.dtype, static_cast<double>(quantization.zero_point[0]));
    if (node.magnitude) *node.magnitude *= quantization.scale[0];
    return node;
  }

  [[nodiscard]] TracedTensor trace_operator(std::int32_t index) const {
    const Operator& op = operators_[producers_.at(index)];
    const FlatTable tensor = table_.at(kTensors, index);
    const TensorDesc desc = read_tensor(tensor);
    desc.validate();
    const Shape shape = tensor.numbers<std::int32_t, std::int64_t>(kShape, limits::kRank);
    GraphNode node{.kind = classify_operator(op.type), .type = op.type, .range = real_range(desc)};
    if (!shape.empty()) node.element_count = count_known_elements(shape);
    if (node.kind == OperatorKind::weighted && !shape.empty()) node.width = shape.back();
    if (node.kind == OperatorKind::top_k && index != op.writes[0]) node.kind = OperatorKind::arg_max;
    return {std::move(node), get_data_operands(op)};
  }

  void add_producer(std::int32_t tensor, TensorDesc& desc) const {
    constexpr int kMaximumStepCount = 16;
    for (int step = 0; step < kMaximumStepCount && producers_.contains(tensor); ++step) {
      const Operator& op = operators_[producers_.at(tensor)];
      if (op.is_data_movement() && !op.reads.empty()) {
        tensor = op.reads[0];
        continue;
      }
      desc.producer = op.type;
      if (op.writes.size() > 1) {
        desc.details.layer.output_index = std::ranges::find(op.writes, tensor) - op.writes.begin();
        desc.vendor.emplace_back("producer_output", *desc.details.layer.output_index);
      }
      return;
    }
  }

  FlatTable table_;
  std::vector<Operator> operators_;
  std::map<std::int32_t, std::size_t> producers_;
  mutable std::uint64_t described_ = 0;
};

/// Variable tensors hold the state of operators such as LSTM and SVDF.
std::int64_t count_variable_tensors(const FlatTable& root) {
  std::int64_t count = 0;
  for (const FlatTable& graph : root.tables(kGraphs, limits::kTensors)) {
    for (const FlatTable& tensor : graph.tables(kTensors, limits::kOperators))
      count += tensor.number<std::uint8_t>(kIsVariable) != 0 ? 1 : 0;
  }
  return count;
}

/// Weights are stored at the end of the file, where truncation would otherwise go unnoticed. Only their lengths are
/// read.
void check_complete(const FlatTable& root, const Source& file) {
  for (const FlatTable& buffer : root.tables(kBuffers, limits::kOperators)) {
    static_cast<void>(buffer.bytes(0));
    file.require(buffer.number<std::uint64_t>(1), buffer.number<std::uint64_t>(2));
  }
  for (const FlatTable& code : root.tables(kOperatorCodes, limits::kOperators)) read_operator_type(code);
  for (const FlatTable& graph : root.tables(kGraphs, limits::kTensors)) {
    for (const FlatTable& tensor : graph.tables(kTensors, limits::kOperators)) {
      static_cast<void>(tensor.bytes(kName));
      static_cast<void>(tensor.count(kShape));
    }
  }
}

std::vector<TensorDesc> read_signature_side(const FlatTable& signature, int slot, const Graph& graph) {
  std::vector<TensorDesc> tensors;
  for (const FlatTable& entry : signature.tables(slot, limits::kTensors)) {
    add_alias(tensors.emplace_back(graph.describe(entry.number<std::int32_t>(1))), entry.text(0));
  }
  return tensors;
}

void copy_aliases(const std::vector<TensorDesc>& from, std::vector<TensorDesc>& to) {
  std::map<std::string_view, const TensorDesc*> by_name;
  for (const auto& desc : from) by_name[desc.name] = &desc;
  for (auto& desc : to) {
    if (desc.name.empty() || !by_name.contains(desc.name)) continue;
    for (const auto& alias : by_name[desc.name]->aliases) add_alias(desc, alias);
  }
}

void read_signatures(const FlatTable& root, std::map<std::int64_t, Graph>& graphs, Model& model) {
  constexpr Limit kSignatureCount{256, "the number of signatures"};
  std::uint64_t tensors = 0;
  for (const FlatTable& entry : root.tables(kSignatures, kSignatureCount)) {
    limits::kTensors.check(tensors += entry.count(0) + entry.count(1));
    const std::int64_t index = entry.number<std::uint32_t>(4);
    const Graph& graph = graphs.try_emplace(index, root, index).first->second;
    Signature& signature = model.signatures.emplace_back();
    signature.name = entry.text(2);
    signature.graph_index = index;
    signature.inputs = read_signature_side(entry, 0, graph);
    signature.outputs = read_signature_side(entry, 1, graph);
    if (index != 0) continue;
    copy_aliases(signature.inputs, model.inputs);
    copy_aliases(signature.outputs, model.outputs);
  }
}

}  // namespace

bool recognises(const Source& source) { return source.has_at(4, "TFL3"); }

Model read(const ModelFiles& files) {
  FlatBuffer buffer(files.bytes);
  const FlatTable root = buffer.root();
  check_complete(root, files.bytes);
  std::map<std::int64_t, Graph> graphs;
  const Graph& main = graphs.try_emplace(0, root, 0).first->second;

  Model model;
  model.format = "tflite";
  model.inputs = main.describe(main.edge(kInputs));
  model.outputs = main.describe(main.edge(kOutputs));
  main.trace_tail(root, model);
  read_signatures(root, graphs, model);
  if (const Operator* op = main.npu_operator()) {
    model.vendor.emplace_back("target", op->type == "ethos-u" ? "Ethos-U" : "Edge TPU");
    model.subgraphs = main.split();
    if (model.subgraphs.size() == 1) model.subgraphs.clear();
  }
  if (const std::int64_t count = count_variable_tensors(root)) model.vendor.emplace_back("variable_tensors", count);
  if (!root.text(kDescription).empty()) model.vendor.emplace_back("description", root.text(kDescription));
  return model;
}

}  // namespace npuio::tflite

#include "formats/common/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "tensor/describe.hpp"
#include "tensor/graph_tail.hpp"
#include "tensor/layout.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

constexpr std::array kOnnxTypes = {DType::unknown,
                                   DType::float32,
                                   DType::uint8,
                                   DType::int8,
                                   DType::uint16,
                                   DType::int16,
                                   DType::int32,
                                   DType::int64,
                                   DType::string,
                                   DType::boolean,
                                   DType::float16,
                                   DType::float64,
                                   DType::uint32,
                                   DType::uint64,
                                   DType::complex64,
                                   DType::complex128,
                                   DType::bfloat16,
                                   DType::float8_e4m3fn,
                                   DType::float8_e4m3fnuz,
                                   DType::float8_e5m2,
                                   DType::float8_e5m2fnuz,
                                   DType::uint4,
                                   DType::int4,
                                   DType::float4_e2m1fn,
                                   DType::float8_e8m0fnu,
                                   DType::uint2,
                                   DType::int2};

void clean(Attributes& attributes) {
  for (auto& attribute : attributes) {
    if (auto* text = std::get_if<std::string>(&attribute.second)) *text = to_valid_utf8(*text);
  }
}

void clean(TensorDesc& desc) {
  desc.name = to_valid_utf8(desc.name);
  desc.producer = to_valid_utf8(desc.producer);
  ProducerLayer& layer = desc.details.layer;
  for (std::string* text : {&layer.name, &layer.type, &layer.dequantized_tensor, &desc.details.source.axes})
    *text = to_valid_utf8(*text);
  for (auto& alias : desc.aliases) alias = to_valid_utf8(alias);
  if (desc.shape) {
    for (auto& extent : *desc.shape) extent.symbol = to_valid_utf8(extent.symbol);
  }
  clean(desc.vendor);
}

void finish_side(std::vector<TensorDesc>& tensors, std::string_view side) {
  std::unordered_map<std::string, std::size_t> first_with_name;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    clean(tensors[index]);
    first_with_name.try_emplace(tensors[index].name, index);
  }
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    TensorDesc& desc = tensors[index];
    if (desc.name.empty() || first_with_name[desc.name] != index) {
      std::string name = fmt::format("{}_{}", desc.name.empty() ? side : desc.name, index);
      while (!first_with_name.try_emplace(name, index).second) name += '_';
      rename(desc, std::move(name), Origin::generated);
    }
    desc.validate();
  }
}

void finish_interface(Interface& interface) {
  limits::kTensors.check(interface.inputs.size() + interface.outputs.size());
  finish_side(interface.inputs, "input");
  finish_side(interface.outputs, "output");
}

}  // namespace

void set_dense_layout(TensorDesc& desc) {
  if (desc.kind != TensorKind::tensor || !desc.has_fixed_shape() || size_of(desc.dtype) == 0) return;
  desc.memory = with_error_context(fmt::format("tensor '{}'", desc.name),
                                   [&] { return make_dense_layout(desc.fixed_shape(), size_of(desc.dtype)); });
}

DType dtype_from_onnx(std::int64_t code) { return dtype_from_code(kOnnxTypes, code); }

std::int64_t onnx_code(DType dtype) { return std::ranges::find(kOnnxTypes, dtype) - kOnnxTypes.begin(); }

std::string_view onnx_type_name(DType dtype) {
  switch (dtype) {
    case DType::float32: return "float";
    case DType::float64: return "double";
    case DType::float8_e4m3fn: return "float8e4m3fn";
    case DType::float8_e4m3fnuz: return "float8e4m3fnuz";
    case DType::float8_e5m2: return "float8e5m2";
    case DType::float8_e5m2fnuz: return "float8e5m2fnuz";
    case DType::float4_e2m1fn: return "float4e2m1";
    case DType::float8_e8m0fnu: return "float8e8m0";
    default: return to_string(dtype);
  }
}

void add_alias(TensorDesc& desc, std::string alias) {
  if (!alias.empty() && !desc.answers_to(alias)) desc.aliases.push_back(std::move(alias));
}

void rename(TensorDesc& desc, std::string name, Origin origin) {
  if (name.empty() || name == desc.name) return;
  std::erase(desc.aliases, name);
  std::swap(desc.name, name);
  desc.name_origin = origin;
  add_alias(desc, std::move(name));
}

void import_or_warn(Model& model, const std::function<void()>& import) {
  const Interface before = model;
  try {
    import();
    for (const auto& input : model.inputs) input.validate();
  } catch (const Error& error) {
    static_cast<Interface&>(model) = before;
    model.head = {.graph = model.head.graph};
    model.conflicts.push_back(fmt::format("metadata was left out: {}", error.what()));
  }
}

ImageMeaning* as_image(TensorDesc& input) {
  if (input.axes.empty()) input.axes = infer_image_axes(input);
  if (!is_image_shaped(input)) return nullptr;
  return input.image ? &*input.image : &input.image.emplace();
}

void declare_normalization(TensorDesc& input, std::vector<float> mean, std::vector<float> deviation, Origin origin) {
  if ((mean.empty() && deviation.empty()) || (input.normalization && !input.normalization->is_identity())) return;
  Normalization declared{mean.empty() ? std::vector{0.0F} : std::move(mean),
                         deviation.empty() ? std::vector{1.0F} : std::move(deviation), AppliedBy::caller, origin};
  // Integers with no scale cannot hold normalized values, so the compiler has folded the step into the graph.
  if (is_integer(input.dtype) && !input.quantization && !declared.is_identity()) declared.applied_by = AppliedBy::graph;
  input.normalization = std::move(declared);
}

std::vector<float> reciprocals(std::vector<float> factors) {
  for (float& factor : factors) factor = 1 / factor;
  return factors;
}

std::optional<std::string> read_sidecar_file(const ModelFiles& files, std::string_view name) {
  const std::string file = join_path(get_directory(files.file), name);
  return files.tree && files.tree->has(file) ? std::optional(files.tree->read_text(file)) : std::nullopt;
}

void finish(Model& model) {
  if (model.outputs.empty()) throw_corrupt_file("it lists no outputs");
  finish_interface(model);
  if (model.head.graph) {
    auto graph = std::make_shared<GraphTail>(*model.head.graph);
    graph->output_names = get_names(model.outputs);
    model.head.graph = std::move(graph);
  }
  for (auto& subgraph : model.subgraphs) {
    finish_interface(subgraph);
    subgraph.name = to_valid_utf8(subgraph.name);
    clean(subgraph.vendor);
  }
  for (auto& signature : model.signatures) {
    finish_interface(signature);
    signature.name = to_valid_utf8(signature.name);
  }
  for (auto& shape_set : model.shape_sets) finish_interface(shape_set);
  clean(model.vendor);
  std::map<std::string, std::string> metadata;
  for (const auto& [key, value] : model.metadata) metadata[to_valid_utf8(key)] = to_valid_utf8(value);
  model.metadata = std::move(metadata);
  for (auto& warning : model.warnings) warning = to_valid_utf8(warning);
}

}  // namespace npuio

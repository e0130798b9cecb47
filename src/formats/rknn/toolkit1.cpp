// RK1808, RK3399Pro, RV1109 and RV1126: everything about inputs and outputs is in the JSON text.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "formats/rknn/container.hpp"
#include "formats/rknn/tail.hpp"
#include "formats/rknn/tensor_attr.hpp"
#include "tensor/describe.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio::rknn {
namespace {

std::int64_t read_required_integer(const Document& object, std::string_view key) {
  const auto value = as_integer(get_by_path(object, key));
  if (!value) throw_corrupt_file(fmt::format("an entry has no '{}'", key));
  return *value;
}

DType read_dtype(const Document& entry) {
  constexpr std::string_view kPrefix = "VSI_NN_TYPE_";
  const std::string name = as_string(get_by_path(entry, "dtype/vx_type"));
  if (!name.starts_with(kPrefix)) throw_corrupt_file(fmt::format("a tensor has the type '{}'", name));
  return name.ends_with("BOOL8") ? DType::boolean : parse_dtype(name.substr(kPrefix.size()));
}

void read_quantization(const Document& dtype, TensorDesc& desc, TensorAttr& attr) {
  const std::string kind = as_string(get_member(dtype, "qnt_type"));
  attr.qnt_type = "NONE";
  if (kind.empty() || kind.ends_with("_NONE") || !is_integer(desc.dtype)) return;
  if (kind.ends_with("_DFP")) {
    attr.qnt_type = "DFP";
    attr.fl = read_required_integer(dtype, "fl");
    desc.quantization = Quantization::per_tensor(static_cast<float>(std::exp2(-static_cast<double>(attr.fl))));
  } else if (kind.ends_with("_AFFINE_ASYMMETRIC")) {
    attr.qnt_type = "AFFINE_ASYMMETRIC";
    attr.zp = read_required_integer(dtype, "zero_point");
    attr.scale = as_number(get_member(dtype, "scale")).value_or(0);
    desc.quantization = Quantization::per_tensor(static_cast<float>(attr.scale), attr.zp);
  } else {
    fail("tensor '{}' has the unknown quantization '{}'; export it as asymmetric or dynamic fixed point", desc.name,
         kind);
  }
}

/// Whether rank-4 tensors on this side have their channels last. One flag covers them all.
bool declares_channels_last(const Document& json, bool is_input) {
  const auto input_format = as_integer(get_member(json, "input_fmt"));
  return (is_input ? input_format : as_integer(get_member(json, "output_fmt"))).value_or(input_format.value_or(0)) == 1;
}

TensorDesc read_tensor(const Document& entry, std::int64_t index, bool channels_last, bool is_input) {
  TensorDesc desc{.name = as_string(get_member(entry, "url")), .name_origin = Origin::file, .dtype = read_dtype(entry)};
  TensorAttr attr{.index = index, .dims = as_integers(get_member(entry, "size")), .name = desc.name};
  limits::kRank.check(attr.dims.size());
  if (attr.dims.empty() || std::ranges::min(attr.dims) < 1) throw_corrupt_file("a tensor has no valid size");
  const Shape shape(attr.dims.rbegin(), attr.dims.rend());
  desc.shape = to_extents(shape);
  set_dense_layout(desc);
  attr.fmt = channels_last ? "NHWC" : "NCHW";
  desc.details.runtime_axes = attr.fmt;
  // The flag follows the source framework, so a model that starts with a transpose contradicts it.
  const bool contradicted =
      is_input && shape.size() == 4 && shape[channels_last ? 3 : 1] > 4 && shape[channels_last ? 1 : 3] <= 4;
  if (shape.size() == 4 && !contradicted) desc.axes = attr.fmt;
  read_quantization(get_member(entry, "dtype"), desc, attr);
  desc.vendor = to_attributes(attr, desc.dtype);
  return desc;
}

/// The layer that makes or first reads each edge tensor, keyed by its side and its id.
std::map<std::pair<std::string, std::int64_t>, const Document*> index_layers(const Document& json) {
  std::map<std::pair<std::string, std::int64_t>, const Document*> layers;
  const auto nodes = as_items(get_member(json, "nodes"));
  for (const Document* link : as_items(get_member(json, "connection"))) {
    const auto node = as_integer(get_member(*link, "node_id")).value_or(-1);
    if (get_by_path(*link, "right_tensor/type") != "norm_tensor" || node < 0 || node >= std::ssize(nodes)) continue;
    layers.try_emplace({as_string(get_member(*link, "left")), read_required_integer(*link, "right_tensor/tensor_id")},
                       nodes[node]);
  }
  return layers;
}

void add_layer(const Document& layer, TensorDesc& desc, bool is_input) {
  const std::string type = as_string(get_member(layer, "op"));
  const std::string label = as_string(get_member(layer, "lid"));
  if (type.ends_with("NBG")) return;  // pre-compiled: one layer stands for the whole network
  limits::kNameBytes.check(std::max(type.size(), label.size()));
  desc.vendor.emplace_back(is_input ? "first_layer" : "layer", label);
  if (is_input) return;
  add_alias(desc, label);
  desc.details.layer.name = label;
  constexpr std::string_view kPrefix = "VSI_NN_OP_";
  desc.producer = type.starts_with(kPrefix) ? type.substr(kPrefix.size()) : type;
}

std::vector<TensorDesc> read_side(const Document& json, const std::string& side) {
  std::map<std::int64_t, const Document*> entries;
  for (const Document* entry : as_items(get_member(json, "norm_tensor")))
    entries[read_required_integer(*entry, "tensor_id")] = entry;
  limits::kTensors.check(std::max(entries.size(), get_member(json, "graph").size()));
  std::map<std::int64_t, std::int64_t> id_at_index;
  for (const Document* link : as_items(get_member(json, "graph"))) {
    if (get_member(*link, "left") == side) {
      id_at_index[read_required_integer(*link, "left_tensor_id")] = read_required_integer(*link, "right_tensor_id");
    }
  }
  const bool is_input = side == "input";
  const auto layers = index_layers(json);
  std::vector<TensorDesc> tensors;
  std::uint64_t name_bytes = 0;
  for (const auto& [index, id] : id_at_index) {
    if (index != std::ssize(tensors) || !entries.contains(id))
      throw_corrupt_file(fmt::format("{} {} is missing", side, tensors.size()));
    TensorDesc& desc =
        tensors.emplace_back(read_tensor(*entries[id], index, declares_channels_last(json, is_input), is_input));
    if (const auto layer = layers.find({side, id}); layer != layers.end()) add_layer(*layer->second, desc, is_input);
    limits::kMetadataBytes.check(name_bytes += desc.name.size() + desc.producer.size() +
                                               (desc.aliases.empty() ? 0 : desc.aliases[0].size()));
  }
  return tensors;
}

/// The values of all inputs are concatenated. Before toolkit 1.6, each input's last mean is its one divisor.
void read_normalization(const Document& json, Model& model) {
  const std::vector<float> means = as_floats(get_member(json, "mean_value"));
  const std::vector<float> stds = as_floats(get_member(json, "std_value"));
  const Shape order = as_integers(get_member(json, "reorder"));
  Shape counts = as_integers(get_member(json, "mean_value_chns"));
  if (counts.empty()) counts.push_back(std::ssize(means));
  std::int64_t first = 0;
  for (std::size_t index = 0; index < std::min(counts.size(), model.inputs.size()); ++index) {
    TensorDesc& input = model.inputs[index];
    const std::int64_t count = counts[index];
    if (count < 0 || count > std::ssize(means) - first || (!stds.empty() && stds.size() != means.size())) {
      throw_corrupt_file("the mean values do not match their counts");
    }
    std::vector<float> mean(means.begin() + first, means.begin() + first + count);
    std::vector<float> deviation;
    if (!stds.empty()) deviation.assign(stds.begin() + first, stds.begin() + first + count);
    first += count;
    if (order.size() >= 3 * (index + 1)) {
      input.vendor.emplace_back("reorder", Shape(&order[3 * index], &order[3 * index] + 3));
    }
    if (mean.size() < (stds.empty() ? 2 : 1) || mean == std::vector{-1.0F}) continue;  // a lone -1 stands for "none"
    if (stds.empty()) {
      deviation.assign(mean.size() - 1, mean.back());
      mean.pop_back();
    }
    // Old toolkits write three means whatever the number of channels.
    const auto channels = input.find_axis('C');
    if (channels && input.fixed_shape()[*channels] < std::ssize(mean)) {
      mean.resize(input.fixed_shape()[*channels]);
      deviation.resize(mean.size());
    }
    Normalization normalization{std::move(mean), std::move(deviation), AppliedBy::runtime, Origin::file};
    if (normalization.is_identity()) normalization.mean = {0}, normalization.std = {1};
    if (channels && normalization.mean.size() != 1 &&
        input.fixed_shape()[*channels] != std::ssize(normalization.mean)) {
      model.warnings.push_back(
          fmt::format("input {} has {} mean values for {} channels, so its normalization is unknown", index,
                      normalization.mean.size(), input.fixed_shape()[*channels]));
    } else {
      input.normalization = std::move(normalization);
    }
  }
}

}  // namespace

Model read_toolkit1(const Container& container) {
  limits::kMetadataBytes.check(container.json.size());
  const Document json = parse_json(container.json.read_c_string(0, container.json.size()));
  if (get_member(json, "ovxlib_version").is_null())
    throw_corrupt_file("it has neither toolkit 1's keys nor toolkit2's FlatBuffer");
  Model model;
  model.inputs = read_side(json, "input");
  model.outputs = read_side(json, "output");
  read_normalization(json, model);
  trace_toolkit1_tail(json, model);

  const auto targets = as_strings(get_member(json, "target_platform"));
  if (!targets.empty()) model.vendor.emplace_back("target", to_lowercase(targets.front()));
  model.vendor.emplace_back("toolkit", "rknn-toolkit " + as_string(get_member(json, "version")));
  model.vendor.emplace_back("runtime", "rknn_api");
  const std::string framework = as_string(get_member(json, "ori_network_platform"));
  if (!framework.empty()) model.vendor.emplace_back("source_framework", framework);
  // The JSON's own flag is 0 in some pre-compiled files.
  model.vendor.emplace_back("pre_compiled", container.data.has_at(0, "VPMN"));
  if (std::ranges::any_of(model.outputs, &std::string::empty, &TensorDesc::name)) {
    model.warnings.emplace_back(
        "toolkits before 1.4 store no tensor names, so these were generated from the runtime's indices");
  }
  return model;
}

}  // namespace npuio::rknn

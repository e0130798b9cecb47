// RK356x, RK3576, RK3588, RV1103/6, RV1126B and RK2118: the facts are in a FlatBuffer.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/common/flatbuffer.hpp"
#include "formats/rknn/container.hpp"
#include "formats/rknn/native_layout.hpp"
#include "formats/rknn/tail.hpp"
#include "formats/rknn/tensor_attr.hpp"
#include "tensor/describe.hpp"

namespace npuio::rknn {
namespace {

/// The slots that differ between the full container and the mini one.
struct Slots {
  int toolkit, soc, framework, custom_string, batch, shape_mode;  // of the model
  int scale, zero_point, reserved_bytes;                          // of a tensor
};
constexpr Slots kFullSlots{7, 8, 9, 11, 14, 16, 10, 11, 12};
constexpr Slots kMiniSlots{5, 6, 7, 8, FlatTable::kAbsent, FlatTable::kAbsent, 6, 7, 8};

enum ModelSlot : std::uint8_t { kGeneration = 1, kGraphs = 2, kAttributes = 3 };
enum GraphSlot : std::uint8_t { kTensors = 0, kNodes = 1, kInputs = 2, kOutputs = 3, kNormalizations = 4 };
enum TensorSlot : std::uint8_t { kType = 0, kLayout = 1, kNativeShape = 3, kLogicalShape = 4, kName = 5 };

class Reader {
 public:
  Reader(const Container& container, const FlatTable& root)
      : slots_(container.is_mini ? kMiniSlots : kFullSlots),
        target_{root.text(kGeneration), 1, container.version, container.is_mini} {
    const std::string batch = root.text(slots_.batch);
    std::from_chars(batch.data(), batch.data() + batch.size(), target_.batch);
    target_.batch = std::max<std::int64_t>(target_.batch, 1);
    // Up to toolkit 1.3 this slot holds only a banner.
    const std::string attributes = root.text(kAttributes, limits::kMetadataBytes);
    if (attributes.starts_with('{')) attributes_ = parse_python_literal(attributes);
  }

  [[nodiscard]] Interface read_graph(const FlatTable& graph, std::vector<std::string>& warnings) const {
    Interface interface{read_side(graph, true), read_side(graph, false)};
    for (std::int64_t index = 0;
         index < std::min(graph.count(kNormalizations), std::int64_t{std::ssize(interface.inputs)}); ++index) {
      read_normalization(graph.at(kNormalizations, index), interface.inputs[index], warnings);
    }
    return interface;
  }

  [[nodiscard]] Attributes describe_model(const FlatTable& root) const {
    std::string soc = root.text(slots_.soc);
    // Toolkit 1.1.2 wrote its default chip's name into files for the RK3588.
    if (soc == "rk3566" && target_.generation == "RKNPU v2") soc = "rk3588";
    const std::string toolkit = root.text(slots_.toolkit);
    Attributes vendor = {{"target", soc},
                         {"toolkit", "rknn-toolkit2 " + toolkit.substr(0, toolkit.find('('))},
                         {"runtime", target_.is_mini ? "rknnmrt" : "rknnrt"},
                         {"npu", target_.generation},
                         {"source_framework", root.text(slots_.framework)}};
    const std::string custom = root.text(slots_.custom_string);
    if (!custom.empty()) vendor.emplace_back("custom_string", custom);
    if (target_.batch > 1) vendor.emplace_back("batch", target_.batch);
    // A dynamic model may have a single shape set, so the number of graphs does not tell.
    if (root.text(slots_.shape_mode) == "dynamic_shape") vendor.emplace_back("dynamic_shape", true);
    return vendor;
  }

 private:
  [[nodiscard]] const Document& source_attributes(const TensorDesc& desc) const {
    return get_member(get_member(attributes_, "attrs"), desc.name);
  }

  [[nodiscard]] std::vector<TensorDesc> read_side(const FlatTable& graph, bool is_input) const {
    std::vector<TensorDesc> tensors;
    for (const auto index : graph.numbers<std::int32_t>(is_input ? kInputs : kOutputs, limits::kTensors)) {
      const FlatTable tensor = graph.at(kTensors, index);
      tensors.push_back(with_error_context(fmt::format("tensor '{}'", tensor.text(kName)),
                                           [&] { return read_tensor(tensor, std::ssize(tensors), is_input); }));
    }
    return tensors;
  }

  [[nodiscard]] TensorDesc read_tensor(const FlatTable& tensor, std::int64_t index, bool is_input) const {
    const StoredTensor stored{is_input,
                              dtype_from_onnx(tensor.number<std::int8_t>(kType)),
                              tensor.number<std::uint8_t>(kLayout),
                              tensor.numbers<std::int32_t, std::int64_t>(kLogicalShape, limits::kRank),
                              tensor.numbers<std::int32_t, std::int64_t>(kNativeShape, limits::kRank),
                              tensor.number<std::uint32_t>(slots_.reserved_bytes)};
    const NativeLayout native = native_layout(stored, target_);
    TensorDesc desc{.name = tensor.text(kName),
                    .name_origin = Origin::file,
                    .dtype = stored.dtype,
                    .shape = to_extents(native.shape),
                    .axes = native.shape.size() == 4 ? "NCHW" : "",
                    .memory = native.memory};

    // The runtime calls every tensor affine, with a scale of 1 where none applies.
    TensorAttr attr{index, native.dims, desc.name, native.fmt, "AFFINE_ASYMMETRIC"};
    const auto scales = tensor.numbers<float>(slots_.scale, limits::kTensors);
    const auto zero_points = tensor.numbers<std::int32_t>(slots_.zero_point, limits::kTensors);
    if (is_integer(desc.dtype) && (size_of(desc.dtype) <= 2 || !scales.empty())) {
      if (scales.size() > 1)
        fail("it has {} scales, and the axis that they belong to is unknown; update npuio", scales.size());
      attr.scale = scales.empty() ? 1 : scales[0];
      attr.zp = zero_points.empty() ? 0 : zero_points[0];
      desc.quantization = Quantization::per_tensor(static_cast<float>(attr.scale), attr.zp);
    }
    desc.vendor = to_attributes(attr, desc.dtype);
    desc.vendor.insert(desc.vendor.end(), {{"w_stride", native.w_stride},
                                           {"size_with_stride", native.memory.bytes},
                                           {"pass_through", std::int64_t{0}},
                                           {"h_stride", std::int64_t{0}}});
    desc.vendor.emplace_back("reserved_bytes", stored.reserved_bytes);
    read_source_attributes(desc);
    return desc;
  }

  void read_source_attributes(TensorDesc& desc) const {
    const Document& source = source_attributes(desc);
    desc.source_dtype = find_dtype(as_string(get_member(source, "dtype")));
    const std::string layout = as_string(get_member(source, "layout_ori"));
    desc.details.source.axes = layout.substr(0, limits::kRank.maximum);
    if (!layout.empty()) desc.vendor.emplace_back("layout_ori", desc.details.source.axes);
    if (get_member(source, "rgb2bgr").is_boolean())
      desc.vendor.emplace_back("rgb2bgr", get_member(source, "rgb2bgr") == true);
  }

  /// The runtime normalizes rank-4 inputs only. The lists are padded to four entries or more.
  void read_normalization(const FlatTable& table, TensorDesc& input, std::vector<std::string>& warnings) const {
    if (input.axes.empty()) return;
    const auto channels = static_cast<std::size_t>(input.fixed_shape()[1]);
    Normalization built_in{table.numbers<float>(0, limits::kOperators), table.numbers<float>(1, limits::kOperators),
                           AppliedBy::runtime, Origin::file};
    if (built_in.mean.size() < channels || built_in.std.size() < channels) return;
    built_in.mean.resize(channels);
    built_in.std.resize(channels);

    const std::vector<float> mean = as_floats(get_member(source_attributes(input), "mean"));
    const std::vector<float> deviation = as_floats(get_member(source_attributes(input), "std"));
    const auto differs = [](const std::vector<float>& configured, const std::vector<float>& used) {
      return !configured.empty() && std::fabs(configured[0] - used[0]) > 1e-3F * std::max(std::fabs(used[0]), 1.0F);
    };
    if (differs(mean, built_in.mean) || differs(deviation, built_in.std)) {
      input.vendor.emplace_back("configured_mean", std::vector<double>(mean.begin(), mean.end()));
      input.vendor.emplace_back("configured_std", std::vector<double>(deviation.begin(), deviation.end()));
      if (warnings.size() < limits::kNesting.maximum) {
        warnings.push_back(
            fmt::format("'{}' stores two normalizations, as imports of quantized models do: the compiled "
                        "one is shown, and the configured one is under 'vendor'",
                        input.name));
      }
    }
    for (float& channel_mean : built_in.mean) channel_mean += get_pixel_shift(input);
    input.normalization = std::move(built_in);
  }

  Slots slots_;
  Target target_;
  Document attributes_;
};

/// In the mini container the FlatBuffer comes last, and the data's first word is its size.
Source find_flatbuffer(const Container& container) {
  const Source& data = container.data;
  if (!container.is_mini) return data;
  data.require(0, data.u32(0));
  Source flatbuffer = data.slice(data.size() - data.u32(0));
  if (!flatbuffer.has_at(4, "RKNN")) throw_corrupt_file("the mini container does not end in a FlatBuffer");
  return flatbuffer;
}

std::vector<TensorDesc> merge_sets(const std::vector<Interface>& sets, std::vector<TensorDesc> Interface::* side) {
  std::vector<std::vector<TensorDesc>> forms((sets.front().*side).size());
  for (const auto& set : sets) {
    if ((set.*side).size() != forms.size()) throw_corrupt_file("its shape sets have different tensors");
    for (std::size_t index = 0; index < forms.size(); ++index) forms[index].push_back((set.*side)[index]);
  }
  std::vector<TensorDesc> merged(forms.size());
  std::ranges::transform(forms, merged.begin(), merge_shapes);
  return merged;
}

}  // namespace

Model read_toolkit2(const Container& container) {
  FlatBuffer buffer(find_flatbuffer(container));
  const FlatTable root = buffer.root();
  const Reader reader(container, root);
  Model model;
  model.vendor = reader.describe_model(root);
  std::uint64_t tensors = 0;
  // A dynamic model has one graph for each allowed set of shapes.
  for (const FlatTable& graph : root.tables(kGraphs, limits::kTensors)) {
    limits::kTensors.check(tensors += graph.count(kInputs) + graph.count(kOutputs));
    model.warnings.clear();
    model.shape_sets.push_back(reader.read_graph(graph, model.warnings));
  }
  if (model.shape_sets.empty()) throw_corrupt_file("it has no graph");
  model.inputs = merge_sets(model.shape_sets, &Interface::inputs);
  model.outputs = merge_sets(model.shape_sets, &Interface::outputs);
  trace_toolkit2_tail(root.at(kGraphs, 0), model);
  if (model.shape_sets.size() == 1) model.shape_sets.clear();
  return model;
}

}  // namespace npuio::rknn

#include "pickle.hpp"

#include "heads/parameters.hpp"
#include "tensor/graph_tail.hpp"

namespace npuio::python {
namespace {

// Structured bindings stop compiling when a struct gains a field, so none can be forgotten here.
#define NPUIO_FIELDS(Type, ...)   \
  auto get_fields(Type& object) { \
    auto& [__VA_ARGS__] = object; \
    return std::tie(__VA_ARGS__); \
  }                               \
  static_assert(true, "takes the semicolon")

template <class T>
NPUIO_FIELDS(Stated<T>, value, origin);
NPUIO_FIELDS(Size, height, width);
NPUIO_FIELDS(Rect, x, y, width, height);
NPUIO_FIELDS(Placement, frame, input, source, target);
NPUIO_FIELDS(Extent, value, symbol, choices);
NPUIO_FIELDS(MemoryDim, axis, extent, stride);
NPUIO_FIELDS(MemoryLayout, offset, bytes, open_ended, dims);
NPUIO_FIELDS(Quantization, scale, zero_point, axis, rounding);
NPUIO_FIELDS(Normalization, mean, deviation, applied_by, origin);
NPUIO_FIELDS(Column, field, count);
NPUIO_FIELDS(OutputMeaning, columns, origin, axis, repeats, stride, box_units, scores);
NPUIO_FIELDS(Question, about, readings, remedy, specs);
NPUIO_FIELDS(SourceTensor, index, shape, axes, is_dtype_inferred);
NPUIO_FIELDS(ProducerLayer, name, type, output_index, dequantized_tensor);
NPUIO_FIELDS(DumpLayout, is_planar, shared_offset, shared_bytes);
NPUIO_FIELDS(TensorDetails, source, layer, dump, data_id, type_name, runtime_axes, are_runtime_axes_default,
             is_shape_upper_bound, stores_integers_as_float, lacks_runtime_normalization, simulated_scale);
NPUIO_FIELDS(TensorDesc, name, name_origin, aliases, kind, dtype, source_dtype, shape, axes, memory, quantization,
             normalization, image, meaning, producer, vendor, details);
NPUIO_FIELDS(RealRange, lowest, highest);
NPUIO_FIELDS(GraphNode, kind, type, inputs, element_count, width, magnitude, range);
NPUIO_FIELDS(GraphTail, nodes, output_nodes, output_names);
NPUIO_FIELDS(Interface, inputs, outputs);
NPUIO_FIELDS(PreprocessOptions, channels, fit, pad, mean, deviation, crop_fraction, size, interpolation);

// The members that the parameter list does not cover.
auto get_fields(ImageMeaning& image) { return std::tie(image.runtime_swaps_channels); }
auto get_fields(HeadMeaning& head) { return std::tie(head.questions, head.evidence, head.graph); }

auto get_fields(Subgraph& part) {
  return std::tie(part.inputs, part.outputs, part.name, part.device, part.vendor, part.operator_types,
                  part.only_dequantizes);
}
auto get_fields(Signature& entry) { return std::tie(entry.inputs, entry.outputs, entry.name); }
auto get_fields(Model& model) {
  return std::tie(model.inputs, model.outputs, model.name, model.format, model.subgraphs, model.signatures,
                  model.shape_sets, model.head, model.vendor, model.metadata, model.warnings, model.conflicts);
}
template <class A, class B>
auto get_fields(std::pair<A, B>& pair) {
  return std::tie(pair.first, pair.second);
}

/// Walks a value once, either writing it to a flat list or reading it back.
class Archive {
 public:
  Archive() = default;
  explicit Archive(nb::handle state) : items_(state), is_reading_(true) {}
  [[nodiscard]] nb::tuple get_state() const { return nb::tuple(items_); }

  template <class T>
  void operator()(T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(transfer_number(static_cast<int>(value)));
    } else if constexpr (std::is_arithmetic_v<T>) {
      value = transfer_number(value);
    } else {
      if constexpr (std::is_same_v<T, HeadMeaning> || std::is_same_v<T, ImageMeaning>)
        for_each_parameter_of<T>([&](const ParameterSpec& /*parameter*/, auto member) { (*this)(value.*member); });
      std::apply([&](auto&... field) { ((*this)(field), ...); }, get_fields(value));
    }
  }

  void operator()(std::string& text) {
    if (!is_reading_) return items_.append(nb::bytes(text.data(), text.size()));
    const nb::bytes bytes(items_[position_++]);
    text.assign(bytes.c_str(), bytes.size());
  }

  template <class T>
  void operator()(std::optional<T>& value) {
    if (transfer_number(value.has_value())) (*this)(value ? *value : value.emplace());
  }

  template <class T>
  void operator()(std::shared_ptr<const T>& pointer) {
    std::optional<T> value = pointer ? std::optional(*pointer) : std::nullopt;
    (*this)(value);
    if (is_reading_ && value) pointer = std::make_shared<const T>(std::move(*value));
  }

  template <class T>
  void operator()(std::vector<T>& values) {
    values.resize(transfer_number(values.size()));
    for (T& value : values) (*this)(value);
  }

  template <class Key, class T>
  void operator()(std::map<Key, T>& map) {
    std::vector<std::pair<Key, T>> pairs(map.begin(), map.end());
    (*this)(pairs);
    map = {pairs.begin(), pairs.end()};
  }

  template <class... T>
  void operator()(std::variant<T...>& value) {
    const std::array alternatives = {std::variant<T...>(std::in_place_type<T>)...};
    if (const std::size_t index = transfer_number(value.index()); is_reading_) value = alternatives.at(index);
    std::visit(*this, value);
  }

 private:
  template <class T>
  T transfer_number(T value) {
    if (is_reading_) return nb::cast<T>(items_[position_++]);
    items_.append(value);
    return value;
  }

  nb::list items_;
  bool is_reading_ = false;
  std::size_t position_ = 0;
};

}  // namespace

template <class T>
nb::object state_of(const T& value) {
  Archive archive;
  T copy = value;
  archive(copy);
  return nb::make_tuple(version(), archive.get_state());
}

template <class T>
T from_state(nb::handle state) {
  const auto pickled_version = nb::cast<std::string>(state[0]);
  if (pickled_version != version())
    fail("this was pickled by npuio {}, and this is {}; load the model again", pickled_version, version());
  T value;
  Archive archive(state[1]);
  archive(value);
  return value;
}

#define NPUIO_PICKLES(Type)                  \
  template nb::object state_of(const Type&); \
  template Type from_state(nb::handle);
NPUIO_PICKLES(Placement)
NPUIO_PICKLES(MemoryDim)
NPUIO_PICKLES(MemoryLayout)
NPUIO_PICKLES(Quantization)
NPUIO_PICKLES(Normalization)
NPUIO_PICKLES(TensorDesc)
NPUIO_PICKLES(Interface)
NPUIO_PICKLES(Subgraph)
NPUIO_PICKLES(Signature)
NPUIO_PICKLES(Model)
NPUIO_PICKLES(PreprocessOptions)

}  // namespace npuio::python

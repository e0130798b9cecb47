#include "arrays.hpp"
#include "tensor/describe.hpp"
#include "tensor/text.hpp"
#include "tensor/value_layout.hpp"

namespace npuio::python {
namespace {

class ArrayConverter {
 public:
  ArrayConverter(const TensorDesc& source, const TensorDesc& destination, bool normalize)
      : convert(source, destination, {.normalize = normalize}),
        source_forms_(source),
        destination_forms_(destination) {}

  Any operator()(const Any& data, const Any& out) {
    const Array source = as_array(data, convert.source().dtype);
    const Array result = out.is_none() ? destination_forms_.allocate() : as_writable_array(out);
    const auto source_bytes = source_forms_.raw(source);
    // What allocate() gives is raw, even if the logical shape is the same.
    const auto destination_bytes = out.is_none() && convert.destination().layout().open_ended
                                       ? to_value(result).bytes()
                                       : destination_forms_.raw(result);
    if (source_bytes && destination_bytes) {
      without_gil_if_large(destination_bytes->size(), [&] { convert(*source_bytes, *destination_bytes); });
    } else {
      convert_views(source_bytes ? Value{} : to_value(source, convert.source().dtype), source_bytes,
                    destination_bytes ? Value{} : to_value(result, convert.destination().dtype), destination_bytes);
    }
    return out.is_none() ? Any(result) : out;
  }

  Converter convert;

 private:
  using RawBytes = std::optional<std::span<std::byte>>;

  /// Arrays with strides of their own need another plan. The latest is cached; the GIL guards it.
  void convert_views(const Value& source, const RawBytes& source_bytes, const Value& result,
                     const RawBytes& destination_bytes) {
    if (!view_converter_ || !last_source_.matches(source) || !last_result_.matches(result)) {
      view_converter_ = Converter(source_bytes ? convert.source() : source_forms_.describe_view(source),
                                  destination_bytes ? convert.destination() : destination_forms_.describe_view(result),
                                  {.normalize = convert.options().normalize, .keep_gaps = !result.strides.empty()});
      last_source_ = ValueLayout::of(source);
      last_result_ = ValueLayout::of(result);
    }
    const Converter converter = *view_converter_;
    const auto destination = destination_bytes ? *destination_bytes : result.bytes();
    without_gil_if_large(destination.size(),
                         [&] { converter(source_bytes ? *source_bytes : source.bytes(), destination); });
  }

  BufferShapes source_forms_;
  BufferShapes destination_forms_;
  std::optional<Converter> view_converter_;
  ValueLayout last_source_;
  ValueLayout last_result_;
};

}  // namespace

void bind_converter(nb::module_& module) {
  using Self = const ArrayConverter&;
  nb::class_<ArrayConverter>(module, "Converter",
                             "Converts type, quantization and layout in one pass. Make one, and call it many times.")
      .def(nb::init<const TensorDesc&, const TensorDesc&, bool>(), "src"_a, "dst"_a, nb::kw_only(),
           "normalize"_a = false,
           "With `normalize`, the source is pixels and the destination's normalization is applied.")
      .def("__call__", &ArrayConverter::operator(), "data"_a, "out"_a = nb::none(),
           "Each buffer is raw bytes, or an array or DLPack tensor with the logical or the stored shape.\n\nWithout "
           "`out`, the result has the stored shape.")
      .def_prop_ro("src", [](Self self) { return self.convert.source(); })
      .def_prop_ro("dst", [](Self self) { return self.convert.destination(); })
      .def("__getstate__",
           [](Self self) {
             return nb::make_tuple(self.convert.source(), self.convert.destination(), self.convert.options().normalize);
           })
      .def("__setstate__",
           [](ArrayConverter* self, const nb::tuple& state) {
             new (self) ArrayConverter(nb::cast<TensorDesc>(state[0]), nb::cast<TensorDesc>(state[1]),
                                       nb::cast<bool>(state[2]));
           })
      .def("__repr__", [](Self self) {
        return nb::str("<Converter from {!r} to {!r}>").format(self.convert.source(), self.convert.destination());
      });
}

}  // namespace npuio::python

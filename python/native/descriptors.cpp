#include <fmt/ranges.h>

#include "arrays.hpp"
#include "facts.hpp"
#include "pickle.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"
#include "tensor/text.hpp"

namespace npuio::python {
namespace {

using Integers = std::optional<OneOrMore<std::int64_t>>;

template <class T>
Any to_scalar_or_tuple(const Quantization& quantization, const std::vector<T>& values) {
  return quantization.axis ? nb::object(to_tuple(values)) : nb::cast(values[0]);
}

Quantization make_quantization(const TensorDesc& desc, const OptionalFloats& scale, const Integers& zero_point,
                               std::optional<int> axis, std::string_view rounding) {
  Quantization result{scale ? to_vector(scale) : std::vector{1.0F},
                      zero_point ? to_vector(zero_point) : Shape{0},
                      {},
                      parse_rounding(rounding)};
  const std::size_t channels = std::max(result.scale.size(), result.zero_point.size());
  if (result.scale.size() == 1) result.scale.resize(channels, float{result.scale[0]});
  if (result.zero_point.size() == 1) result.zero_point.resize(channels, std::int64_t{result.zero_point[0]});
  if (channels == 1) return result;
  if (!axis && !desc.find_axis('C')) fail("there are {} scales, so specify their axis with axis=", channels);
  if (axis && *axis < 0) *axis += static_cast<int>(desc.fixed_shape().size());
  result.axis = axis ? axis : desc.find_axis('C');
  return result;
}

void construct_desc(TensorDesc* self, const Shape& shape, const Any& dtype, const OptionalString& axes,
                    const OptionalString& layout, const std::optional<Shape>& strides, std::int64_t offset,
                    std::optional<std::int64_t> nbytes, const OptionalFloats& scale, const Integers& zero_point,
                    std::optional<int> axis, std::string_view rounding, const OptionalFloats& mean,
                    const OptionalFloats& deviation, const std::string& name) {
  if (layout && strides) fail("give layout= or strides=, not both");
  TensorDesc desc = strides ? TensorDesc::strided(shape, to_dtype(dtype), *strides, axes.value_or(""))
                            : TensorDesc::dense(shape, to_dtype(dtype), axes.value_or(""), layout.value_or(""));
  MemoryLayout memory = desc.layout();
  if (offset < 0 || offset > std::numeric_limits<std::int64_t>::max() - memory.bytes)
    fail("offset={} is outside any buffer", offset);
  memory.offset += offset;
  memory.bytes = nbytes.value_or(memory.bytes + offset);
  memory.open_ended = memory.open_ended && !nbytes;
  desc.memory = std::move(memory);
  desc.name = name;
  if (scale || zero_point) desc.quantization = make_quantization(desc, scale, zero_point, axis, rounding);
  if (mean || deviation)
    desc.normalization =
        Normalization{mean ? to_vector(mean) : std::vector{0.0F}, deviation ? to_vector(deviation) : std::vector{1.0F}};
  desc.validate();
  new (self) TensorDesc(std::move(desc));
}

nb::object to_python(const Extent& extent) {
  if (extent.is_fixed()) return nb::cast(extent.value);
  return extent.symbol.empty() ? nb::none() : nb::cast(extent.symbol);
}

Any get_shape_tuple(const TensorDesc& desc) {
  if (!desc.shape) return nb::none();
  nb::list extents;
  for (const Extent& extent : *desc.shape) extents.append(to_python(extent));
  return nb::tuple(extents);
}

std::string format_repr(const TensorDesc& desc) {
  std::string text =
      fmt::format("<TensorDesc {}{} {}", desc.name.empty() ? "" : "'" + escape_controls(desc.name) + "' ",
                  to_string(desc.dtype), escape_controls(to_string(desc.shape)));
  if (!desc.axes.empty()) text += " " + desc.axes;
  if (desc.memory && layout_name(desc) != desc.axes) text += " stored as " + layout_name(desc);
  if (desc.memory) text += fmt::format(", {} bytes", desc.memory->bytes);
  return text + (desc.quantization ? ", real = " + format_formula(desc) : "") + ">";
}

void bind_component_types(nb::module_& module) {
  pickled(nb::class_<MemoryDim>(module, "MemoryDim", "One dimension of a memory layout. The stride is in bytes."))
      .def_ro("axis", &MemoryDim::axis)
      .def_ro("extent", &MemoryDim::extent)
      .def_ro("stride", &MemoryDim::stride)
      .def("__repr__", [](const MemoryDim& dim) {
        return fmt::format("MemoryDim(axis={}, extent={}, stride={})", dim.axis, dim.extent, dim.stride);
      });
  pickled(nb::class_<MemoryLayout>(module, "MemoryLayout",
                                   "Where elements are stored in a buffer. A blocked axis appears twice in dims."))
      .def_ro("offset", &MemoryLayout::offset)
      .def_ro("bytes", &MemoryLayout::bytes)
      .def_prop_ro("dims", [](const MemoryLayout& layout) { return layout.dims; })
      .def("__repr__", [](const MemoryLayout& layout) {
        return nb::str("MemoryLayout(offset={}, bytes={}, dims={})").format(layout.offset, layout.bytes, layout.dims);
      });
  pickled(nb::class_<Quantization>(module, "Quantization",
                                   "real = (stored - zero_point) * scale. Both are tuples if there is an axis."))
      .def_prop_ro("scale", [](const Quantization& self) { return to_scalar_or_tuple(self, self.scale); })
      .def_prop_ro("zero_point", [](const Quantization& self) { return to_scalar_or_tuple(self, self.zero_point); })
      .def_ro("axis", &Quantization::axis)
      .def_prop_ro("rounding", [](const Quantization& self) { return to_string(self.rounding); })
      .def("__repr__", [](const Quantization& self) {
        return fmt::format("<Quantization scale {}, zero point {}>", self.scale, self.zero_point);
      });
  pickled(nb::class_<Normalization>(module, "Normalization", "real = (pixel - mean) / std"))
      .def_ro("mean", &Normalization::mean)
      .def_ro("std", &Normalization::std)
      .def_prop_ro("applied_by", [](const Normalization& self) { return to_string(self.applied_by); })
      .def_prop_ro("origin", [](const Normalization& self) { return to_string(self.origin); })
      .def("__repr__", [](const Normalization& self) {
        return fmt::format("<Normalization {}, by the {}>", format_formula(self), to_string(self.applied_by));
      });
}

}  // namespace

void bind_descriptors(nb::module_& module) {
  bind_component_types(module);
  using Desc = const TensorDesc&;
  const auto none = nb::none();
  pickled(nb::class_<TensorDesc>(module, "TensorDesc",
                                 "What a tensor is, and where each of its elements is stored. It is immutable."))
      .def("__init__", construct_desc, "shape"_a, "dtype"_a, "axes"_a = none, "layout"_a = none, nb::kw_only(),
           "strides"_a = none, "offset"_a = 0, "nbytes"_a = none, "scale"_a = none, "zero_point"_a = none,
           "axis"_a = none, "rounding"_a = "half_even", "mean"_a = none, "std"_a = none, "name"_a = "",
           "`layout` reorders and blocks the letters of `axes`, as in 'NHWC' or 'NCHW16c'. `strides` and `offset` are "
           "in bytes.")
      .def_ro("name", &TensorDesc::name)
      .def_prop_ro("name_origin", [](Desc desc) { return to_string(desc.name_origin); })
      .def_ro("aliases", &TensorDesc::aliases, "Other names that look-ups accept.")
      .def_prop_ro("kind", [](Desc desc) { return to_string(desc.kind); })
      .def_prop_ro(
          "dtype", [](Desc desc) { return to_string(desc.dtype); }, "The stored type, in NumPy's spelling.")
      .def_prop_ro("source_dtype",
                   [](Desc desc) {
                     return desc.source_dtype ? OptionalString(to_string(*desc.source_dtype)) : OptionalString();
                   })
      .def_prop_ro("shape", get_shape_tuple,
                   "A tuple in which a symbolic extent is a string and an unknown one None; None for an unknown rank.")
      .def_prop_ro("axes", [](Desc desc) { return desc.axes.empty() ? OptionalString() : desc.axes; })
      .def_prop_ro("layout",
                   [](Desc desc) { return desc.axes.empty() || !desc.memory ? OptionalString() : layout_name(desc); })
      .def_prop_ro(
          "stored_shape",
          [](Desc desc) -> Any {
            const auto shape = desc.memory ? stored_shape(desc) : std::nullopt;
            return shape ? nb::object(to_tuple(*shape)) : nb::none();
          },
          "The buffer as a C-ordered array, padding included; None if no array has that layout.")
      .def_prop_ro(
          "nbytes", [](Desc desc) { return desc.layout().bytes; }, "The buffer's size, padding included.")
      .def_ro("memory", &TensorDesc::memory)
      .def_ro("quantization", &TensorDesc::quantization)
      .def_prop_ro("scale",
                   [](Desc desc) {
                     return desc.quantization ? to_scalar_or_tuple(*desc.quantization, desc.quantization->scale)
                                              : Any(nb::none());
                   })
      .def_prop_ro("zero_point",
                   [](Desc desc) {
                     return desc.quantization ? to_scalar_or_tuple(*desc.quantization, desc.quantization->zero_point)
                                              : Any(nb::none());
                   })
      .def_prop_ro("normalization",
                   [](Desc desc) {
                     return desc.normalization && !desc.normalization->is_identity() ? desc.normalization
                                                                                     : std::nullopt;
                   })
      .def_prop_ro(
          "image", [](Desc desc) -> Any { return to_json_dict(desc).attr("get")("image"); },
          "What an image input expects.")
      .def_prop_ro(
          "meaning", [](Desc desc) -> Any { return to_json_dict(desc).attr("get")("meaning"); },
          "What an output holds.")
      .def_prop_ro(
          "vendor", [](Desc desc) { return to_json_dict(desc.vendor); },
          "The vendor's own numbers, under its own names.")
      .def("bound_to", &TensorDesc::bound_to, "shape"_a, "This tensor with its dynamic extents fixed.")
      .def("as_real", &TensorDesc::as_real, "The dense tensor of real values.")
      .def(
          "to_dict", [](Desc desc) { return to_json_dict(desc); }, "As `npuio inspect --json` shows it.")
      .def("__repr__", format_repr);
}

}  // namespace npuio::python

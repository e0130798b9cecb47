// A session's nodes, and a request's buffers.
#include "arrays.hpp"
#include "session.hpp"

namespace npuio::python {
namespace {

Array get_view(const Buffer& buffer, std::optional<std::int64_t> item) {
  if (!item && buffer.parts.size() > 1)
    fail("the runtime allocates the {} batch items of '{}' apart; use data(batch)", buffer.parts.size(),
         buffer.desc.name);
  Array view = item ? BufferShapes(buffer.item_desc()).view(buffer.data(*item), buffer.owner)
                    : BufferShapes(buffer.desc).view(buffer.parts[0], buffer.owner);
  if (buffer.is_read_only) view.attr("setflags")("write"_a = false);
  return view;
}

nb::typed<nb::list, Any> get_node_shape(const NodeArg& node) {
  return node.desc.shape ? nb::list(nb::handle(nb::cast(&node.desc, nb::rv_policy::reference).attr("shape")))
                         : nb::list();
}

template <float (*Scale)(const TensorDesc&)>
Any get_scales(const Any& given) {
  const auto get_scale = [](nb::handle each) {
    const nb::object desc = nb::getattr(each, "desc", each);
    if (!nb::isinstance<TensorDesc>(desc))
      throw nb::type_error("a scale is read from a TensorDesc, a NodeArg or a Buffer, or a list of them");
    return nb::cast(Scale(nb::cast<const TensorDesc&>(desc)));
  };
  if (!nb::isinstance<nb::sequence>(given)) return get_scale(given);
  nb::list all;
  for (const nb::handle each : given) all.append(get_scale(each));
  return all;
}

}  // namespace

void bind_buffers(nb::module_& module) {
  nb::class_<NodeArg>(module, "NodeArg", "Exactly what run() takes or returns for one input or output.")
      .def_prop_ro("name", [](const NodeArg& node) { return node.desc.name; })
      .def_prop_ro("shape", get_node_shape)
      .def_ro("type", &NodeArg::type, "As ONNX Runtime spells it, such as 'tensor(float)'.")
      .def_ro("desc", &NodeArg::desc)
      .def("__repr__", [](const NodeArg& node) {
        return nb::str("NodeArg(name={!r}, type={!r}, shape={})")
            .format(node.desc.name, node.type, get_node_shape(node));
      });
  nb::class_<Buffer>(module, "Buffer",
                     "One of a request's buffers, in the device's layout. It lives as long as any view of it.")
      .def_ro("desc", &Buffer::desc)
      .def_prop_ro("name", [](const Buffer& self) { return self.desc.name; })
      .def_prop_ro("batch", &Buffer::batch)
      .def_prop_ro("item_desc", &Buffer::item_desc, "Describes what data(batch) returns.")
      .def("data", get_view, "batch"_a = nb::none(),
           "A view of one batch item, or of all, in the stored shape; as bytes if there is none.")
      .def(
          "__array__",
          [](const Buffer& self, const Any& dtype, const Any& copy) -> Any {
            const Array array = get_view(self, {});
            return nb::module_::import_("numpy").attr(copy.is(nb::handle(Py_True)) ? "array" : "asarray")(array, dtype);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__",
           [](const Buffer& self, const nb::kwargs& options) -> Any {
             return get_view(self, {}).attr("__dlpack__")(**options);
           })
      .def("__dlpack_device__",
           [](const Buffer& self) -> Any { return get_view(self, {}).attr("__dlpack_device__")(); })
      .def("__repr__", [](const Buffer& self) { return nb::str("<Buffer of {!r}>").format(self.desc); });
  module.def("get_input_scale", get_scales<get_input_scale>, "descs"_a,
             "What real values are multiplied by to store them, as VART defines it. A list gives a list.");
  module.def("get_output_scale", get_scales<get_output_scale>, "descs"_a,
             "What stored values are multiplied by to get real ones, as VART defines it. A list gives a list.");
}

}  // namespace npuio::python

#include "models.hpp"

#include "facts.hpp"
#include "pickle.hpp"
#include "tensor/describe.hpp"
#include "tensor/text.hpp"

namespace npuio::python {
namespace {

std::string format_tensor_names(const Interface& interface) {
  return fmt::format("{} -> {}", escape_controls(format_quoted_list(get_names(interface.inputs))),
                     escape_controls(format_quoted_list(get_names(interface.outputs))));
}

}  // namespace

Model model_from(nb::handle given, const nb::dict& stated) {
  if (nb::isinstance<Model>(given)) {
    if (!stated.empty()) fail("a model that is loaded already cannot take further settings; give them to load()");
    return nb::cast<Model>(given);
  }
  const LoadOptions options = load_options_from(stated);
  return open_path_or_bytes<Model>(given, [&](const auto& source) { return load(source, options); });
}

void bind_models(nb::module_& module) {
  pickled(nb::class_<Interface>(module, "Interface", "Inputs and outputs, in the vendor runtime's order."))
      .def_ro("inputs", &Interface::inputs)
      .def_ro("outputs", &Interface::outputs)
      .def("input", &Interface::input, "name"_a, "Look an input up by name or alias.")
      .def("output", &Interface::output, "name"_a, "Look an output up by name or alias.")
      .def("__repr__", [](const Interface& self) { return fmt::format("<Interface {}>", format_tensor_names(self)); });
  pickled(nb::class_<Subgraph, Interface>(module, "Subgraph", "A part of a model that runs as one unit."))
      .def_ro("name", &Subgraph::name)
      .def_prop_ro("device", [](const Subgraph& self) { return to_string(self.device); })
      .def_prop_ro("vendor", [](const Subgraph& self) { return to_json_dict(self.vendor); })
      .def("__repr__", [](const Subgraph& self) {
        return fmt::format("<Subgraph on the {}: {}>", to_string(self.device), format_tensor_names(self));
      });
  pickled(nb::class_<Signature, Interface>(module, "Signature", "A named entry point of a TFLite model."))
      .def_ro("name", &Signature::name);
  pickled(nb::class_<Model, Interface>(module, "Model",
                                       "What a model file says of its inputs and outputs. print() shows the table."))
      .def_prop_ro("name", [](const Model& self) { return to_valid_utf8(self.name); })
      .def_ro("format", &Model::format)
      .def_ro("subgraphs", &Model::subgraphs)
      .def_ro("signatures", &Model::signatures)
      .def_ro("shape_sets", &Model::shape_sets, "Each combination of shapes that a dynamic RKNN model allows.")
      .def_ro("metadata", &Model::metadata)
      .def_prop_ro("warnings",
                   [](const Model& self) {
                     Names all = self.warnings;
                     all.insert(all.end(), self.conflicts.begin(), self.conflicts.end());
                     return all;
                   })
      .def_prop_ro(
          "head", [](const Model& self) { return to_json_dict(self.head); },
          "How the outputs turn into results, with each fact's origin.")
      .def_prop_ro("vendor", [](const Model& self) { return to_json_dict(self.vendor); })
      .def(
          "to_dict", [](const Model& self) { return to_json_dict(self); }, "What `npuio inspect --json` prints.")
      .def("spec_template", spec_template, "The text that `npuio inspect --write-spec` writes.")
      .def("__str__", [](const Model& self) { return to_text(self); })
      .def("__repr__", [](const Model& self) {
        return fmt::format("<Model {} ({}): {}>", escape_controls(self.name), self.format, format_tensor_names(self));
      });
  module.def(
      "load", [](const Any& model, const nb::kwargs& stated) { return model_from(model, stated); }, "model"_a,
      "stated"_a,
      "Describe a model file, a TIDL directory, an archive or bytes. It needs no runtime.\n\n"
      "`spec=` names a spec file. Any of that file's top-level keys, such as `head=` or `mean=`, wins over it.");
}

}  // namespace npuio::python

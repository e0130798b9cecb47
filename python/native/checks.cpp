#include "frames.hpp"
#include "models.hpp"
#include "session.hpp"
#include "tensor/text.hpp"

namespace npuio::python {
namespace {

using Path = std::filesystem::path;

bool is_path(nb::handle object) { return nb::isinstance<nb::str>(object) || nb::hasattr(object, "__fspath__"); }

Report verify_files(const Path& source, const Path& compiled, const Any& input_objects, const Any& dumps,
                    const std::string& form, const nb::kwargs& keywords) {
  VerifyOptions options{parse_session_options(keywords), {}, form};
  std::vector<Array> arrays;
  std::vector<InputData> inputs;
  for (const nb::handle item : as_sequence(input_objects)) {
    if (is_path(item)) {
      inputs.emplace_back(nb::cast<Path>(item));
    } else if (nb::isinstance<HeldFrame>(item)) {
      inputs.emplace_back(nb::cast<const HeldFrame&>(item).frame);
    } else {
      inputs.emplace_back(to_value(arrays.emplace_back(make_contiguous(as_array(item)))));
    }
  }
  for (const nb::handle item : dumps.is_none() ? nb::tuple() : as_sequence(dumps)) {
    options.dumps.push_back(is_path(item)
                                ? DumpData(nb::cast<Path>(item))
                                : DumpData(to_value(arrays.emplace_back(make_contiguous(as_array(item)))).bytes()));
  }
  Report report;
  without_gil([&] { report = verify(source, compiled, inputs, options); });
  return report;
}

}  // namespace

void bind_checks(nb::module_& module) {
  nb::class_<Finding>(module, "Finding", "One error, warning or note. The message has the evidence and the remedy.")
      .def_ro("code", &Finding::code)
      .def_prop_ro("severity", [](const Finding& self) { return to_string(self.severity); })
      .def_prop_ro("tensor", [](const Finding& self) { return self.tensor.empty() ? OptionalString() : self.tensor; })
      .def_prop_ro("message", [](const Finding& self) { return to_valid_utf8(self.message); })
      .def("__repr__", [](const Finding& self) {
        return fmt::format("<{} {}: {}>", to_string(self.severity), self.code, escape_controls(self.message));
      });
  nb::class_<Report>(module, "Report", "What diff, check or verify found. Iterating gives the findings.")
      .def_ro("findings", &Report::findings)
      .def_prop_ro("passed", &Report::passed, "True if there is no error and no warning.")
      .def(
          "to_dict",
          [](const Report& self) -> Any { return nb::module_::import_("json").attr("loads")(to_json(self)); },
          "What the command prints with --json.")
      .def("__iter__",
           [](const Report& self) {
             return nb::typed<nb::iterator, Finding>(nb::iter(nb::cast(self.findings, nb::rv_policy::copy)));
           })
      .def("__str__", [](const Report& self) { return to_text(self); })
      .def("__repr__", [](const Report& self) {
        return fmt::format("<Report: {}, {} findings>", self.passed() ? "passed" : "failed", self.findings.size());
      });
  module.def(
      "diff",
      [](const Any& source, const Any& compiled, const nb::kwargs& overrides) {
        return diff(model_from(source), model_from(compiled, overrides));
      },
      "source"_a, "compiled"_a, "overrides"_a,
      "What compiling did to the inputs and outputs. Each is a Model, a path or bytes.");
  module.def(
      "check", [](const Any& model, const nb::kwargs& overrides) { return check(model_from(model, overrides)); },
      "model"_a, "overrides"_a, "Find the faults that are detectable from one model, without its source.");
  module.def("verify", verify_files, "source"_a, "compiled"_a, "inputs"_a, "dumps"_a = nb::none(), "form"_a = "",
             "options"_a,
             "Compare a device's results with the source model's, and name the fault that explains a mismatch.\n\n"
             "`inputs` are files, Frames or arrays. `dumps` are files or buffers from a board; with none, the model is "
             "run on this machine's NPU.");
}

}  // namespace npuio::python

#include <cxxabi.h>
#include <unistd.h>

#include "arrays.hpp"

namespace npuio::python {

void without_gil(const std::function<void()>& work) {
  PyThreadState* thread = PyEval_SaveThread();
  std::exception_ptr error;
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  try {
    PyEval_RestoreThread(thread);
  } catch (const abi::__forced_unwind&) {
    // The interpreter is exiting and ends daemon threads here. Unwinding one would abort the process.
    while (true) pause();
  }
  if (error) std::rethrow_exception(error);
}

nb::object to_python_exception(const std::exception_ptr& error) {
  try {
    return nb::cpp_function([&] { std::rethrow_exception(error); })();
  } catch (const nb::python_error& translated) {
    return nb::borrow(translated.value());
  }
}

}  // namespace npuio::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace npuio;
  using namespace npuio::python;
  // Objects that a program still holds at exit are no leak.
  nb::set_leak_warnings(false);
  import_numpy();

  const nb::exception<Error> error(module, "Error",
                                   nb::make_tuple(nb::handle(PyExc_ValueError), nb::handle(PyExc_RuntimeError)));
  error.attr("__doc__") = "Bad input. The message names the file or tensor, the cause and the remedy.";
  nb::exception<Timeout>(module, "Timeout", error).attr("__doc__") = "A queue stayed full, or a device did not answer.";
  nb::exception<Dropped>(module, "Dropped", error).attr("__doc__") = "A waiting request gave its place to a newer one.";

  module.def("version", version);
  module.def("instruction_sets", instruction_sets, "The instruction sets that npuio can use here, best first.");
  module.def("instruction_set", instruction_set, "The one that new converters, pre-processors and decoders use.");
  module.def("use_instruction_set", use_instruction_set, "name"_a,
             "Choose one of instruction_sets(), for benchmarks and tests.");
  bind_descriptors(module);
  bind_models(module);
  bind_converter(module);
  bind_preprocessor(module);
  bind_decoder(module);
  bind_session(module);
  bind_checks(module);
}

#pragma once

#include "arrays.hpp"

namespace npuio::python {

/// Calls `open` with a model's path or its bytes, whichever `given` is, and lets other threads run meanwhile.
template <class Result, class Open>
Result open_path_or_bytes(nb::handle given, const Open& open) {
  std::optional<Result> result;
  if (PyObject_CheckBuffer(given.ptr()) != 0) {
    const Array bytes = make_contiguous(as_array(given));
    const std::span<const std::byte> memory = to_value(bytes).bytes();
    without_gil([&] { result.emplace(open(memory)); });
  } else {
    std::filesystem::path path;
    if (!nb::try_cast(given, path)) throw nb::type_error("a model is given as a path or as bytes");
    without_gil([&] { result.emplace(open(path)); });
  }
  return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access)
}

/// A Model as it is, or one loaded from a path or bytes.
Model model_from(nb::handle given, const nb::dict& stated = {});

}  // namespace npuio::python

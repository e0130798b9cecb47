// Types and helpers that the extension's files share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <functional>

#include "npuio/npuio.hpp"
#include "tensor/fail.hpp"

namespace npuio::python {

namespace nb = nanobind;
using namespace nb::literals;

/// Any Python object; typing.Any in the stubs.
class Any : public nb::object {
  NB_OBJECT_DEFAULT(Any, object, "typing.Any", [](PyObject*) { return true; })
  Any(nb::object value) : object(std::move(value)) {}  // NOLINT(google-explicit-constructor)
};

using OptionalString = std::optional<std::string>;
using HeightWidth = std::pair<int, int>;

template <class T>
using OneOrMore = std::variant<T, std::vector<T>>;

using OptionalFloats = std::optional<OneOrMore<float>>;

template <class T>
std::vector<T> to_vector(const std::optional<OneOrMore<T>>& object) {
  if (!object) return {};
  return object->index() == 0 ? std::vector<T>{std::get<0>(*object)} : std::get<1>(*object);
}

template <class T>
nb::typed<nb::tuple, T, nb::ellipsis> to_tuple(const std::vector<T>& items) {
  return nb::tuple(nb::cast(items));
}

inline bool is_list(nb::handle object) { return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object); }

/// A list or tuple as it is; anything else as the only item of one.
inline nb::object as_sequence(nb::handle object) {
  return is_list(object) ? nb::borrow(object) : nb::make_tuple(object);
}

/// Lets other Python threads run during `work`.
void without_gil(const std::function<void()>& work);

/// The same, unless the work is so small that releasing the GIL would cost more.
template <class Work>
void without_gil_if_large(std::size_t bytes, const Work& work) {
  constexpr std::size_t kMinUnlockedBytes = 16384;
  if (bytes < kMinUnlockedBytes) return work();
  without_gil(std::cref(work));
}

/// The Python exception that corresponds to a C++ one.
nb::object to_python_exception(const std::exception_ptr& error);

/// What keyword arguments such as `head` and `labels` state.
HeadMeaning head_from(const nb::dict& stated);
LoadOptions load_options_from(const nb::dict& stated);

void bind_descriptors(nb::module_& module);
void bind_models(nb::module_& module);
void bind_converter(nb::module_& module);
void bind_preprocessor(nb::module_& module);
void bind_decoder(nb::module_& module);
void bind_session(nb::module_& module);
void bind_checks(nb::module_& module);

}  // namespace npuio::python

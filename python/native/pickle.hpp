// Plain Python values that hold all of a C++ one, for pickle and copy.
#pragma once

#include "bindings.hpp"

namespace npuio::python {

/// Defined for TensorDesc, Model and the other types listed in pickle.cpp.
template <class T>
nb::object state_of(const T& value);
template <class T>
T from_state(nb::handle state);

template <class T, class... Bases>
nb::class_<T, Bases...> pickled(nb::class_<T, Bases...> type) {
  type.def("__getstate__", [](const T& self) { return state_of(self); });
  type.def("__setstate__", [](T* self, nb::handle state) { new (self) T(from_state<T>(state)); });
  type.def(
      "__eq__", [](const T& self, const T& other) { return state_of(self).equal(state_of(other)); }, nb::is_operator(),
      nb::sig("def __eq__(self, other: object, /) -> bool"));
  type.def("__hash__", [](const T& self) { return nb::hash(state_of(self)); });
  return type;
}

}  // namespace npuio::python

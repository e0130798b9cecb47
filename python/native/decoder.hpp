#pragma once

#include "arrays.hpp"

namespace npuio::python {

struct ArrayDecoder {
  explicit ArrayDecoder(Decoder made);

  Decoder decoder;
  std::vector<std::optional<BufferShapes>> forms;  ///< by output; nothing for one with no memory layout
};

/// The Python object for one image's results.
nb::object found_object(const Found& found, const Decoder& decoder);

}  // namespace npuio::python

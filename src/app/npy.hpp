// NumPy's .npy files.
#pragma once

#include "formats/common/source.hpp"
#include "npuio/value.hpp"

namespace npuio::app {

bool is_npy(const Source& file);
Value read_npy(const Source& file);

/// What precedes a C-ordered array's bytes.
std::string make_npy_header(DType dtype, const Shape& shape);

}  // namespace npuio::app

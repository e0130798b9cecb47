// All of npuio's C++ interface.
#pragma once

#include "npuio/check.hpp"    // IWYU pragma: export
#include "npuio/convert.hpp"  // IWYU pragma: export
#include "npuio/decode.hpp"   // IWYU pragma: export
#include "npuio/error.hpp"    // IWYU pragma: export
#include "npuio/image.hpp"    // IWYU pragma: export
#include "npuio/model.hpp"    // IWYU pragma: export
#include "npuio/session.hpp"  // IWYU pragma: export

namespace npuio {

/// Such as "0.1.0".
std::string_view version();

}  // namespace npuio

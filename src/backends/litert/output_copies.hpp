#pragma once

#include "formats/common/source.hpp"

namespace npuio::backends::litert {

/// The model with a CAST to the same type in front of each output of its first graph.
///
/// An operator whose output shape depends on data, such as a RESHAPE to a computed shape, moves its result to memory of
/// its own, and LiteRT then reports success without writing the caller's buffer. CAST always writes in place.
Source append_output_copies(const Source& model);

}  // namespace npuio::backends::litert

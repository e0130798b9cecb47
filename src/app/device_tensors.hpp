#pragma once

#include <optional>

#include "npuio/session.hpp"

namespace npuio::app {

/// The tensors whose buffers `pack` writes and `unpack` reads. For a dynamic model, they are those of the shape set
/// `shape_set_index`, or of the one whose input has the specified size.
Interface select_device_tensors(const Model& model, const SessionOptions& session_options,
                                std::optional<std::int64_t> shape_set_index);

}  // namespace npuio::app

#pragma once

#include "npuio/error.hpp"
#include "npuio/model.hpp"

namespace npuio::fuzz {

/// Reads and prints a model. False if it is rejected; any exception but npuio's own is a fault, and escapes.
inline bool load_and_format(std::span<const std::byte> bytes) {
  try {
    const Model model = load(bytes);
    return !to_json(model).empty() && !to_text(model, {.verbose = true}).empty() && !spec_template(model).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace npuio::fuzz

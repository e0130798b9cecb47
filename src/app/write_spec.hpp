#pragma once

#include <string>

#include "npuio/model.hpp"

namespace npuio::app {

/// Writes the model's spec template beside it, and returns the file's path. Throws if that file exists.
std::string write_spec(const Model& model);

}  // namespace npuio::app

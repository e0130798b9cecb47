// Bytes and sidecar files to a Model, whatever the format.
#pragma once

#include <filesystem>

#include "formats/common/reader.hpp"

namespace npuio {

/// A model as its reader found it, before any meaning is added.
struct LoadedModel {
  Model model;
  ModelFiles files;
};

/// Errors do not name the model; the caller does.
LoadedModel read_model(const std::filesystem::path& path);
LoadedModel read_model(const Source& bytes);

/// Whether models of this Model::format are compiler input, which a CPU runtime runs.
bool is_source_format(std::string_view format);

}  // namespace npuio

// `npuio pack`: converts images and .npy files to a device's input buffers.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "app/progress.hpp"
#include "npuio/session.hpp"

namespace npuio::app {

struct PackOptions {
  std::filesystem::path model;
  std::vector<std::filesystem::path> inputs;  ///< images, .npy files or directories of them
  std::filesystem::path output_directory;
  SessionOptions session;
  std::optional<std::int64_t> shape_set;
  ProgressCallback on_progress;
};

struct PackedFile {
  std::filesystem::path path;
  std::string input_name;
  std::string tensor_name;
  std::size_t bytes = 0;
  std::optional<TensorDesc> image_input;  ///< for an image: the input, with the pre-processing that was applied
};

struct PackResult {
  std::size_t input_count = 0;  ///< of the model
  std::vector<PackedFile> files;
};

PackResult pack_inputs(const PackOptions& options);

}  // namespace npuio::app

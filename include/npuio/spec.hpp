// What a user specifies about a model, in a spec file or in code. It overrides what the model declares.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio {

struct Model;

struct InputSpec {
  std::string tensor;  ///< a name, an alias or an index; empty for every image input
  std::string name;    ///< a new name; the old one stays as an alias
  std::string axes;
  std::vector<float> mean;
  std::vector<float> std;
  ImageMeaning image;
};

struct OutputSpec {
  std::string tensor;
  std::string name;
  std::vector<Column> columns;
  std::optional<int> axis;
};

struct Spec {
  std::vector<InputSpec> inputs;
  std::vector<OutputSpec> outputs;
  HeadMeaning head;
};

Spec read_spec(const std::filesystem::path& path);

/// One label per line, with or without indices; a JSON or YAML list or map; or a TensorFlow label map.
std::vector<std::string> read_labels(const std::filesystem::path& path);

/// The text of a spec file for `model`: what the user has specified, and the rest as comments.
std::string spec_template(const Model& model);

/// Where a model's spec file is written: MODEL.npuio.yaml.
std::filesystem::path spec_path(const std::filesystem::path& model);

}  // namespace npuio

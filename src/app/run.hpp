// `npuio run`: pre-processes files, runs the model and decodes its outputs.
#pragma once

#include "app/progress.hpp"
#include "app/results.hpp"
#include "npuio/session.hpp"

namespace npuio::app {

struct RunOptions {
  std::filesystem::path model;
  std::vector<std::filesystem::path> inputs;  ///< images, .npy files or directories of them
  SessionOptions session;
  ResultOptions results;
  /// For the annotated image. With several images, it is a directory or a pattern for the file names.
  std::optional<std::filesystem::path> drawing_path;
  ProgressCallback on_progress;
};

struct RunResult {
  std::string backend;
  std::optional<HeadMeaning> head;  ///< unset if the outputs were not decoded
  std::size_t input_count = 0;      ///< of the model
  /// The inputs that were given images, with the pre-processing that was applied.
  std::vector<TensorDesc> image_inputs;
  std::vector<FrameResult> frames;
  std::vector<std::string> written_files;

  /// "input", followed by its name if the model has several.
  [[nodiscard]] std::string get_input_title(const TensorDesc& input) const {
    return input_count == 1 ? "input" : "input " + input.name;
  }
};

RunResult run_model(const RunOptions& options);

}  // namespace npuio::app

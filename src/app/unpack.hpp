// `npuio unpack`: converts dumps of a device's output buffers to results and .npy files.
#pragma once

#include "app/progress.hpp"
#include "app/results.hpp"
#include "npuio/session.hpp"

namespace npuio::app {

struct UnpackOptions {
  std::filesystem::path model;
  std::vector<std::filesystem::path> dumps;
  std::string dump_form;  ///< as VerifyOptions::dump_form
  SessionOptions session;
  std::optional<std::int64_t> shape_set;
  ResultOptions results;
  ProgressCallback on_progress;
};

struct UnpackResult {
  std::string dump_form;
  std::int64_t dump_frame_count = 0;  ///< each holds a whole batch
  std::optional<HeadMeaning> head;    ///< unset if the outputs were not decoded
  std::vector<FrameResult> frames;
  std::vector<std::string> written_files;
};

UnpackResult unpack_dumps(const UnpackOptions& options);

}  // namespace npuio::app

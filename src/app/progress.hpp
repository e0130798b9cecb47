#pragma once

#include <cstdint>
#include <functional>

namespace npuio::app {

/// Called before each item of a command's work. It may be empty.
using ProgressCallback = std::function<void(std::int64_t done_count, std::int64_t total_count)>;

inline void report_progress(const ProgressCallback& callback, std::int64_t done_count, std::int64_t total_count) {
  if (callback) callback(done_count, total_count);
}

}  // namespace npuio::app

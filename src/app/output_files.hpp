// Atomic writing of a command's output files.
#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "formats/common/source.hpp"

namespace npuio::app {

/// A set of files that are written under temporary names. commit() renames them all.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  /// Creates any missing directories, and returns the file's index.
  std::size_t create(const std::filesystem::path& path);
  void append(std::size_t file, Bytes bytes);
  enum class IfExists : std::uint8_t { replace, fail };
  /// Returns the files' paths.
  std::vector<std::string> commit(IfExists if_exists = IfExists::replace);

  /// A path in `directory` from text that a model gave: sanitized, truncated, and unique within this set.
  std::filesystem::path make_safe_path(const std::filesystem::path& directory, std::string_view name,
                                       std::string_view extension);

  /// For a signal handler. If files are being written, the next write throws, so that they are removed; else false.
  static bool interrupt();

 private:
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> files_;  ///< temporary and final
  std::set<std::string> used_names_;
};

/// The stem that make_safe_path() derives from `name`, before any suffix that makes it unique.
std::string make_safe_stem(std::string_view name);

}  // namespace npuio::app

// The files of a model that is a directory or an archive.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/common/source.hpp"

namespace npuio {

class FileTree {
 public:
  FileTree() = default;
  FileTree(const FileTree&) = delete;
  FileTree& operator=(const FileTree&) = delete;
  virtual ~FileTree() = default;

  static std::shared_ptr<FileTree> open_directory(const std::filesystem::path& directory);
  /// Nothing is unpacked to disk.
  static std::shared_ptr<FileTree> open_archive(const Source& archive);
  static std::shared_ptr<FileTree> open_zip(const Source& zip);
  static bool is_archive(const Source& source);

  /// Relative paths with '/' between their parts, sorted.
  [[nodiscard]] virtual const std::vector<std::string>& files() const = 0;
  [[nodiscard]] virtual bool has(const std::string& file) const = 0;
  [[nodiscard]] virtual std::uint64_t get_size(const std::string& file) const = 0;
  /// False if opening the file means unpacking the archive again.
  [[nodiscard]] virtual bool is_cached(const std::string& /*file*/) const { return true; }
  [[nodiscard]] virtual Source open(const std::string& file) const = 0;

  /// Empty for a member of an archive.
  [[nodiscard]] virtual std::optional<std::filesystem::path> get_disk_path(const std::string& /*file*/) const {
    return std::nullopt;
  }

  /// Resolves a path that a model or a sidecar file gave. Empty if it is missing or escapes the root.
  [[nodiscard]] std::optional<std::string> resolve(std::string_view directory, std::string_view untrusted) const;

  /// A sidecar file's content.
  [[nodiscard]] std::string read_text(const std::string& file) const;

 private:
  [[nodiscard]] virtual bool links_outside(const std::string& file) const = 0;
};

std::string_view get_directory(std::string_view file);
std::string_view get_file_name(std::string_view file);
std::string join_path(std::string_view directory, std::string_view name);

}  // namespace npuio

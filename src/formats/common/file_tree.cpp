#include "formats/common/file_tree.hpp"

#include <algorithm>
#include <system_error>

#include "tensor/limits.hpp"

namespace npuio {
namespace {

namespace fs = std::filesystem;

bool escapes_root(const fs::path& relative) {
  return relative.empty() || relative.is_absolute() || *relative.begin() == "..";
}

class Directory final : public FileTree {
 public:
  explicit Directory(fs::path root) : root_(std::move(root)) {}

  [[nodiscard]] const std::vector<std::string>& files() const override {
    if (!files_) files_ = list_files();
    return *files_;
  }

  [[nodiscard]] bool has(const std::string& file) const override {
    std::error_code ignored_error;
    return fs::is_regular_file(root_ / file, ignored_error);
  }

  [[nodiscard]] std::uint64_t get_size(const std::string& file) const override { return open(file).size(); }
  [[nodiscard]] std::optional<fs::path> get_disk_path(const std::string& file) const override { return root_ / file; }
  [[nodiscard]] Source open(const std::string& file) const override { return Source::open(root_ / file); }

 private:
  [[nodiscard]] std::vector<std::string> list_files() const {
    constexpr int kMaxDepth = 3;  // as in download/model/artifacts/tempDir/file
    constexpr auto kOptions =
        fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
    std::vector<std::string> files;
    std::uint64_t entries = 0;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(root_, kOptions, error), end; !error && entry != end;
         entry.increment(error)) {
      limits::kFiles.check(++entries);
      std::error_code ignored_error;
      if (entry.depth() == kMaxDepth || !entry->is_directory(ignored_error)) entry.disable_recursion_pending();
      if (entry->is_regular_file(ignored_error))
        files.push_back(entry->path().lexically_relative(root_).generic_string());
    }
    if (error) fail("cannot list the directory: {}; check its permissions", error.message());
    std::ranges::sort(files);
    return files;
  }

  [[nodiscard]] bool links_outside(const std::string& file) const override {
    std::error_code ignored_error;
    return escapes_root(fs::relative(root_ / file, root_, ignored_error));
  }

  fs::path root_;
  mutable std::optional<std::vector<std::string>> files_;
};

}  // namespace

bool FileTree::is_archive(const Source& source) {
  constexpr std::uint64_t kTarMagicOffset = 257;
  const bool is_gzip = source.has_at(0, "\x1f\x8b\x08");
  const bool is_xz = source.has_at(0, "\xfd\x37zXZ");
  return is_gzip || is_xz || source.has_at(kTarMagicOffset, "ustar");
}

std::shared_ptr<FileTree> FileTree::open_directory(const fs::path& directory) {
  return std::make_shared<Directory>(directory.empty() ? "." : directory);
}

std::optional<std::string> FileTree::resolve(std::string_view directory, std::string_view untrusted) const {
  if (untrusted.find('\0') != std::string_view::npos) return std::nullopt;
  const fs::path path = (fs::path(directory) / untrusted).lexically_normal();
  std::string file = path.generic_string();
  if (escapes_root(path) || !has(file) || links_outside(file)) return std::nullopt;
  return file;
}

std::string FileTree::read_text(const std::string& file) const {
  limits::kSidecarFileBytes.check(get_size(file));
  const Source source = open(file);
  return source.read(0, source.size());
}

std::string_view get_directory(std::string_view file) {
  const auto slash = file.rfind('/');
  return file.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view get_file_name(std::string_view file) { return file.substr(file.rfind('/') + 1); }

std::string join_path(std::string_view directory, std::string_view name) {
  return std::string(directory) + (directory.empty() ? "" : "/") + std::string(name);
}

}  // namespace npuio

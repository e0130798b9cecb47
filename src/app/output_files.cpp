#include "app/output_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cctype>
#include <system_error>
#include <utility>

#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio::app {
namespace {

namespace fs = std::filesystem;

std::atomic<int> unfinished_files = 0;  // NOLINT(*-avoid-non-const-global-variables): a signal handler reads it
std::atomic<bool> interrupted = false;  // NOLINT(*-avoid-non-const-global-variables)

[[noreturn]] void throw_write_error(const fs::path& path, const std::error_code& error) {
  fail("cannot write {}: {}; choose another output path", path.string(), error.message());
}

/// Files are open only while they are written to, so there may be any number of them.
void write_bytes(const fs::path& temporary, int flags, Bytes bytes, const fs::path& path) {
  if (interrupted) fail("interrupted; nothing was written");
  const int file = open(temporary.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  int error = file < 0 ? errno : 0;
  while (error == 0 && !bytes.empty()) {
    const ssize_t count = ::write(file, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) error = errno;
    if (count > 0) bytes = bytes.subspan(count);
  }
  if (file >= 0 && close(file) != 0 && error == 0) error = errno;
  if (error != 0) throw_write_error(path, {error, std::generic_category()});
}

}  // namespace

OutputFiles::~OutputFiles() {
  for (const auto& file : files_) {
    unlink(file.first.c_str());
    --unfinished_files;
  }
}

std::size_t OutputFiles::create(const fs::path& path) {
  static std::atomic<unsigned> serial = 0;
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) throw_write_error(path, error);
  if (fs::exists(path, error) && !fs::is_regular_file(path, error))
    fail("cannot write {}: it is not a regular file; give a file's name", path.string());
  ++unfinished_files;
  files_.emplace_back(path.parent_path() / fmt::format(".npuio-{}-{}.part", getpid(), serial++), path);
  write_bytes(files_.back().first, O_CREAT | O_EXCL, {}, path);
  return files_.size() - 1;
}

void OutputFiles::append(std::size_t file, Bytes bytes) {
  write_bytes(files_[file].first, O_APPEND, bytes, files_[file].second);
}

std::vector<std::string> OutputFiles::commit(IfExists if_exists) {
  if (interrupted) fail("interrupted; nothing was written");
  std::vector<std::string> paths;
  for (const auto& [temporary, path] : files_) {
    std::error_code error;
    if (if_exists == IfExists::fail && fs::exists(fs::symlink_status(path, error)))
      fail("{} exists already, and is left as it is; edit it, or remove it first", path.string());
    fs::rename(temporary, path, error);
    if (error) throw_write_error(path, error);
    paths.push_back(path.string());
  }
  unfinished_files -= static_cast<int>(std::exchange(files_, {}).size());
  return paths;
}

std::string make_safe_stem(std::string_view name) {
  constexpr std::size_t kMaxStemLength = 100;
  std::string stem(name.substr(0, kMaxStemLength));
  for (char& character : stem) {
    const bool is_inner_punctuation = &character != stem.data() && (character == '.' || character == '-');
    if (!is_inner_punctuation && std::isalnum(static_cast<unsigned char>(character)) == 0) character = '_';
  }
  return stem;
}

fs::path OutputFiles::make_safe_path(const fs::path& directory, std::string_view name, std::string_view extension) {
  std::string stem = make_safe_stem(name);
  // Some file systems ignore case.
  while (!used_names_.insert(to_lowercase((directory / (stem + std::string(extension))).string())).second)
    stem += fmt::format("_{}", used_names_.size());
  return directory / (stem + std::string(extension));
}

bool OutputFiles::interrupt() { return unfinished_files > 0 && !interrupted.exchange(true); }

}  // namespace npuio::app

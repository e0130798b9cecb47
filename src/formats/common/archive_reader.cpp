#include "formats/common/archive_reader.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <clocale>
#include <cstdio>

#include "tensor/limits.hpp"

namespace npuio {
namespace {

constexpr std::size_t kArchiveChunkBytes = 64 * limits::kKiB;

/// libarchive converts a member's name to the thread's locale, and drops one that the locale cannot represent.
class ScopedUtf8Locale {
 public:
  // If the system has no such locale, the handle is null and uselocale() changes nothing.
  ScopedUtf8Locale() : previous_(uselocale(get_locale())) {}
  ScopedUtf8Locale(const ScopedUtf8Locale&) = delete;
  ScopedUtf8Locale& operator=(const ScopedUtf8Locale&) = delete;
  ~ScopedUtf8Locale() { uselocale(previous_); }

 private:
  static locale_t get_locale() {
    static const locale_t utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return utf8_locale;
  }

  locale_t previous_;
};

}  // namespace

struct ArchiveReader::Callbacks {
  static la_ssize_t read_chunk(archive* handle, void* context, const void** buffer) noexcept {
    auto& reader = *static_cast<ArchiveReader*>(context);
    try {
      if (reader.format_ == ArchiveFormat::tar && archive_filter_count(handle) > 0) {
        // Blocks that are not members, such as endless extended headers, count too, against twice the limit.
        limits::kArchiveBytes.check(std::max<la_int64_t>(archive_filter_bytes(handle, 0), 0) / 2);
      }
      const std::uint64_t remaining_bytes = reader.source_.size() - reader.offset_;
      reader.chunk_ = reader.source_.read(reader.offset_, std::min<std::uint64_t>(kArchiveChunkBytes, remaining_bytes));
    } catch (const std::exception& error) {
      archive_set_error(handle, EIO, "%s", error.what());
      return ARCHIVE_FATAL;
    }
    reader.offset_ += reader.chunk_.size();
    *buffer = reader.chunk_.data();
    return static_cast<la_ssize_t>(reader.chunk_.size());
  }

  static la_int64_t seek(archive* handle, void* context, la_int64_t distance, int whence) noexcept {
    auto& reader = *static_cast<ArchiveReader*>(context);
    const auto size = static_cast<la_int64_t>(reader.source_.size());
    la_int64_t origin = 0;
    if (whence == SEEK_CUR) origin = static_cast<la_int64_t>(reader.offset_);
    if (whence == SEEK_END) origin = size;
    if (distance < -origin || distance > size - origin) {
      archive_set_error(handle, EINVAL, "an offset is outside the file");
      return ARCHIVE_FATAL;
    }
    reader.offset_ = origin + distance;
    return origin + distance;
  }
};

ArchiveReader::ArchiveReader(Source source, ArchiveFormat format)
    : source_(std::move(source)), format_(format), handle_(archive_read_new(), archive_read_free) {
  if (!handle_) throw std::bad_alloc();
  if (format == ArchiveFormat::tar) {
    archive_read_support_filter_gzip(handle_.get());
    archive_read_support_filter_xz(handle_.get());
    archive_read_support_format_tar(handle_.get());
  } else {
    // The seeking reader starts from the central directory, so it skips a model that precedes the first member.
    archive_read_support_format_zip_seekable(handle_.get());
    archive_read_set_seek_callback(handle_.get(), Callbacks::seek);
  }
  check_status(archive_read_open(handle_.get(), this, nullptr, Callbacks::read_chunk, nullptr));
}

bool ArchiveReader::advance() {
  const ScopedUtf8Locale locale;
  while (check_status(archive_read_next_header(handle_.get(), &entry_)) != ARCHIVE_EOF) {
    limits::kFiles.check(++entry_count_);
    limits::kArchiveBytes.check(get_size());
    limits::kArchiveBytes.check(unpacked_bytes_ += get_size());
    if (archive_entry_filetype(entry_) == AE_IFREG && archive_entry_pathname(entry_) != nullptr) return true;
  }
  return false;
}

void ArchiveReader::advance_to(int index) {
  for (int current = 0; current <= index; ++current) {
    if (!advance()) throw_corrupt_file("the archive changed while it was read");
  }
}

std::uint64_t ArchiveReader::get_size() const { return static_cast<std::uint64_t>(archive_entry_size(entry_)); }

std::string ArchiveReader::get_name() const {
  const std::string_view name = archive_entry_pathname(entry_);
  constexpr Limit kPathBytes{4096, "a member's path length"};
  kPathBytes.check(name.size());
  return std::string(name);
}

Source ArchiveReader::read_content() {
  std::string content;
  std::string chunk(kArchiveChunkBytes, '\0');
  // Reading on to the member's end, past its last byte, makes libarchive verify a zip's checksum.
  while (const la_ssize_t byte_count = archive_read_data(handle_.get(), chunk.data(), chunk.size())) {
    if (byte_count < 0) throw_unpack_error();
    content.append(chunk, 0, static_cast<std::size_t>(byte_count));
    if (content.size() > get_size()) throw_corrupt_file("an archive member is larger than its header specifies");
  }
  if (content.size() < get_size()) throw_unpack_error();
  return Source::own(std::move(content));
}

int ArchiveReader::check_status(int status) const {
  if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY) throw_unpack_error();
  return status;
}

void ArchiveReader::throw_unpack_error() const {
  const char* reason = archive_error_string(handle_.get());
  const std::string_view problem =
      format_ == ArchiveFormat::zip ? "its zip does not unpack" : "it does not unpack as an archive";
  throw_corrupt_file(fmt::format("{} ({})", problem, reason == nullptr ? "it is truncated" : reason));
}

}  // namespace npuio

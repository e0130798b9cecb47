// Sequential access to the members of a tar or zip archive, through libarchive.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "formats/common/source.hpp"

struct archive;
struct archive_entry;

namespace npuio {

enum class ArchiveFormat {
  tar,  ///< plain, gzip or xz
  zip,
};

/// One pass over the regular files of an archive.
class ArchiveReader {
 public:
  ArchiveReader(Source source, ArchiveFormat format);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader() = default;

  /// Moves to the next regular file. False at the end of the archive.
  bool advance();
  /// Moves a new reader to the regular file with this index, which an earlier pass has seen.
  void advance_to(int index);

  /// The current member's unpacked size in bytes, as its header specifies.
  [[nodiscard]] std::uint64_t get_size() const;
  [[nodiscard]] std::string get_name() const;
  /// Memory grows with the data that is really unpacked, not with get_size().
  Source read_content();

 private:
  struct Callbacks;

  int check_status(int status) const;
  [[noreturn]] void throw_unpack_error() const;

  Source source_;
  ArchiveFormat format_;
  std::uint64_t offset_ = 0;  ///< in `source_`, of the next chunk
  std::string chunk_;
  std::unique_ptr<archive, int (*)(archive*)> handle_;
  archive_entry* entry_ = nullptr;
  std::uint64_t entry_count_ = 0;
  std::uint64_t unpacked_bytes_ = 0;
};

}  // namespace npuio

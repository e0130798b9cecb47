#include "formats/common/source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "tensor/fail.hpp"

namespace npuio {

static_assert(std::endian::native == std::endian::little, "every supported format and board is little-endian");

namespace {

constexpr std::size_t kMinWindowBytes = 1024;
constexpr std::size_t kMaxWindowBytes = 32768;

[[noreturn]] void throw_system_error(std::string_view action) {
  fail("cannot {} the file: {}; check the path and its permissions", action, std::generic_category().message(errno));
}

}  // namespace

class Source::Storage {
 public:
  explicit Storage(Bytes borrowed) : memory_(borrowed), size_(borrowed.size()) {}
  explicit Storage(std::string owned) : buffer_(std::move(owned)), memory_(as_bytes(buffer_)), size_(buffer_.size()) {}
  // O_NONBLOCK keeps a named pipe from blocking before it can be rejected.
  explicit Storage(const std::filesystem::path& path) : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (file_ < 0) throw_system_error("open");
    struct stat status{};
    if (fstat(file_, &status) != 0 || !S_ISREG(status.st_mode)) {
      close(file_);
      fail("this is not a regular file; save the data to a file and give its path");
    }
    size_ = static_cast<std::uint64_t>(status.st_size);
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (mapping_ != nullptr) munmap(mapping_, size_);
    if (file_ >= 0) close(file_);
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }

  Bytes peek(std::uint64_t offset, std::size_t count) {
    if (offset < memory_start_ || offset + count > memory_start_ + memory_.size()) {
      // The window grows while reads are sequential, and shrinks after a jump over weights.
      const bool is_sequential = offset >= memory_start_ && offset <= memory_start_ + memory_.size() + kMinWindowBytes;
      const std::size_t window =
          is_sequential ? std::clamp(2 * memory_.size(), kMinWindowBytes, kMaxWindowBytes) : kMinWindowBytes;
      const std::size_t filled = std::min<std::uint64_t>(std::max(count, window), size_ - offset);
      memory_ = {};
      if (buffer_.size() < filled) buffer_.resize(filled);
      read_file(offset, std::as_writable_bytes(std::span(buffer_)).first(filled));
      memory_ = as_bytes(buffer_).first(filled);
      memory_start_ = offset;
    }
    return memory_.subspan(offset - memory_start_);
  }

  void read_into(std::uint64_t offset, std::span<std::byte> destination) {
    if (file_ >= 0 && destination.size() > kMaxWindowBytes) {
      read_file(offset, destination);
    } else {
      std::copy_n(peek(offset, destination.size()).begin(), destination.size(), destination.begin());
    }
  }

  Bytes map() {
    if (file_ < 0) return memory_;
    if (mapping_ == nullptr) {
      void* mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_, 0);
      if (mapping == MAP_FAILED) throw_system_error("map");
      mapping_ = mapping;
    }
    return {static_cast<const std::byte*>(mapping_), static_cast<std::size_t>(size_)};
  }

 private:
  void read_file(std::uint64_t offset, std::span<std::byte> destination) const {
    while (!destination.empty()) {
      const ssize_t count = pread(file_, destination.data(), destination.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) throw_system_error("read");
      if (count == 0) fail("the file became shorter while it was read; try again when it is complete");
      destination = destination.subspan(count);
      offset += count;
    }
  }

  int file_ = -1;
  void* mapping_ = nullptr;
  std::string buffer_;
  Bytes memory_;  ///< all the bytes, or for a file the part that was read last
  std::uint64_t memory_start_ = 0;
  std::uint64_t size_ = 0;
};

Source::Source(std::shared_ptr<Storage> storage, std::uint64_t begin, std::uint64_t size)
    : storage_(std::move(storage)), begin_(begin), size_(size) {}

Source Source::open(const std::filesystem::path& path) {
  const auto storage = std::make_shared<Storage>(path);
  return {storage, 0, storage->size()};
}

Source Source::borrow(Bytes bytes) { return {std::make_shared<Storage>(bytes), 0, bytes.size()}; }

Source Source::own(std::string bytes) {
  const auto size = bytes.size();
  return {std::make_shared<Storage>(std::move(bytes)), 0, size};
}

void Source::require(std::uint64_t offset, std::uint64_t count) const {
  if (!contains(offset, count)) {
    fail(
        "the file is truncated or corrupt: it needs {} bytes at offset {}, but the data ends at {}; download or copy "
        "it again",
        count, begin_ + offset, begin_ + size_);
  }
}

Source Source::slice(std::uint64_t offset, std::uint64_t count) const {
  require(offset, count);
  return {storage_, begin_ + offset, count};
}

Source Source::slice(std::uint64_t offset) const { return slice(offset, size_ - std::min(offset, size_)); }

Bytes Source::peek(std::uint64_t offset, std::size_t count) const {
  require(offset, count);
  if (count == 0) return {};
  const Bytes bytes = storage_->peek(begin_ + offset, count);
  return bytes.first(std::min<std::uint64_t>(bytes.size(), size_ - offset));
}

void Source::read_into(std::uint64_t offset, std::span<std::byte> destination) const {
  require(offset, destination.size());
  if (!destination.empty()) storage_->read_into(begin_ + offset, destination);
}

std::string Source::read(std::uint64_t offset, std::uint64_t count) const {
  require(offset, count);
  std::string bytes(count, '\0');
  read_into(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string Source::read_c_string(std::uint64_t offset, std::uint64_t count) const {
  std::string text = read(offset, count);
  text.resize(std::strlen(text.c_str()));
  return text;
}

bool Source::has_at(std::uint64_t offset, std::string_view magic) const {
  return contains(offset, magic.size()) && as_text(peek(offset, magic.size())).starts_with(magic);
}

Bytes Source::map() const { return size_ == 0 ? Bytes{} : storage_->map().subspan(begin_, size_); }

void throw_corrupt_file(std::string_view evidence) {
  fail("the file is corrupt or truncated: {}; download or export it again", evidence);
}

}  // namespace npuio

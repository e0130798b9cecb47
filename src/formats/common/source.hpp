// The bytes of a model, in a file or in memory, read only where they are needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace npuio {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
inline Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

/// A cheap handle on a range of bytes. Handles on one file share a small read buffer, so keep them on one thread.
class Source {
 public:
  Source() = default;
  static Source open(const std::filesystem::path& path);
  /// `bytes` must outlive the Source.
  static Source borrow(Bytes bytes);
  static Source own(std::string bytes);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool contains(std::uint64_t offset, std::uint64_t count) const {
    return offset <= size_ && count <= size_ - offset;
  }
  /// Throws the error for a truncated file unless contains(offset, count).
  void require(std::uint64_t offset, std::uint64_t count) const;

  [[nodiscard]] Source slice(std::uint64_t offset, std::uint64_t count) const;
  [[nodiscard]] Source slice(std::uint64_t offset) const;

  /// At least `count` bytes from `offset` on. They are valid until the next read of this file.
  [[nodiscard]] Bytes peek(std::uint64_t offset, std::size_t count) const;
  [[nodiscard]] std::string read(std::uint64_t offset, std::uint64_t count) const;
  void read_into(std::uint64_t offset, std::span<std::byte> destination) const;
  /// A field of `count` bytes, up to its first NUL.
  [[nodiscard]] std::string read_c_string(std::uint64_t offset, std::uint64_t count) const;
  [[nodiscard]] bool has_at(std::uint64_t offset, std::string_view magic) const;

  /// A little-endian number.
  template <class T>
  [[nodiscard]] T get(std::uint64_t offset) const {
    T value;
    read_into(offset, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  [[nodiscard]] std::uint32_t u32(std::uint64_t offset) const { return get<std::uint32_t>(offset); }

  /// The whole range as memory, valid while a handle lives. Pages of a file are read when they are touched.
  [[nodiscard]] Bytes map() const;

 private:
  class Storage;
  Source(std::shared_ptr<Storage> storage, std::uint64_t begin, std::uint64_t size);

  std::shared_ptr<Storage> storage_;
  std::uint64_t begin_ = 0;
  std::uint64_t size_ = 0;
};

/// Throws the error for a file whose content contradicts its format.
[[noreturn]] void throw_corrupt_file(std::string_view evidence);

}  // namespace npuio

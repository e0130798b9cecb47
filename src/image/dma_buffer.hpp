#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace npuio {

/// A dma-buf mapped for the CPU. The kernel is told when the CPU's access begins and ends, so caches are coherent.
class DmaBuffer {
 public:
  enum class Access : std::uint8_t {
    read,
    read_write,
    read_write_if_allowed,  ///< a dma-buf may be exported read-only
  };

  /// The descriptor is duplicated. A memfd or a plain file works too. The CPU's access begins at once.
  DmaBuffer(int descriptor, Access access);
  DmaBuffer(const DmaBuffer&) = delete;
  DmaBuffer& operator=(const DmaBuffer&) = delete;
  ~DmaBuffer();

  [[nodiscard]] std::span<std::byte> bytes() const { return {static_cast<std::byte*>(mapping_), size_}; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] bool is_writable() const { return is_writable_; }
  /// Whether another descriptor refers to this buffer. False where the kernel cannot tell.
  [[nodiscard]] bool is_same_buffer(int other_descriptor) const;

  /// The CPU then sees what devices wrote. It does nothing during an access.
  void begin_cpu_access();
  /// Devices then see what the CPU wrote, and may use the buffer. It does nothing outside an access.
  void end_cpu_access();

 private:
  [[nodiscard]] bool sync_caches(std::uint64_t phase) const;

  int descriptor_;
  bool is_writable_;
  bool is_in_cpu_access_ = true;
  void* mapping_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace npuio

#include "image/dma_buffer.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tensor/fail.hpp"

namespace npuio {
namespace {

// DMA_BUF_IOCTL_SYNC and its flags. The header <linux/dma-buf.h> is missing from old boards' toolchains.
constexpr auto kSync = _IOW('b', 0, std::uint64_t);
constexpr std::uint64_t kRead = 1;
constexpr std::uint64_t kReadWrite = 3;
constexpr std::uint64_t kStart = 0;
constexpr std::uint64_t kEnd = 4;

[[noreturn]] void throw_unusable_descriptor(int descriptor, int error) {
  fail("cannot use the dma-buf {}: {}; pass an open descriptor that can be mapped, and for an output written",
       descriptor, std::generic_category().message(error));
}

}  // namespace

DmaBuffer::DmaBuffer(int descriptor, Access access)
    : descriptor_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)), is_writable_(access != Access::read) {
  // Seeking to the end is how the kernel documents finding a dma-buf's size.
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  lseek(descriptor_, 0, SEEK_SET);
  size_ = static_cast<std::size_t>(size);
  const auto map_buffer = [&] {
    return mmap(nullptr, size_, is_writable_ ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, descriptor_, 0);
  };
  mapping_ = size < 0 ? MAP_FAILED : map_buffer();
  if (mapping_ == MAP_FAILED && access == Access::read_write_if_allowed && (errno == EACCES || errno == EPERM)) {
    is_writable_ = false;
    mapping_ = map_buffer();
  }
  if (mapping_ != MAP_FAILED && sync_caches(kStart)) return;
  const int error = errno;
  if (mapping_ != MAP_FAILED) munmap(mapping_, size_);
  close(descriptor_);
  throw_unusable_descriptor(descriptor, error);
}

DmaBuffer::~DmaBuffer() {
  if (is_in_cpu_access_) static_cast<void>(sync_caches(kEnd));
  munmap(mapping_, size_);
  close(descriptor_);
}

bool DmaBuffer::is_same_buffer(int other_descriptor) const {
  struct stat own{};
  struct stat other{};
  if (fstat(descriptor_, &own) != 0 || fstat(other_descriptor, &other) != 0) return false;
  if (own.st_dev != other.st_dev || own.st_ino != other.st_ino) return false;
  // Before Linux 5.3, all dma-bufs share one anonymous inode, and only kcmp tells them apart.
  constexpr int kAnonymousInodeMagic = 0x09041934;
  constexpr int kCompareFiles = 0;
  struct statfs file_system{};
  if (fstatfs(descriptor_, &file_system) == 0 && file_system.f_type != kAnonymousInodeMagic) return true;
  return syscall(SYS_kcmp, getpid(), getpid(), kCompareFiles, descriptor_, other_descriptor) == 0;
}

void DmaBuffer::begin_cpu_access() {
  if (!is_in_cpu_access_ && !sync_caches(kStart)) throw_unusable_descriptor(descriptor_, errno);
  is_in_cpu_access_ = true;
}

void DmaBuffer::end_cpu_access() {
  if (is_in_cpu_access_ && !sync_caches(kEnd)) throw_unusable_descriptor(descriptor_, errno);
  is_in_cpu_access_ = false;
}

bool DmaBuffer::sync_caches(std::uint64_t phase) const {
  std::uint64_t flags = phase | (is_writable_ ? kReadWrite : kRead);
  while (ioctl(descriptor_, kSync, &flags) != 0) {
    if (errno != EINTR && errno != EAGAIN) return errno == ENOTTY;  // ordinary memory needs none
  }
  return true;
}

}  // namespace npuio

#include "session/import_cache.hpp"

#include <algorithm>

#include "tensor/fail.hpp"

namespace npuio::session {
namespace {

/// V4L2 queues hold at most 32 buffers.
constexpr std::ptrdiff_t kMaximumInactiveCount = 32;

ImportCache::Entry map_entry(backends::Side side, std::size_t index, std::int64_t bytes, int dma_buf,
                             std::int64_t offset) {
  const auto access =
      side == backends::kInputs ? DmaBuffer::Access::read_write_if_allowed : DmaBuffer::Access::read_write;
  const auto buffer = std::make_shared<DmaBuffer>(dma_buf, access);
  const std::int64_t size = std::ssize(buffer->bytes());
  if (offset < 0 || bytes > size - offset)
    fail("it takes {} bytes, which do not fit at offset {} of a dma-buf of {}", bytes, offset, size);
  return {side, index, buffer, {buffer->descriptor(), offset, buffer->bytes().subspan(offset, bytes), nullptr}};
}

}  // namespace

void ImportCache::import_buffer(backends::Bindings& bindings, backends::Side side, std::size_t index,
                                std::int64_t bytes, int dma_buf, std::int64_t offset) {
  const auto is_for_tensor = [&](const Entry& entry) { return entry.side == side && entry.index == index; };
  auto imported = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return is_for_tensor(entry) && entry.external.offset == offset && entry.buffer->is_same_buffer(dma_buf);
  });
  if (imported == entries_.end()) {
    evict_oldest();
    imported = entries_.insert(entries_.end(), map_entry(side, index, bytes, dma_buf, offset));
  }
  try {
    // A new CPU access shows what a device has written since the last one.
    imported->buffer->end_cpu_access();
    imported->buffer->begin_cpu_access();
    bindings.import_memory(side, index, imported->external);
  } catch (const Error&) {
    if (!imported->is_active) entries_.erase(imported);
    throw;
  }

  entries_.splice(entries_.begin(), entries_, imported);
  imported->is_active = true;
  for (Entry& entry : entries_) {
    if (&entry == &*imported || !entry.is_active || !is_for_tensor(entry)) continue;
    entry.is_active = false;
    entry.buffer->end_cpu_access();
  }
}

void ImportCache::evict_oldest() {
  if (std::ranges::count(entries_, false, &Entry::is_active) < kMaximumInactiveCount) return;
  const auto oldest =
      std::find_if(entries_.rbegin(), entries_.rend(), [](const Entry& entry) { return !entry.is_active; });
  entries_.erase(std::next(oldest).base());
}

const ImportCache::Entry* ImportCache::find_active(backends::Side side, std::size_t index) const {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.is_active && entry.side == side && entry.index == index; });
  return found == entries_.end() ? nullptr : &*found;
}

void ImportCache::run_synchronized(backends::Bindings& bindings) const {
  const auto for_each_active = [&](void (DmaBuffer::*step)()) {
    for (const Entry& entry : entries_) {
      if (entry.is_active) ((*entry.buffer).*step)();
    }
  };
  // A device may work on a dma-buf only between two CPU accesses. A runtime that copies it needs an access instead.
  for_each_active(&DmaBuffer::end_cpu_access);
  if (!bindings.has_device_access()) for_each_active(&DmaBuffer::begin_cpu_access);
  try {
    bindings.run();
  } catch (const Error&) {
    for_each_active(&DmaBuffer::begin_cpu_access);
    throw;
  }
  for_each_active(&DmaBuffer::end_cpu_access);
  for_each_active(&DmaBuffer::begin_cpu_access);
}

}  // namespace npuio::session

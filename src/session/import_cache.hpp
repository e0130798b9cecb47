// The dma-bufs that one request has imported.
#pragma once

#include <list>
#include <memory>

#include "backends/backend.hpp"
#include "image/dma_buffer.hpp"

namespace npuio::session {

/// A camera rotates through a few buffers, so each stays mapped after another replaces it, up to a limit.
class ImportCache {
 public:
  struct Entry {
    backends::Side side;
    std::size_t index;                  ///< the backend's
    std::shared_ptr<DmaBuffer> buffer;  ///< views share it
    backends::ExternalMemory external;  ///< declared after `buffer`, so that it is released first
    bool is_active = false;             ///< the tensor uses it now
  };

  /// Makes a range of `dma_buf` the memory of one tensor of `bindings`. `bytes` is the tensor's largest size.
  void import_buffer(backends::Bindings& bindings, backends::Side side, std::size_t index, std::int64_t bytes,
                     int dma_buf, std::int64_t offset);

  /// Null if the tensor uses its own memory.
  [[nodiscard]] const Entry* find_active(backends::Side side, std::size_t index) const;

  /// Runs `bindings`, with the kernel told who accesses each active buffer.
  void run_synchronized(backends::Bindings& bindings) const;

 private:
  void evict_oldest();

  std::list<Entry> entries_;  ///< the most recently imported first
};

}  // namespace npuio::session

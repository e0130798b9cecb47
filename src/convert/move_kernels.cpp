// Kernels that move rows of bytes unchanged.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "convert/move_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <cstring>

#include "convert/kernels.hpp"
#include "convert/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuio::HWY_NAMESPACE {
namespace {

using convert::Block;
using convert::Shuffle;
using ByteTag = hn::ScalableTag<std::uint8_t>;

/// Rows of kBytes to 2 * kBytes bytes, each as two moves that may overlap.
template <std::int64_t kBytes>
void copy_short(const Block block, const std::byte* source, std::byte* destination) {
  if constexpr (kBytes > 1) {
    if (block.length < kBytes) return copy_short<kBytes / 2>(block, source, destination);
  }
  const std::int64_t tail_offset = block.length - kBytes;
  const auto for_each_row = [&](const auto& copy) NPUIO_INLINED {
    HWY_UNROLL(4)
    for (std::int64_t row = 0; row < block.rows; ++row) {
      copy(source + (row * block.source_stride), destination + (row * block.destination_stride));
    }
  };
  if (tail_offset == 0)
    return for_each_row([](const std::byte* from, std::byte* to) NPUIO_INLINED { std::memcpy(to, from, kBytes); });
  for_each_row([&](const std::byte* from, std::byte* to) NPUIO_INLINED {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + tail_offset, from + tail_offset, kBytes);
  });
}

void copy_rows(const Block& block_reference, const std::byte* source, std::byte* destination,
               std::int64_t /*parameter*/) {
  constexpr std::int64_t kVectorBytes = kLanes<ByteTag>;
  constexpr std::int64_t kMemcpyMinBytes = 2048;  // from this size, memcpy is faster despite the call
  const Block block = block_reference;            // a copy, which stores cannot alias
  if (block.length < kVectorBytes) return copy_short<kVectorBytes / 2>(block, source, destination);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const std::byte* from = source + (row * block.source_stride);
    std::byte* to = destination + (row * block.destination_stride);
    if (block.length >= kMemcpyMinBytes) {
      std::memcpy(to, from, block.length);
    } else {
      for_each_step<kVectorBytes>(
          block.length, [&](std::int64_t offset) NPUIO_INLINED { store(load(ByteTag{}, from + offset), to + offset); });
    }
  }
}

/// Without a byte permute, a shuffle reaches only 16 bytes.
using Window = hn::CappedTag<std::uint8_t, NPUIO_HAS_BYTE_PERMUTE ? 64 : 16>;
using WindowVec = hn::Vec<Window>;
constexpr std::int64_t kWindowBytes = kLanes<Window>;

HWY_INLINE hn::Mask<Window> is_unused(WindowVec indices) {
  return hn::TestBit(indices, hn::Set(Window{}, Shuffle::kUnused));
}

/// Adds to `bytes` those that `indices` takes from `window`. They must be zero so far.
HWY_INLINE WindowVec merge_window(WindowVec bytes, WindowVec window, WindowVec indices) {
#if NPUIO_HAS_BYTE_PERMUTE
  return WindowVec{_mm512_mask_permutexvar_epi8(bytes.raw, hn::Not(is_unused(indices)).raw, indices.raw, window.raw)};
#else
  return bytes | hn::TableLookupBytesOr0(window, indices);
#endif
}

/// What a step does with the bytes between rows: nothing if there are none, pad them, or write back what was there.
class GapWriter {
 public:
  explicit GapWriter(const Block& block)
      : row_bytes_(block.length + block.padding_bytes),
        preserves_gaps_(block.destination_stride != row_bytes_),
        padding_(hn::BitCast(Window{}, hn::Set(hn::Repartition<std::uint64_t, Window>{}, block.padding))),
        gap_lanes_(hn::FirstN(Window{}, kWindowBytes)) {
    for (const auto& window : block.shuffle->windows)
      gap_lanes_ = hn::And(gap_lanes_, is_unused(load(Window{}, window.indices.data())));
  }

  [[nodiscard]] bool needs_masked_or_extra_store() const { return preserves_gaps_ || row_bytes_ > kWindowBytes; }
  [[nodiscard]] HWY_INLINE WindowVec get_padding_lanes() const { return hn::IfThenElseZero(gap_lanes_, padding_); }

  /// Touches at most `writable_bytes` bytes.
  HWY_INLINE void write(WindowVec bytes, std::byte* to, std::int64_t writable_bytes) const {
    if (writable_bytes < kWindowBytes) {
      store_first(preserves_gaps_ ? hn::IfThenElse(gap_lanes_, load_first(Window{}, to, writable_bytes), bytes) : bytes,
                  to, writable_bytes);
    } else if (!preserves_gaps_) {
      for (std::int64_t offset = row_bytes_ - kWindowBytes; offset > 0; offset -= kWindowBytes)
        store(padding_, to + offset);
      store(bytes, to);
    } else if (NPUIO_HAS_BYTE_PERMUTE) {
      hn::BlendedStore(bytes, hn::Not(gap_lanes_), Window{}, reinterpret_cast<std::uint8_t*>(to));
    } else {
      store(hn::IfThenElse(gap_lanes_, load(Window{}, to), bytes), to);
    }
  }

 private:
  std::int64_t row_bytes_;
  bool preserves_gaps_;
  WindowVec padding_;
  hn::Mask<Window> gap_lanes_;
};

/// The steps from row `first` to row `end`, with loads and stores that stop at the block's ends.
HWY_NOINLINE void shuffle_edge(const Block& block, const GapWriter& gaps, const std::byte* source,
                               std::byte* destination, std::int64_t first, std::int64_t end) {
  const Shuffle& shuffle = *block.shuffle;
  const std::int64_t destination_end =
      ((block.rows - 1) * block.destination_stride) + block.length + block.padding_bytes;
  for (; first < end; first += shuffle.rows_per_step) {
    const std::int64_t row = HWY_MIN(first, block.rows - shuffle.rows_per_step);
    WindowVec bytes = gaps.get_padding_lanes();
    for (const auto& window : shuffle.windows) {
      const std::int64_t offset = (row * block.source_stride) + window.start;
      bytes =
          merge_window(bytes, load_first(Window{}, source + offset, HWY_MIN(shuffle.source_end - offset, kWindowBytes)),
                       load(Window{}, window.indices.data()));
    }
    const std::int64_t offset = row * block.destination_stride;
    gaps.write(bytes, destination + offset, destination_end - offset);
  }
}

/// Rows go in order, since a step may spill into the rows after its own.
template <int kWindows>
void shuffle_rows(const Block& block, const std::byte* source, std::byte* destination, std::int64_t /*parameter*/) {
  const Shuffle& shuffle = *block.shuffle;
  const GapWriter gaps(block);
  std::array<WindowVec, kWindows> indices;
  std::array<std::int64_t, kWindows> starts{};
  unrolled<kWindows>([&](auto window) NPUIO_INLINED {
    indices[window] = load(Window{}, shuffle.windows[window].indices.data());
    starts[window] = shuffle.windows[window].start;
  });
  std::int64_t row = shuffle.safe_first;
  const auto run_steps = [&](const auto& write) NPUIO_INLINED {
    const WindowVec padding = gaps.get_padding_lanes();
    const std::int64_t rows = shuffle.rows_per_step;
    const std::int64_t source_step = rows * block.source_stride;
    const std::int64_t destination_step = rows * block.destination_stride;
    const std::byte* from = source + (row * block.source_stride);
    std::byte* to = destination + (row * block.destination_stride);
    for (const std::int64_t last = shuffle.safe_last; row <= last;
         row += rows, from += source_step, to += destination_step) {
      WindowVec bytes = padding;
      unrolled<kWindows>([&](auto window) NPUIO_INLINED {
        bytes = merge_window(bytes, load(Window{}, from + starts[window]), indices[window]);
      });
      write(bytes, to);
    }
  };
  shuffle_edge(block, gaps, source, destination, 0, row);
  if (gaps.needs_masked_or_extra_store()) {
    run_steps([gaps](WindowVec bytes, std::byte* to) NPUIO_INLINED { gaps.write(bytes, to, kWindowBytes); });
  } else {
    run_steps([](WindowVec bytes, std::byte* to) NPUIO_INLINED { store(bytes, to); });
  }
  shuffle_edge(block, gaps, source, destination, row, block.rows);
}

}  // namespace

convert::MoveKernels get_move_kernels() {
  convert::MoveKernels kernels{.copy = copy_rows, .shuffle_bytes = kWindowBytes};
  unrolled<Shuffle::kMaxWindows>([&](auto index) NPUIO_INLINED { kernels.shuffles[index] = shuffle_rows<index + 1>; });
  return kernels;
}

}  // namespace npuio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuio {
HWY_EXPORT(get_move_kernels);

convert::MoveKernels convert::find_move_kernels() { return HWY_DYNAMIC_DISPATCH(get_move_kernels)(); }
}  // namespace npuio
#endif

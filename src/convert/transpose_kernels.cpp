// Transposition. One side has long rows, the "planes"; the other has one short row for each position in a plane, a
// "pixel". Only the elements' size matters.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "convert/transpose_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <bit>
#include <cstring>

#include "convert/kernels.hpp"
#include "convert/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuio::HWY_NAMESPACE {
namespace {

using convert::Block;
using convert::kSubvectorBytes;

/// The size of an AVX-512 vector, the only kind with a byte permute.
constexpr int kPermuteBytes = 64;

/// Hides the sum from the optimizer, which would otherwise keep each of a network's 80 addresses on the stack.
template <class Byte>
HWY_INLINE void advance_address(Byte*& address, std::int64_t stride) {
  address += stride;
  asm("" : "+r"(address));  // NOLINT(hicpp-no-assembler)
}

/// Each round rotates the bits of an element's position (vector, lane in a subvector) left by one.
template <int kRounds, class V, std::size_t kCount>
HWY_INLINE void rotate_index_bits(std::array<V, kCount>& vectors) {
  unrolled<kRounds>([&](auto /*round*/) NPUIO_INLINED {
    const auto before = vectors;
    unrolled<kCount / 2>([&](auto index) NPUIO_INLINED {
      vectors[2 * index] = hn::InterleaveLower(hn::DFromV<V>{}, before[index], before[index + (kCount / 2)]);
      vectors[(2 * index) + 1] = hn::InterleaveUpper(hn::DFromV<V>{}, before[index], before[index + (kCount / 2)]);
    });
  });
}

/// The indices for one of the vectors that a matrix of kRows by kColumns units becomes when it is read by columns.
template <int kRows, int kColumns, int kUnitBytes, int kVector = 0>
alignas(64) constexpr auto kByColumns = [] {
  convert::VectorBytes indices{};
  for (int offset = 0; offset < kPermuteBytes; ++offset) {
    const int unit = ((kPermuteBytes * kVector) + offset) / kUnitBytes;
    indices[offset] =
        static_cast<std::uint8_t>((((unit % kRows * kColumns) + (unit / kRows)) * kUnitBytes) + (offset % kUnitBytes));
  }
  return indices;
}();

/// Selects bytes from one vector, or from three that follow each other. It needs NPUIO_HAS_BYTE_PERMUTE to be fast.
template <class V, std::size_t kCount>
HWY_INLINE V permute(const std::array<V, kCount>& vectors, const convert::VectorBytes& order) {
  const hn::Repartition<std::uint8_t, hn::DFromV<V>> d;
  const auto indices = load(d, order.data());
  const auto mask_indices = [&](std::uint8_t end)
                                NPUIO_INLINED { return hn::IndicesFromVec(d, indices & hn::Set(d, end - 1)); };
  auto bytes = hn::TableLookupLanes(hn::BitCast(d, vectors.back()), mask_indices(kPermuteBytes));
  if constexpr (kCount == 3) {
    bytes = hn::IfThenElse(indices > hn::Set(d, (2 * kPermuteBytes) - 1), bytes,
                           hn::TwoTablesLookupLanes(d, hn::BitCast(d, vectors[0]), hn::BitCast(d, vectors[1]),
                                                    mask_indices(2 * kPermuteBytes)));
  }
  return hn::BitCast(hn::DFromV<V>{}, bytes);
}

/// kToPlanes selects which side is the destination.
template <class T, bool kToPlanes>
class Transposer {
 public:
  Transposer(const Block& block, const std::byte* source, std::byte* destination)
      : block_(block),
        source_(source),
        destination_(destination),
        pixels_(kToPlanes ? block.rows : block.length),
        planes_(kToPlanes ? block.length : block.rows),
        padded_planes_(planes_ + (block.padding_bytes / kBytes)),
        pixel_stride_(kToPlanes ? block.source_stride : block.destination_stride),
        plane_stride_(kToPlanes ? block.destination_stride : block.source_stride),
        padding_(static_cast<T>(block.padding)) {}

  /// Uses the longest vectors that the planes fill.
  template <class D = hn::ScalableTag<T>>
  HWY_INLINE void run() const {
    // Gaps between pixels may be read, but not written.
    const bool is_packed =
        (kToPlanes ? pixel_stride_ >= padded_planes_ * kBytes : pixel_stride_ == padded_planes_ * kBytes) &&
        pixel_stride_ >= 2 * kBytes && pixel_stride_ <= kSubvectorBytes &&
        std::has_single_bit(static_cast<std::uint64_t>(pixel_stride_));
    const bool has_three_planes = planes_ == 3 && padded_planes_ == 3 && pixel_stride_ == 3 * kBytes;
    const bool may_spill = kToPlanes ? pixel_stride_ > 0 : pixel_stride_ == padded_planes_ * kBytes;
    // Whole subvectors would overrun the last few pixels.
    const std::int64_t access_bytes = is_packed ? pixel_stride_ : kSubvectorBytes;
    const std::int64_t overrun_bytes = has_three_planes || !may_spill ? 0 : access_bytes - (padded_planes_ * kBytes);
    const std::int64_t count = pixels_ - (overrun_bytes > 0 ? (overrun_bytes + pixel_stride_ - 1) / pixel_stride_ : 0);
    if (count < kLanes<D>) {
      if constexpr (kLanes<D> > kSubvectorLanes) return run<hn::Half<D>>();
      return transpose_scalar(block_, source_, destination_, 0);
    }
    if (has_three_planes) {
      transpose_three_planes<D>(block_, source_, destination_);
    } else if (is_packed) {
      unrolled<std::countr_zero(unsigned{kSubvectorLanes})>([&](auto power) NPUIO_INLINED {
        if (pixel_stride_ == kBytes * (2 << power))
          transpose_network<D, (2 << power), SubvectorLayout::packed>(block_, source_, destination_, count);
      });
    } else if (may_spill || padded_planes_ >= kSubvectorLanes) {
      transpose_network<D, kSubvectorLanes, SubvectorLayout::whole>(block_, source_, destination_, count);
    } else {
      transpose_network<D, kSubvectorLanes, SubvectorLayout::partial>(block_, source_, destination_, count);
    }
    if (count < pixels_) transpose_scalar(block_, source_, destination_, count);
  }

 private:
  static constexpr std::int64_t kBytes = sizeof(T);
  static constexpr int kSubvectorLanes = kSubvectorBytes / kBytes;
  using Subvector = hn::Full128<T>;
  /// packed: subvectors are contiguous and hold whole pixels. whole: each holds lanes of one pixel. partial: each holds
  /// one short pixel, and no byte beyond it may be accessed.
  enum class SubvectorLayout : std::uint8_t { packed, whole, partial };
  /// With a byte permute, packed subvectors are loaded and stored four at once, and the planes put in order by it.
  template <class D, SubvectorLayout kLayout>
  static constexpr bool kPermutes =
      NPUIO_HAS_BYTE_PERMUTE && kLayout == SubvectorLayout::packed && kLanes<D> * kBytes == kPermuteBytes;

  // Each of these three makes its own Transposer, which then stays in registers.

  static HWY_NOINLINE void transpose_scalar(const Block& block, const std::byte* source, std::byte* destination,
                                            std::int64_t first) {
    const Transposer self(block, source, destination);
    for (std::int64_t pixel = first; pixel < self.pixels_; ++pixel) {
      for (std::int64_t plane = 0; plane < self.padded_planes_; ++plane) {
        const std::int64_t in_pixels = (pixel * self.pixel_stride_) + (plane * kBytes);
        const std::int64_t in_planes = (plane * self.plane_stride_) + (pixel * kBytes);
        const std::int64_t source_offset = kToPlanes ? in_pixels : in_planes;
        const std::int64_t destination_offset = kToPlanes ? in_planes : in_pixels;
        std::memcpy(self.destination_ + destination_offset,
                    plane < self.planes_ ? static_cast<const void*>(self.source_ + source_offset) : &self.padding_,
                    kBytes);
      }
    }
  }

  template <class D>
  static HWY_NOINLINE void transpose_three_planes(const Block& block, const std::byte* source, std::byte* destination) {
    const D d;
    const Transposer self(block, source, destination);
    for_each_step<kLanes<D>>(self.pixels_, [&](std::int64_t pixel) NPUIO_INLINED {
      const std::int64_t offset = pixel * kBytes;
      if constexpr (kPermutes<D, SubvectorLayout::packed>) {
        const std::int64_t read_stride = kToPlanes ? kPermuteBytes : self.plane_stride_;
        const std::byte* from = self.source_ + (kToPlanes ? 3 * offset : offset);
        const std::array vectors = {load(d, from), load(d, from + read_stride), load(d, from + (2 * read_stride))};
        unrolled<3>([&](auto index) NPUIO_INLINED {
          constexpr int kRows = kToPlanes ? kLanes<D> : 3;
          store(permute(vectors, kByColumns<kRows, 3 * kLanes<D> / kRows, kBytes, index>),
                self.destination_ +
                    (kToPlanes ? offset + (index * self.plane_stride_) : (3 * offset) + (kPermuteBytes * index)));
        });
      } else if constexpr (kToPlanes) {
        hn::Vec<D> first, second, third;  // NOLINT(readability-isolate-declaration)
        hn::LoadInterleaved3(d, reinterpret_cast<const T*>(self.source_ + (3 * offset)), first, second, third);
        store(first, self.destination_ + offset);
        store(second, self.destination_ + offset + self.plane_stride_);
        store(third, self.destination_ + offset + (2 * self.plane_stride_));
      } else {
        hn::StoreInterleaved3(load(d, self.source_ + offset), load(d, self.source_ + offset + self.plane_stride_),
                              load(d, self.source_ + offset + (2 * self.plane_stride_)), d,
                              reinterpret_cast<T*>(self.destination_ + (3 * offset)));
      }
    });
  }

  /// Moves `kCount` planes at a time, and one vector of pixels from each.
  template <class D, int kCount, SubvectorLayout kLayout>
  static HWY_NOINLINE void transpose_network(const Block& block, const std::byte* source, std::byte* destination,
                                             std::int64_t count) {
    const Transposer self(block, source, destination);
    const auto transpose_group = [&](std::int64_t plane, std::int64_t pixel) NPUIO_INLINED {
      const std::int64_t in_pixels = (pixel * self.pixel_stride_) + (plane * kBytes);
      const std::int64_t in_planes = (plane * self.plane_stride_) + (pixel * kBytes);
      if constexpr (kToPlanes) {
        self.template write_planes<D, kCount, kLayout>(self.source_ + in_pixels, self.destination_ + in_planes,
                                                       self.planes_ - plane);
      } else {
        self.template write_pixels<D, kCount, kLayout>(self.source_ + in_planes, self.destination_ + in_pixels,
                                                       self.planes_ - plane);
      }
    };
    // The inner loop goes along the destination's rows.
    const std::int64_t padded_planes =
        kLayout == SubvectorLayout::whole ? HWY_MAX(self.padded_planes_, kCount) : kCount;
    if constexpr (kToPlanes) {
      for_each_step<kCount>(padded_planes, [&](auto plane) NPUIO_INLINED {
        for_each_step<kLanes<D>>(count, [&](auto pixel) NPUIO_INLINED { transpose_group(plane, pixel); });
      });
    } else {
      for_each_step<kLanes<D>>(count, [&](auto pixel) NPUIO_INLINED {
        for_each_step<kCount>(padded_planes, [&](auto plane) NPUIO_INLINED { transpose_group(plane, pixel); });
      });
    }
  }

  /// Only the first `planes` of the kCount planes exist.
  template <class D, int kCount, SubvectorLayout kLayout>
  HWY_INLINE void write_planes(const std::byte* from, std::byte* to, std::int64_t planes) const {
    std::array<hn::Vec<D>, kCount> vectors;
    unrolled<kPermutes<D, kLayout> ? 1 : kLanes<D> / kSubvectorLanes>([&](auto part) NPUIO_INLINED {
      unrolled<kCount>([&](auto index) NPUIO_INLINED {
        if constexpr (kPermutes<D, kLayout>) {
          vectors[index] = load(D{}, from + (kPermuteBytes * index));
        } else {
          const auto subvector =
              kLayout == SubvectorLayout::partial ? load_first(Subvector{}, from, planes) : load(Subvector{}, from);
          advance_address(from, kLayout == SubvectorLayout::packed ? kSubvectorBytes : pixel_stride_);
          if constexpr (part == 0) {
            vectors[index] = hn::ResizeBitCast(D{}, subvector);
          } else {
            vectors[index] = hn::InsertBlock<part>(vectors[index], subvector);
          }
        }
      });
    });
    rotate_index_bits<std::countr_zero(unsigned{kSubvectorLanes})>(vectors);
    unrolled<kCount>([&](auto index) NPUIO_INLINED {
      if (index >= planes) return;
      if constexpr (kPermutes<D, kLayout>)
        vectors[index] = permute(std::array{vectors[index]}, kByColumns<4, kCount, kSubvectorBytes / kCount>);
      store(vectors[index], to);
      advance_address(to, plane_stride_);
    });
  }

  template <class D, int kCount, SubvectorLayout kLayout>
  HWY_INLINE void write_pixels(const std::byte* from, std::byte* to, std::int64_t planes) const {
    std::array<hn::Vec<D>, kCount> vectors;
    unrolled<kCount>([&](auto index) NPUIO_INLINED {
      vectors[index] = HWY_LIKELY(index < planes) ? load(D{}, from) : hn::Set(D{}, padding_);
      if constexpr (kPermutes<D, kLayout>)
        vectors[index] = permute(std::array{vectors[index]}, kByColumns<kCount, 4, kSubvectorBytes / kCount>);
      advance_address(from, plane_stride_);
    });
    rotate_index_bits<std::countr_zero(unsigned{kCount})>(vectors);
    // Pixels are written in order, since a whole subvector may spill into the next one.
    unrolled<kPermutes<D, kLayout> ? 1 : kLanes<D> / kSubvectorLanes>([&](auto part) NPUIO_INLINED {
      unrolled<kCount>([&](auto index) NPUIO_INLINED {
        if constexpr (kPermutes<D, kLayout>) {
          store(vectors[index], to + (kPermuteBytes * index));
        } else {
          const auto subvector = hn::ExtractBlock<part>(vectors[index]);
          if constexpr (kLayout == SubvectorLayout::partial) store_first(subvector, to, padded_planes_);
          if constexpr (kLayout != SubvectorLayout::partial) store(subvector, to);
          advance_address(to, kLayout == SubvectorLayout::packed ? kSubvectorBytes : pixel_stride_);
        }
      });
    });
  }

  const Block& block_;
  const std::byte* source_;
  std::byte* destination_;
  std::int64_t pixels_;
  std::int64_t planes_;
  std::int64_t padded_planes_;  ///< the planes, and the padding that is written after them
  std::int64_t pixel_stride_;
  std::int64_t plane_stride_;
  T padding_;
};

template <class T>
void transpose(const Block& block, const std::byte* source, std::byte* destination, std::int64_t /*parameter*/) {
  // Whole-vector stores are worth more than whole-vector loads.
  if (block.padding_bytes == 0 && block.rows >= HWY_MIN(block.length, kLanes<hn::ScalableTag<T>>)) {
    Transposer<T, true>(block, source, destination).run();
  } else {
    Transposer<T, false>(block, source, destination).run();
  }
}

}  // namespace

convert::Kernel select_transpose_kernel(std::int64_t element_bytes) {
  constexpr std::array<convert::Kernel, 4> kBySize = {transpose<std::uint8_t>, transpose<std::uint16_t>,
                                                      transpose<std::uint32_t>, transpose<std::uint64_t>};
  return kBySize[std::countr_zero(static_cast<std::uint64_t>(element_bytes))];
}

}  // namespace npuio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuio {
HWY_EXPORT(select_transpose_kernel);

convert::Kernel convert::find_transpose_kernel(std::int64_t element_bytes) {
  return HWY_DYNAMIC_DISPATCH(select_transpose_kernel)(element_bytes);
}
}  // namespace npuio
#endif

// Helpers for code that Highway compiles once per instruction set.
#if defined(NPUIO_CONVERT_SIMD_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUIO_CONVERT_SIMD_INL_HPP
#undef NPUIO_CONVERT_SIMD_INL_HPP
#else
#define NPUIO_CONVERT_SIMD_INL_HPP
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <utility>

/// Whether any byte of two whole vectors can be picked in one instruction.
#undef NPUIO_HAS_BYTE_PERMUTE
#define NPUIO_HAS_BYTE_PERMUTE (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL)

/// For lambdas in kernels. Inlined any later, they leave their captures, vectors included, in memory.
#undef NPUIO_INLINED
#define NPUIO_INLINED HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace npuio::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
constexpr auto kLanes = static_cast<std::int64_t>(hn::MaxLanes(D{}));

/// Loads and stores go through bytes, since callers' buffers have no alignment at all.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const void* address) {
  return hn::BitCast(d, hn::LoadU(hn::Repartition<std::uint8_t, D>{}, static_cast<const std::uint8_t*>(address)));
}

template <class V>
HWY_INLINE void store(V vector, void* address) {
  const hn::Repartition<std::uint8_t, hn::DFromV<V>> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, static_cast<std::uint8_t*>(address));
}

/// Touches only the first `lanes` lanes' memory.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const void* address, std::int64_t lanes) {
  const hn::Repartition<std::uint8_t, D> bytes;
  return hn::BitCast(d, hn::LoadN(bytes, static_cast<const std::uint8_t*>(address), lanes * sizeof(hn::TFromD<D>)));
}

template <class V>
HWY_INLINE void store_first(V vector, void* address, std::int64_t lanes) {
  const hn::Repartition<std::uint8_t, hn::DFromV<V>> bytes;
  hn::StoreN(hn::BitCast(bytes, vector), bytes, static_cast<std::uint8_t*>(address), lanes * sizeof(hn::TFromV<V>));
}

/// Calls `body` with 0 to kCount - 1 as compile-time constants, so that arrays of vectors stay in registers.
template <int kCount, class Body>
HWY_INLINE void unrolled(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>)
      NPUIO_INLINED { (body(std::integral_constant<int, kIndex>{}), ...); }(std::make_integer_sequence<int, kCount>{});
}

/// Calls `body(index)` at steps of `kStep` that cover 0 to `count`, which is at least `kStep`. The last may overlap.
template <std::int64_t kStep, class Body>
HWY_INLINE void for_each_step(std::int64_t count, const Body& body) {
  const std::int64_t last = count - kStep;
  for (std::int64_t index = 0;; index = HWY_MIN(index + kStep, last)) {
    body(index);
    if (index == last) break;
  }
}

}  // namespace npuio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

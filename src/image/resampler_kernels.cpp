#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/resampler_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/cache_control.h>

#include "convert/simd-inl.hpp"
#include "image/resampler.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuio::HWY_NAMESPACE {
namespace {

using image::kFractionBits;
using image::Resampler;
using ByteTag = hn::ScalableTag<std::uint8_t>;
using Int16Tag = hn::ScalableTag<std::int16_t>;
using ByteVec = hn::Vec<ByteTag>;
using Int16Vec = hn::Vec<Int16Tag>;

// With a byte permute, a group is a whole vector. Otherwise it is 16 bytes, the range of a shuffle.
constexpr int kWindowBytes = NPUIO_HAS_BYTE_PERMUTE ? 64 : 8;
constexpr int kGroupLanes = kWindowBytes;
constexpr int kGroups = kLanes<Int16Tag> / HWY_MIN(kGroupLanes, kLanes<Int16Tag>);

template <class D>
HWY_INLINE hn::Vec<D> load_windows(D d, const std::uint8_t* row, const Resampler::Group* groups) {
  if constexpr (kLanes<D> == 16) {
    return hn::Combine(d, load(hn::Half<D>{}, row + groups->windows[1]), load(hn::Half<D>{}, row + groups->windows[0]));
  } else {
    return hn::Combine(d, load_windows(hn::Half<D>{}, row, groups + (kLanes<D> / 32)),
                       load_windows(hn::Half<D>{}, row, groups));
  }
}

/// Each 16-bit lane gets the two bytes that its tap lies between.
HWY_INLINE ByteVec gather(const std::uint8_t* row, const Resampler::Group* groups, ByteVec pairs) {
  const ByteTag d;
#if NPUIO_HAS_BYTE_PERMUTE
  return hn::TwoTablesLookupLanes(d, load(d, row + groups->windows[0]), load(d, row + groups->windows[1]),
                                  hn::IndicesFromVec(d, pairs));
#else
  return hn::TableLookupBytes(load_windows(d, row, groups), pairs);
#endif
}

template <bool kBlends>
HWY_INLINE Int16Vec interpolate_horizontal(ByteVec pairs, Int16Vec weights) {
  const Int16Tag d;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  const auto multiply_add = [&](std::uint8_t first, std::uint8_t second) NPUIO_INLINED {
    const auto factors =
        hn::BitCast(hn::RebindToSigned<ByteTag>{}, hn::Set(d, static_cast<std::int16_t>(first | (second << 8U))));
    return hn::SatWidenMulPairwiseAdd(d, pairs, factors);
  };
  constexpr int kOne = 1 << kFractionBits;
  const Int16Vec first = multiply_add(kOne, 0);
  const Int16Vec difference = multiply_add(256 - kOne, kOne);
#else
  const auto words = hn::BitCast(hn::RebindToUnsigned<Int16Tag>{}, pairs);
  const Int16Vec first = hn::ShiftLeft<kFractionBits>(hn::BitCast(d, pairs) & hn::Set(d, 0xFF));
  const Int16Vec difference = hn::ShiftLeft<kFractionBits>(hn::BitCast(d, hn::ShiftRight<8>(words))) - first;
#endif
  return kBlends ? first + hn::MulFixedPoint15(difference, weights) : first;
}

HWY_INLINE void store_groups(Int16Vec values, const Resampler::Group* groups, std::uint8_t* result) {
  const auto bytes = hn::DemoteTo(
      hn::Half<ByteTag>{}, hn::MulFixedPoint15(values, hn::Set(Int16Tag{}, 1 << (image::kWeightBits - kFractionBits))));
  if constexpr (kGroups == 1) {
    store(bytes, result + groups[0].result);
  } else {
    static_assert(kGroups <= 2);
    const hn::Half<hn::Half<ByteTag>> group;
    store(hn::LowerHalf(group, bytes), result + groups[0].result);
    store(hn::UpperHalf(group, bytes), result + groups[1].result);
  }
}

template <bool kBlendsHorizontally, bool kBlendsVertically>
HWY_INLINE void resample_row(const Resampler::Program& program, const std::uint8_t* upper, const std::uint8_t* lower,
                             std::int16_t weight, std::uint8_t* result, Resampler::PrefetchRows prefetch_rows) {
  const Int16Vec vertical_weights = hn::Set(Int16Tag{}, weight);
  const std::byte* lanes = program.lanes.data;
  const Resampler::Group* end = program.groups.data() + program.groups.size();
  for (const Resampler::Group* groups = program.groups.data(); groups != end; groups += kGroups) {
    const ByteVec indices = load(ByteTag{}, lanes);
    const Int16Vec horizontal_weights = load(Int16Tag{}, lanes + sizeof(ByteVec));
    for (int window = 0; window < (NPUIO_HAS_BYTE_PERMUTE ? 2 : 1); ++window) {
      hwy::Prefetch(prefetch_rows.upper + groups[0].windows[window]);
      hwy::Prefetch(prefetch_rows.lower + groups[0].windows[window]);
    }
    Int16Vec values = interpolate_horizontal<kBlendsHorizontally>(gather(upper, groups, indices), horizontal_weights);
    if constexpr (kBlendsVertically) {
      values += hn::MulFixedPoint15(
          interpolate_horizontal<kBlendsHorizontally>(gather(lower, groups, indices), horizontal_weights) - values,
          vertical_weights);
    }
    store_groups(values, groups, result);
    lanes += 2 * sizeof(ByteVec);
  }
}

template <bool kBlendsHorizontally>
void resample(const Resampler::Program& program, const std::uint8_t* upper, const std::uint8_t* lower,
              std::int16_t weight, std::uint8_t* result, Resampler::PrefetchRows prefetch_rows) {
  if (weight == 0)
    return resample_row<kBlendsHorizontally, false>(program, upper, lower, weight, result, prefetch_rows);
  resample_row<kBlendsHorizontally, true>(program, upper, lower, weight, result, prefetch_rows);
}

}  // namespace

Resampler::Kernels get_resampler_kernels() {
  return {resample<true>, resample<false>, kLanes<Int16Tag> / kGroups, kWindowBytes, kGroups};
}

}  // namespace npuio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuio {
HWY_EXPORT(get_resampler_kernels);

image::Resampler::Kernels image::find_resampler_kernels() { return HWY_DYNAMIC_DISPATCH(get_resampler_kernels)(); }
}  // namespace npuio
#endif

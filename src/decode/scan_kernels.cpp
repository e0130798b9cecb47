#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "decode/scan_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include "convert/simd-inl.hpp"
#include "decode/mask.hpp"
#include "decode/nms.hpp"
#include "decode/scan.hpp"
#include "tensor/numeric.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuio::HWY_NAMESPACE {
namespace {

using decode::Hit;
using decode::Run;

/// 16-bit floats are compared as integers, after the negative ones are reflected.
template <class T>
using Key = std::conditional_t<std::is_class_v<T>, std::int16_t, T>;

template <class T, class V>
HWY_INLINE V to_ordered(V stored) {
  if constexpr (std::is_class_v<T>) {
    // Subtracting from the bits of infinity reflects them, and wraps negative NaNs around, above every threshold.
    constexpr std::int16_t kInfinityBits = std::is_same_v<T, Half> ? 0x7C00 : 0x7F80;
    return hn::IfNegativeThenElse(stored, hn::Set(hn::DFromV<V>{}, kInfinityBits) - stored, stored);
  }
  return stored;
}

/// `values >= minimum`, but also true for a NaN.
template <class V>
HWY_INLINE auto reaches(V values, V minimum) {
  return hn::Not(values < minimum);
}

/// The lowest stored value that could exceed `threshold`.
template <class T>
Key<T> get_minimum_hit(double threshold) {
  if constexpr (std::is_integral_v<T>) return numeric_cast<T>(std::floor(threshold) + 1);
  return std::bit_cast<Key<T>>(numeric_cast<T>(threshold == 0 ? -0.0 : threshold));
}

template <class T>
HWY_INLINE Hit make_hit(const std::byte* start, std::int32_t line, std::int64_t position) {
  return {line, static_cast<std::int32_t>(position),
          numeric_cast<float>(load_unaligned<T>(start + (position * sizeof(T))))};
}

template <class T>
std::int64_t scan(const std::byte* start, const Run& shared, double threshold, Hit* hits) {
  const hn::ScalableTag<Key<T>> d;
  constexpr std::int64_t kStep = kLanes<decltype(d)>;
  const Run run = shared;
  const auto lowest = to_ordered<T>(hn::Set(d, get_minimum_hit<T>(threshold)));
  Hit* next = hits;
  for (std::int32_t line = 0; line < run.lines; ++line, start += run.line_stride) {
    const auto at = [&](std::int64_t position)
                        NPUIO_INLINED { return to_ordered<T>(load(d, start + (position * sizeof(T)))); };
    const auto report = [&](std::uint64_t lanes, std::int64_t position) NPUIO_INLINED {
      for (; lanes != 0; lanes &= lanes - 1) *next++ = make_hit<T>(start, line, position + std::countr_zero(lanes));
    };
    if (run.length == 1) {
      const auto single = hn::Set(d, load_unaligned<Key<T>>(start));
      if (!(hn::GetLane(to_ordered<T>(single)) < hn::GetLane(lowest))) report(1, 0);
      continue;
    }
    if (run.length < kStep) {
      // Lines before the last few can be loaded whole: what follows them is still inside the run.
      const bool is_inside = (run.lines - 1 - line) * run.line_stride >= kStep * std::int64_t{sizeof(T)};
      const auto values = is_inside ? at(0) : to_ordered<T>(load_first(d, start, run.length));
      report(hn::BitsFromMask(d, hn::And(reaches(values, lowest), hn::FirstN(d, run.length))), 0);
      continue;
    }
    std::int64_t position = 0;
    for (; position + (4 * kStep) <= run.length; position += 4 * kStep) {
      const std::array values = {at(position), at(position + kStep), at(position + (2 * kStep)),
                                 at(position + (3 * kStep))};
      const auto are_below = [&](int part)
                                 NPUIO_INLINED { return hn::And(values[part] < lowest, values[part + 1] < lowest); };
      // A NaN could hide a larger float from Max.
      const auto below = std::is_same_v<T, float>
                             ? hn::And(are_below(0), are_below(2))
                             : hn::Max(hn::Max(values[0], values[1]), hn::Max(values[2], values[3])) < lowest;
      if (HWY_LIKELY(hn::AllTrue(d, below))) continue;
      unrolled<4>([&](auto part) NPUIO_INLINED {
        report(hn::BitsFromMask(d, reaches(values[part], lowest)), position + (part * kStep));
      });
    }
    for (; position < run.length; position += kStep) {
      const std::int64_t overlap = HWY_MAX(position + kStep - run.length, 0);
      const auto found = reaches(at(position - overlap), lowest);
      if (!hn::AllFalse(d, found)) report(hn::BitsFromMask(d, found) >> overlap, position);
    }
  }
  return next - hits;
}

/// For types that no model gives scores in.
template <class T>
std::int64_t scan_scalars(const std::byte* start, const Run& run, double threshold, Hit* hits) {
  Hit* next = hits;
  for (std::int32_t line = 0; line < run.lines; ++line, start += run.line_stride) {
    for (std::int32_t position = 0; position < run.length; ++position) {
      if (!(numeric_cast<double>(load_unaligned<T>(start + (position * sizeof(T)))) < threshold))
        *next++ = make_hit<T>(start, line, position);
    }
  }
  return next - hits;
}

}  // namespace

decode::ScanKernel select_scan_kernel(DType dtype) {
  return visit_dtype(dtype, []<class T>(T /*zero*/) -> decode::ScanKernel {
    if constexpr (std::is_same_v<T, float> || (sizeof(T) <= 2 && !std::is_same_v<T, Bool>)) {
      return scan<T>;
    } else {
      return scan_scalars<T>;
    }
  });
}

bool has_any_overlap(std::span<const decode::BoxGroup> groups, const Box& box, float iou) {
  const hn::CappedTag<float, decode::BoxGroup::kSize> d;
  const auto area = hn::Set(d, (box.x2 - box.x1) * (box.y2 - box.y1));
  for (const decode::BoxGroup& group : groups) {
    for (std::int64_t at = 0; at < decode::BoxGroup::kSize; at += kLanes<decltype(d)>) {
      const auto x1 = load(d, &group.x1[at]);
      const auto y1 = load(d, &group.y1[at]);
      const auto x2 = load(d, &group.x2[at]);
      const auto y2 = load(d, &group.y2[at]);
      const auto width = hn::Min(x2, hn::Set(d, box.x2)) - hn::Max(x1, hn::Set(d, box.x1));
      const auto height = hn::Min(y2, hn::Set(d, box.y2)) - hn::Max(y1, hn::Set(d, box.y1));
      const auto both = width * height;
      const auto either = ((x2 - x1) * (y2 - y1)) + area - both;
      if (!hn::AllFalse(d, hn::And(hn::Min(width, height) > hn::Zero(d), both > hn::Set(d, iou) * either))) return true;
    }
  }
  return false;
}

void compute_best_planes(const float* planes, std::int64_t count, std::int64_t plane_stride, std::int64_t cells,
                         std::int32_t* classes) {
  const hn::ScalableTag<float> floats;
  const hn::ScalableTag<std::int32_t> ints;
  for (std::int64_t cell = 0; cell < cells; cell += kLanes<decltype(floats)>) {
    auto best = hn::Set(floats, -std::numeric_limits<float>::infinity());
    auto index = hn::Zero(ints);
    for (std::int32_t plane = 0; plane < count; ++plane) {
      const auto values = load(floats, planes + (plane * plane_stride) + cell);
      const auto better = values > best;
      best = hn::IfThenElse(better, values, best);
      index = hn::IfThenElse(hn::RebindMask(ints, better), hn::Set(ints, plane), index);
    }
    if (cell + kLanes<decltype(ints)> <= cells) {
      store(index, classes + cell);
    } else {
      store_first(index, classes + cell, cells - cell);
    }
  }
}

}  // namespace npuio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuio {
HWY_EXPORT(select_scan_kernel);
HWY_EXPORT(has_any_overlap);
HWY_EXPORT(compute_best_planes);

decode::ScanKernel decode::find_scan_kernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(select_scan_kernel)(dtype); }

bool decode::overlaps_any(std::span<const BoxGroup> groups, const Box& box, float iou) {
  return HWY_DYNAMIC_DISPATCH(has_any_overlap)(groups, box, iou);
}

void decode::find_best_planes(const float* planes, std::int64_t count, std::int64_t plane_stride, std::int64_t cells,
                              std::int32_t* classes) {
  HWY_DYNAMIC_DISPATCH(compute_best_planes)(planes, count, plane_stride, cells, classes);
}
}  // namespace npuio
#endif

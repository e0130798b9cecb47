// Kernels that change values, on contiguous rows. tensor/numeric.hpp is their specification.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "convert/value_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include "convert/kernels.hpp"
#include "convert/simd-inl.hpp"
#include "tensor/numeric.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuio::HWY_NAMESPACE {
namespace {

using convert::Block;
using convert::Parameters;
using convert::ValueKernel;
using convert::ValueOperation;
using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::ScalableTag<std::int32_t>;
using ByteTag = hn::ScalableTag<std::uint8_t>;
using FloatVec = hn::Vec<FloatTag>;
using IntVec = hn::Vec<IntTag>;
using ByteVec = hn::Vec<ByteTag>;
constexpr std::int64_t kFloatLanes = kLanes<FloatTag>;

/// One list of parameters, as a row sees it: the same for each element, or one entry each.
template <bool kPerElement>
class RowParameters {
 public:
  RowParameters(const std::vector<float>& list, std::int64_t first)
      : entries_(&list[first]), uniform_(hn::Set(FloatTag{}, *entries_)) {}
  HWY_INLINE FloatVec operator[](std::int64_t entry) const {
    return kPerElement ? load(FloatTag{}, entries_ + entry) : uniform_;
  }

 private:
  const float* entries_;
  FloatVec uniform_;
};

/// Runs `Op` over a block. An Op holds one row's parameters, and maps a vector `In` to a vector `Out`.
/// If it has `map_four_vectors`, that maps four vectors at once.
template <class Op>
void map_rows(const Block& block, const std::byte* source, std::byte* destination, std::int64_t parameter) {
  constexpr typename Op::In kIn;
  constexpr std::int64_t kStep = kLanes<typename Op::In>;
  constexpr std::int64_t kFromBytes = sizeof(hn::TFromD<typename Op::In>);
  constexpr std::int64_t kToBytes = sizeof(hn::TFromD<typename Op::Out>);
  const Block local_block = block;  // a copy, which stores cannot alias
  const std::int64_t length = local_block.length;
  const auto get_entry = [&](std::int64_t index) { return Op::kVaries ? index % local_block.parameter_period : 0; };

  Op op(*local_block.parameters, parameter);
  for (std::int64_t row = 0; row < local_block.rows; ++row) {
    const std::byte* from = source + (row * local_block.source_stride);
    std::byte* to = destination + (row * local_block.destination_stride);
    if (local_block.parameter_stride != 0)
      op = Op(*local_block.parameters, parameter + (row * local_block.parameter_stride));
    if (length < kStep) {
      store_first(op(load_first(kIn, from, length), 0), to, length);
      continue;
    }
    const auto map_vector = [&](std::int64_t index, std::int64_t entry) NPUIO_INLINED {
      store(op(load(kIn, from + (index * kFromBytes)), entry), to + (index * kToBytes));
    };
    // A long row steps to where the wider side is aligned, so that its vectors do not straddle cache lines.
    constexpr std::int64_t kWide = HWY_MAX(kFromBytes, kToBytes);
    const auto address = reinterpret_cast<std::uintptr_t>(kToBytes >= kFromBytes ? to : from);
    std::int64_t index = length >= 8 * kStep ? static_cast<std::int64_t>(-address / kWide % kStep) : 0;
    if (index != 0) map_vector(0, 0);
    std::int64_t entry = get_entry(index);
    const auto advance = [&](std::int64_t count) {
      index += count;
      if constexpr (Op::kVaries)
        entry += count - (entry + count >= local_block.parameter_period ? local_block.parameter_period : 0);
    };
    // NOLINTNEXTLINE(bugprone-infinite-loop): advance() moves the index.
    for (; index + (4 * kStep) <= length; advance(4 * kStep)) {
      if constexpr (requires { op.map_four_vectors(from, to, entry); }) {
        op.map_four_vectors(from + (index * kFromBytes), to + (index * kToBytes), entry);
      } else {
        for (std::int64_t part = 0; part < 4 * kStep; part += kStep) map_vector(index + part, entry + part);
      }
    }
    for (; index + kStep <= length; advance(kStep)) map_vector(index, entry);
    if (index < length) map_vector(length - kStep, get_entry(length - kStep));
  }
}

template <class Stored, bool kPerElement>
struct Dequantize {
  using In = hn::Rebind<Stored, FloatTag>;
  using Out = FloatTag;
  static constexpr bool kVaries = kPerElement;
  RowParameters<kPerElement> offset, scale;

  Dequantize(const Parameters& parameters, std::int64_t first)
      : offset(parameters.offset, first), scale(parameters.scale, first) {}
  HWY_INLINE FloatVec operator()(hn::Vec<In> stored, std::int64_t entry) const {
    return (hn::ConvertTo(FloatTag{}, hn::PromoteTo(IntTag{}, stored)) - offset[entry]) * scale[entry];
  }
};

template <bool kPerElement>
struct Normalize {
  using In = FloatTag;
  using Out = FloatTag;
  static constexpr bool kVaries = kPerElement;
  RowParameters<kPerElement> mean, deviation;

  Normalize(const Parameters& parameters, std::int64_t first)
      : mean(parameters.offset, first), deviation(parameters.scale, first) {}
  HWY_INLINE FloatVec operator()(FloatVec pixel, std::int64_t entry) const {
    return (pixel - mean[entry]) / deviation[entry];
  }
};

/// The planner uses this only after checking that it equals true division for all 256 pixel values.
template <bool kPerElement>
struct NormalizePixels {
  using In = hn::Rebind<std::uint8_t, FloatTag>;
  using Out = FloatTag;
  static constexpr bool kVaries = kPerElement;
  RowParameters<kPerElement> mean, low, high;

  NormalizePixels(const Parameters& parameters, std::int64_t first)
      : mean(parameters.offset, first), low(parameters.low, first), high(parameters.high, first) {}
  HWY_INLINE FloatVec operator()(hn::Vec<In> pixel, std::int64_t entry) const {
    const FloatVec centred = hn::ConvertTo(FloatTag{}, hn::PromoteTo(IntTag{}, pixel)) - mean[entry];
    return hn::MulAdd(centred, high[entry], centred * low[entry]);
  }
};

/// For the modes other than half to even.
HWY_INLINE FloatVec round_vector(FloatVec value, Rounding rounding) {
  if (rounding == Rounding::toward_zero) return hn::Trunc(value);
  const FloatVec operand = rounding == Rounding::half_up ? value : hn::Abs(value);
  const FloatVec floor = hn::Floor(operand);
  const FloatVec up = floor + hn::IfThenElseZero(operand - floor >= hn::Set(FloatTag{}, 0.5F), hn::Set(FloatTag{}, 1));
  return rounding == Rounding::half_up ? up : hn::CopySign(up, value);
}

template <class Stored, bool kPerElement>
struct Quantize {
  using In = FloatTag;
  using Out = hn::Rebind<Stored, FloatTag>;
  static constexpr bool kVaries = kPerElement;
  bool multiplies;
  RowParameters<kPerElement> offset, scale, reciprocal, low, high;
  Rounding rounding;
  static constexpr int kExactIterationsAfterMiss = 15;
  int exact_iterations_left = 0;

  Quantize(const Parameters& parameters, std::int64_t first)
      : multiplies(HWY_NATIVE_FMA && !parameters.reciprocal.empty()),
        offset(parameters.offset, first),
        scale(parameters.scale, first),
        reciprocal(multiplies ? parameters.reciprocal : parameters.scale, first),
        low(parameters.low, first),
        high(parameters.high, first),
        rounding(parameters.rounding) {}

  /// Adding this rounds half to even, and leaves the integer in the low bits.
  static HWY_INLINE FloatVec get_rounding_bias() { return hn::Set(FloatTag{}, 0x1.8p23F); }

  /// `real / scale`, with NaN as 0, and bounded where any 16-bit type saturates, whatever its zero point.
  HWY_INLINE FloatVec divide_by_scale(FloatVec real, std::int64_t entry) const {
    const FloatVec limit = hn::Set(FloatTag{}, 0x1p17F);
    real = hn::IfThenZeroElse(hn::IsNaN(real), real);
    if (!multiplies) return hn::Clamp(real / scale[entry], hn::Neg(limit), limit);
    // One fused correction gives the correctly rounded quotient (Brisebarre, Muller and Raina, 2004).
    real = hn::Clamp(real, hn::Neg(limit) * scale[entry], limit * scale[entry]);
    const FloatVec estimate = real * reciprocal[entry];
    return hn::MulAdd(hn::NegMulAdd(estimate, scale[entry], real), reciprocal[entry], estimate);
  }

  HWY_INLINE IntVec quantize_exact(FloatVec real, std::int64_t entry, Rounding mode) const {
    const FloatVec quotient = divide_by_scale(real, entry);
    if (mode != Rounding::half_even)
      return hn::ConvertInRangeTo(IntTag{}, round_vector(quotient, mode) + offset[entry]);
    return hn::BitCast(IntTag{}, quotient + get_rounding_bias()) -
           hn::BitCast(IntTag{}, get_rounding_bias() - offset[entry]);
  }

  HWY_INLINE hn::Vec<Out> operator()(FloatVec real, std::int64_t entry) const {
    return hn::DemoteTo(Out{}, quantize_exact(real, entry, rounding));
  }

  /// The quotient lies strictly between the products with `low` and `high`. If both round to one integer, so does
  /// the quotient, and it is no tie. False if they differ anywhere.
  HWY_INLINE bool try_estimate(const std::byte* from, std::int64_t entry, std::array<IntVec, 4>& quantized) const {
    IntVec mismatch = hn::Zero(IntTag{});
    unrolled<4>([&](auto part) NPUIO_INLINED {
      const std::int64_t index = entry + (part * kFloatLanes);
      const FloatVec real = load(FloatTag{}, from + (part * sizeof(FloatVec)));
      const FloatVec below = hn::MulAdd(real, low[index], get_rounding_bias() + offset[index]);
      const FloatVec above = hn::MulAdd(real, high[index], get_rounding_bias() + offset[index]);
      mismatch = hn::Or(mismatch, hn::BitCast(IntTag{}, above - below));
      quantized[part] = hn::BitCast(IntTag{}, below) - hn::BitCast(IntTag{}, get_rounding_bias());
    });
    return hn::AllTrue(IntTag{}, mismatch == hn::Zero(IntTag{}));
  }

  /// Estimates until one fails, since data with one tie usually has more. For 16-bit types they fail too often.
  HWY_INLINE void map_four_vectors(const std::byte* from, std::byte* to, std::int64_t entry) {
    std::array<IntVec, 4> quantized;
    const auto compute = [&](Rounding mode) NPUIO_INLINED {
      unrolled<4>([&](auto part) NPUIO_INLINED {
        quantized[part] =
            quantize_exact(load(FloatTag{}, from + (part * sizeof(FloatVec))), entry + (part * kFloatLanes), mode);
      });
    };
    if (sizeof(Stored) > 1 || HWY_UNLIKELY(exact_iterations_left > 0 || !try_estimate(from, entry, quantized))) {
      exact_iterations_left = exact_iterations_left > 0 ? exact_iterations_left - 1 : kExactIterationsAfterMiss;
      if (multiplies && rounding == Rounding::half_even) {
        compute(Rounding::half_even);
      } else {
        compute(rounding);
      }
    }
    const hn::ScalableTag<std::conditional_t<sizeof(Stored) == 1, std::int16_t, Stored>> int16_tag;
    const auto first = hn::OrderedDemote2To(int16_tag, quantized[0], quantized[1]);
    const auto second = hn::OrderedDemote2To(int16_tag, quantized[2], quantized[3]);
    if constexpr (sizeof(Stored) == 1) {
      store(hn::OrderedDemote2To(hn::ScalableTag<Stored>{}, first, second), to);
    } else {
      store(first, to);
      store(second, to + sizeof(FloatVec));
    }
  }
};

/// For targets with instructions for it. Highway's emulation is exact too, but changes NaNs' payloads.
#undef NPUIO_HAS_HALF_INSTRUCTIONS
#define NPUIO_HAS_HALF_INSTRUCTIONS \
  ((HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET_IS_NEON))

template <bool kWiden>
struct CastHalf {
  using Halves = hn::Rebind<hwy::float16_t, FloatTag>;
  using In = std::conditional_t<kWiden, Halves, FloatTag>;
  using Out = std::conditional_t<kWiden, FloatTag, Halves>;
  static constexpr bool kVaries = false;

  CastHalf(const Parameters& /*all*/, std::int64_t /*first*/) {}
  HWY_INLINE hn::Vec<Out> operator()(hn::Vec<In> value, std::int64_t /*entry*/) const {
    if constexpr (kWiden) {
      return hn::PromoteTo(Out{}, value);
    } else {
      return hn::DemoteTo(Out{}, value);
    }
  }
};

struct AddByte {
  using In = ByteTag;
  using Out = ByteTag;
  static constexpr bool kVaries = false;
  ByteVec addend;

  AddByte(const Parameters& parameters, std::int64_t first)
      : addend(hn::Set(ByteTag{}, static_cast<std::uint8_t>(parameters.zero_point[first]))) {}
  HWY_INLINE ByteVec operator()(ByteVec value, std::int64_t /*entry*/) const { return value + addend; }
};

class LookUp {
 public:
  using In = ByteTag;
  using Out = ByteTag;
  static constexpr bool kVaries = false;

  LookUp(const Parameters& parameters, std::int64_t first) : table_(parameters.tables[first].data()) {
    for (std::size_t part = 0; part < deltas_.size(); ++part) {
      deltas_[part] = hn::LoadDup128(ByteTag{}, table_ + (16 * part));
      if (part % 8 > 0) deltas_[part] = deltas_[part] ^ hn::LoadDup128(ByteTag{}, table_ + (16 * (part - 1)));
    }
  }

  HWY_INLINE ByteVec operator()(ByteVec value, std::int64_t /*entry*/) const {
    const ByteVec index = value & hn::Set(ByteTag{}, 127);
    return hn::IfThenElse(hn::TestBit(value, hn::Set(ByteTag{}, 128)), look_up_half(1, index), look_up_half(0, index));
  }

 private:
#if NPUIO_HAS_BYTE_PERMUTE
  HWY_INLINE ByteVec look_up_half(std::size_t half, ByteVec index) const {
    const ByteTag d;
    return hn::TwoTablesLookupLanes(d, load(d, table_ + (128 * half)), load(d, table_ + (128 * half) + 64),
                                    hn::IndicesFromVec(d, index));
  }
  std::array<ByteVec, 0> deltas_;
#elif HWY_ARCH_ARM_A64 && HWY_TARGET_IS_NEON
  HWY_INLINE ByteVec look_up_half(std::size_t half, ByteVec index) const {
    const auto first = vqtbl4q_u8(vld1q_u8_x4(table_ + (128 * half)), index.raw);
    return ByteVec(vqtbx4q_u8(first, vld1q_u8_x4(table_ + (128 * half) + 64), (index - hn::Set(ByteTag{}, 64)).raw));
  }
  std::array<ByteVec, 0> deltas_;
#else
  /// A shuffle reaches 16 entries. Each part holds its XOR with the previous one, applied from its first index on.
  HWY_INLINE ByteVec look_up_half(std::size_t half, ByteVec index) const {
    ByteVec result = hn::Zero(ByteTag{});
    unrolled<8>([&](auto part) NPUIO_INLINED {
      const ByteVec part_index = index - hn::Set(ByteTag{}, 16 * part);
      // x86's shuffle ignores the bits between an index's lowest four and its sign.
      result =
          result ^ hn::TableLookupBytesOr0(deltas_[(8 * half) + part], HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
                                                                           ? part_index
                                                                           : part_index & hn::Set(ByteTag{}, 0x8F));
    });
    return result;
  }
  std::array<ByteVec, 16> deltas_;
#endif
  const std::uint8_t* table_;
};

/// The rarer types use the scalar definitions themselves, in loops that the compiler vectorizes for each target.
template <class To, class From, ValueOperation kOperation>
HWY_FLATTEN void map_scalars(const Block& block, const std::byte* source, std::byte* destination,
                             std::int64_t parameter) {
  const Block local_block = block;
  for (std::int64_t row = 0; row < local_block.rows; ++row, parameter += local_block.parameter_stride) {
    const std::byte* HWY_RESTRICT from = source + (row * local_block.source_stride);
    std::byte* HWY_RESTRICT to = destination + (row * local_block.destination_stride);
    const auto map_row = [&](const auto& function) NPUIO_INLINED {
      for (std::int64_t index = 0; index < local_block.length; ++index) {
        store_unaligned<To>(to + (index * sizeof(To)), function(load_unaligned<From>(from + (index * sizeof(From)))));
      }
    };
    if constexpr (kOperation == ValueOperation::cast) {
      map_row([](From value) { return numeric_cast<To>(value); });
    } else if constexpr (kOperation == ValueOperation::shift) {
      map_row([shift = local_block.parameters->zero_point[0]](From value) { return shifted_cast<To>(value, shift); });
    } else {
      const float scale = local_block.parameters->scale[parameter];
      const std::int64_t zero_point = local_block.parameters->zero_point[parameter];
      const Rounding rounding = local_block.parameters->rounding;
      if constexpr (kOperation == ValueOperation::dequantize) {
        map_row([=](From value) { return dequantize(value, scale, zero_point); });
      } else if (rounding == Rounding::half_even) {
        map_row([=](From value) { return quantize<To>(value, scale, zero_point, Rounding::half_even); });
      } else {
        map_row([=](From value) { return quantize<To>(value, scale, zero_point, rounding); });
      }
    }
  }
}

template <class T>
constexpr bool kIsShortInteger = std::is_integral_v<T> && sizeof(T) <= 2;
template <class T>
constexpr bool kIsIntermediateType = sizeof(T) >= 4 && !std::is_same_v<T, std::uint32_t>;

template <class To, class From>
ValueKernel find_cast() {
  constexpr bool kFromFloat = std::is_same_v<From, float>;
  constexpr bool kToFloat = std::is_same_v<To, float>;
  if constexpr (NPUIO_HAS_HALF_INSTRUCTIONS &&
                ((kFromFloat && std::is_same_v<To, Half>) || (kToFloat && std::is_same_v<From, Half>))) {
    return {map_rows<CastHalf<kToFloat>>};
  } else if constexpr (!std::is_same_v<To, From> && (kIsIntermediateType<To> || kIsIntermediateType<From>) &&
                       !(kFromFloat && kIsShortInteger<To>) && !(kToFloat && kIsShortInteger<From>)) {
    return {map_scalars<To, From, ValueOperation::cast>};
  } else {
    return {};
  }
}

template <class Integer>
ValueKernel find_for_integer(ValueOperation operation, DType from) {
  if (operation == ValueOperation::shift) {
    return {from == DType::uint64 ? map_scalars<Integer, std::uint64_t, ValueOperation::shift>
                                  : map_scalars<Integer, std::int64_t, ValueOperation::shift>};
  }
  if constexpr (kIsShortInteger<Integer>) {
    if (operation == ValueOperation::quantize)
      return {map_rows<Quantize<Integer, false>>, map_rows<Quantize<Integer, true>>};
    return {map_rows<Dequantize<Integer, false>>, map_rows<Dequantize<Integer, true>>};
  } else {
    if (operation == ValueOperation::quantize) return {map_scalars<Integer, float, ValueOperation::quantize>};
    return {map_scalars<float, Integer, ValueOperation::dequantize>};
  }
}

}  // namespace

ValueKernel select_value_kernel(ValueOperation operation, DType from, DType to) {
  switch (operation) {
    case ValueOperation::cast:
      return visit_dtype(from, [&]<class From>(From /*zero*/) {
        return visit_dtype(to, []<class To>(To /*zero*/) { return find_cast<To, From>(); });
      });
    case ValueOperation::normalize: return {map_rows<Normalize<false>>, map_rows<Normalize<true>>};
    case ValueOperation::normalize_pixels:
      return HWY_NATIVE_FMA ? ValueKernel{map_rows<NormalizePixels<false>>, map_rows<NormalizePixels<true>>}
                            : ValueKernel{};
    case ValueOperation::look_up: return {map_rows<LookUp>};
    case ValueOperation::add_byte: return {map_rows<AddByte>};
    default:
      return visit_dtype(operation == ValueOperation::dequantize ? from : to, [&]<class T>(T /*zero*/) -> ValueKernel {
        if constexpr (std::is_integral_v<T>) return find_for_integer<T>(operation, from);
        return {};
      });
  }
}

}  // namespace npuio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuio {
HWY_EXPORT(select_value_kernel);

convert::ValueKernel convert::find_value_kernel(ValueOperation operation, DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(select_value_kernel)(operation, from, to);
}
}  // namespace npuio
#endif

// sTIDL_IOBufDesc_t: parallel arrays with one entry per slot. Only the file's size identifies the layout.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/tidl/tidl.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"

namespace npuio::tidl {
namespace {

enum Member : std::uint8_t {
  kDataFormat,
  kResizeType,
  kResizeWidth,
  kResizeHeight,
  kWidth,
  kHeight,
  kChannels,
  kDim2,
  kDim1,
  kChannelPitch,
  kBatches,
  kPadLeft,
  kPadTop,
  kPadRight,
  kPadBottom,
  kPadChannels,
  kRawType,
  kElementType,
  kZeroPoint,
  kLayout,
  kDataId,
  kScale,
  kName,
  kBufferSize,
  kRank,
  kFieldCount,
};

constexpr std::array kInputFields = {kDataFormat, kResizeType, kResizeWidth, kResizeHeight, kWidth,   kHeight,
                                     kChannels,   kDim2,       kDim1,        kChannelPitch, kBatches, kPadLeft,
                                     kPadTop,     kPadRight,   kPadBottom,   kPadChannels,  kRawType, kElementType,
                                     kZeroPoint,  kLayout,     kDataId,      kScale,        kName,    kBufferSize};
constexpr std::array kOutputFields = {kWidth,   kHeight, kDim2,      kDim1,      kChannels,    kChannelPitch, kBatches,
                                      kPadLeft, kPadTop, kPadRight,  kPadBottom, kPadChannels, kElementType,  kDataId,
                                      kName,    kScale,  kZeroPoint, kLayout,    kBufferSize,  kRank};

constexpr std::int64_t kLayoutNchw = 0;
constexpr std::int64_t kLayoutNhwc = 1;

constexpr std::uint64_t kWordBytes = 4;
constexpr std::uint64_t kNameBytes = 512;
constexpr std::uint64_t get_entry_bytes(Member field) { return field == kName ? kNameBytes : kWordBytes; }

/// Each revision adds fields to the one before: 9.1 has DIM1, DIM2 and the rank, and 10.0 the buffer size.
enum class Revision : std::uint8_t { four_dimensions, six_dimensions, buffer_sizes };
using enum Revision;

struct DescriptorLayout {
  std::string_view releases;
  std::uint64_t header_words;
  std::uint64_t input_slots;
  std::uint64_t output_slots;
  Revision revision;

  [[nodiscard]] constexpr bool has(Member field) const {
    if (field == kDim1 || field == kDim2 || field == kRank) return revision >= six_dimensions;
    return field != kBufferSize || revision >= buffer_sizes;
  }

  [[nodiscard]] constexpr std::uint64_t get_slot_bytes(std::span<const Member> fields) const {
    std::uint64_t bytes = 0;
    for (const Member field : fields) bytes += has(field) ? get_entry_bytes(field) : 0;
    return bytes;
  }
  [[nodiscard]] constexpr std::uint64_t get_outputs_offset() const {
    return (header_words * kWordBytes) + (input_slots * get_slot_bytes(kInputFields));
  }
  [[nodiscard]] constexpr std::uint64_t get_file_bytes() const {
    return get_outputs_offset() + (output_slots * get_slot_bytes(kOutputFields));
  }
};

/// Slots come in multiples of 1, 2 and 4, by the chip's number of cores.
constexpr std::array kLayouts = {
    DescriptorLayout{"8.2 to 8.6", 2, 32, 32, four_dimensions},
    DescriptorLayout{"9.0", 6, 32, 32, four_dimensions},
    DescriptorLayout{"9.0", 6, 64, 64, four_dimensions},
    DescriptorLayout{"9.0", 6, 128, 128, four_dimensions},
    DescriptorLayout{"9.1", 6, 32, 32, six_dimensions},
    DescriptorLayout{"9.1", 6, 64, 64, six_dimensions},
    DescriptorLayout{"9.1", 6, 128, 128, six_dimensions},
    DescriptorLayout{"9.2", 6, 32, 128, six_dimensions},
    DescriptorLayout{"9.2", 6, 64, 256, six_dimensions},
    DescriptorLayout{"9.2", 6, 128, 512, six_dimensions},
    DescriptorLayout{"10.0 to 11.2", 6, 32, 128, buffer_sizes},
    DescriptorLayout{"10.0 to 11.2", 6, 64, 256, buffer_sizes},
    DescriptorLayout{"10.0 to 11.2", 6, 128, 512, buffer_sizes},
};
static_assert(kLayouts[0].get_file_bytes() == 37256 && kLayouts[4].get_file_bytes() == 37912 &&
              kLayouts[7].get_file_bytes() == 93976 && kLayouts[12].get_file_bytes() == 378392);

struct Slot {
  std::array<std::int64_t, kFieldCount> values{};
  std::string name;
  float scale = 1;

  std::int64_t operator[](Member field) const { return values[field]; }
};

std::vector<Slot> read_slots(const Source& file, const DescriptorLayout& layout,
                             std::vector<TensorDesc> Interface::* side) {
  const bool is_input = side == &Interface::inputs;
  const std::uint64_t capacity = is_input ? layout.input_slots : layout.output_slots;
  const std::uint64_t count = file.u32(is_input ? 0 : kWordBytes);
  if (count > capacity) throw_corrupt_file(fmt::format("it counts {} tensors in {} slots", count, capacity));
  std::vector<Slot> slots(count);
  for (Slot& slot : slots) slot.values[kDim1] = slot.values[kDim2] = 1;
  std::uint64_t offset = is_input ? layout.header_words * kWordBytes : layout.get_outputs_offset();
  for (const Member field : is_input ? std::span<const Member>(kInputFields) : kOutputFields) {
    if (!layout.has(field)) continue;
    for (std::uint64_t index = 0; index < count; ++index) {
      const std::uint64_t entry_offset = offset + (index * get_entry_bytes(field));
      slots[index].values[field] = file.get<std::int32_t>(entry_offset);
      if (field == kName) slots[index].name = file.read_c_string(entry_offset, kNameBytes);
      if (field == kScale) slots[index].scale = file.get<float>(entry_offset);
    }
    // Unused slots are zero. If the next one is not, the file has another layout.
    if (field == kWidth && count < capacity && file.u32(offset + (count * kWordBytes)) != 0) {
      throw_corrupt_file("its fields are not at the offsets of a TIDL descriptor of this size");
    }
    offset += capacity * get_entry_bytes(field);
  }
  return slots;
}

/// All six dimensions, in the order of memory, with strides in elements.
std::vector<MemoryDim> make_six_dimensions(const Slot& slot, bool channels_last) {
  if (channels_last) {
    return make_dense_layout({slot[kBatches], slot[kDim1], slot[kDim2], slot[kHeight], slot[kWidth], slot[kChannels]},
                             1)
        .dims;
  }
  auto dims = make_dense_layout({slot[kBatches], slot[kDim1], slot[kDim2], slot[kChannels]}, slot[kChannelPitch]).dims;
  dims.push_back({4, slot[kHeight], slot[kPadLeft] + slot[kWidth] + slot[kPadRight]});
  dims.push_back({5, slot[kWidth], 1});
  return dims;
}

/// Drops the leading dimensions that the source model did not have. A recorded rank of 6 is the default, and so is
/// ignored.
void reduce_rank(std::vector<MemoryDim>& dims, std::int64_t recorded_rank) {
  if (recorded_rank < 1 || recorded_rank > 5) {
    if (dims[1].extent == 1 && dims[2].extent == 1) dims.erase(dims.begin() + 1, dims.begin() + 3);
    return;
  }
  const auto first = dims[0].extent > 1 ? 1 : 0;
  while (std::ssize(dims) > recorded_rank && dims[first].extent == 1) dims.erase(dims.begin() + first);
}

std::int64_t count_buffer_elements(const Slot& slot) {
  if (slot[kBufferSize] > 0) return slot[kBufferSize];
  // The runtime allocates one plane more than the fields specify.
  return checked_product(Shape{slot[kPadLeft] + slot[kWidth] + slot[kPadRight],
                               slot[kPadTop] + slot[kHeight] + slot[kPadBottom],
                               slot[kChannels] + slot[kPadChannels] + 1, slot[kDim1], slot[kDim2], slot[kBatches]});
}

Attributes make_vendor_fields(const Slot& slot) {
  Attributes vendor = {
      {"data_id", slot[kDataId]},
      {"data_name", slot.name},
      {"element_type", slot[kElementType]},
      {"tensor_scale", double{slot.scale}},
      {"zero_point", slot[kZeroPoint]},
      {"layout", slot[kLayout] == kLayoutNhwc ? "NHWC" : "NCHW"},
      {"dims", Shape{slot[kBatches], slot[kDim1], slot[kDim2], slot[kChannels], slot[kHeight], slot[kWidth]}},
      {"channel_pitch", slot[kChannelPitch]},
      {"pad_left", slot[kPadLeft]},
      {"pad_top", slot[kPadTop]},
      {"pad_right", slot[kPadRight]},
      {"pad_bottom", slot[kPadBottom]},
      {"pad_channels", slot[kPadChannels]}};
  if (slot[kBufferSize] > 0) vendor.emplace_back("buffer_elements", slot[kBufferSize]);
  return vendor;
}

TensorDesc describe_slot(const Slot& slot, std::vector<std::string>& warnings) {
  constexpr std::array kTypes = {DType::uint8, DType::int8,    DType::uint16, DType::int16, DType::uint32,
                                 DType::int32, DType::float32, DType::uint64, DType::int64, DType::boolean};
  TensorDesc desc{.name = slot.name, .name_origin = Origin::file, .dtype = dtype_from_code(kTypes, slot[kElementType])};
  if (desc.dtype == DType::unknown || (slot[kLayout] != kLayoutNchw && slot[kLayout] != kLayoutNhwc)) {
    fail("its element type {} or its layout {} is one that npuio does not know; update npuio", slot[kElementType],
         slot[kLayout]);
  }
  if (std::min({slot[kBatches], slot[kDim1], slot[kDim2], slot[kChannels], slot[kHeight], slot[kWidth]}) < 1 ||
      std::min({slot[kPadLeft], slot[kPadTop], slot[kPadRight], slot[kChannelPitch]}) < 0) {
    throw_corrupt_file("it has an extent below 1 or a negative border");
  }
  const bool channels_last = slot[kLayout] == kLayoutNhwc;
  std::vector<MemoryDim> dims = make_six_dimensions(slot, channels_last);
  reduce_rank(dims, slot[kRank]);
  Shape shape;
  for (auto& dim : dims) {
    dim = {static_cast<int>(shape.size()), dim.extent, checked_mul(dim.stride, size_of(desc.dtype))};
    shape.push_back(dim.extent);
  }
  desc.shape = to_extents(shape);
  // A and B stand for TI's DIM1 and DIM2.
  if (shape.size() == 4 || shape.size() == 6)
    desc.axes = std::string(shape.size() == 4 ? "N" : "NAB") + (channels_last ? "HWC" : "CHW");

  const std::int64_t origin =
      checked_add(checked_mul(slot[kPadTop], slot[kPadLeft] + slot[kWidth] + slot[kPadRight]), slot[kPadLeft]);
  if (channels_last && (origin != 0 || slot[kPadRight] != 0)) {
    warnings.push_back(
        fmt::format("'{}' has channels last and a border; how TIDL lays that out is unknown", desc.name));
  } else {
    desc.memory = {.offset = checked_mul(origin, size_of(desc.dtype)),
                   .bytes = checked_mul(count_buffer_elements(slot), size_of(desc.dtype)),
                   .dims = std::move(dims)};
  }
  // TI's scale is a divisor.
  if (is_integer(desc.dtype) && (slot.scale != 1 || slot[kZeroPoint] != 0)) {
    desc.quantization = Quantization::per_tensor(1 / slot.scale, slot[kZeroPoint]);
  }
  desc.vendor = make_vendor_fields(slot);
  desc.details.data_id = slot[kDataId];
  desc.details.stores_integers_as_float = true;
  desc.details.dump.is_planar = true;  // TI's test program writes planes even for a tensor with channels last
  return desc;
}

}  // namespace

bool is_descriptor(const Source& source) {
  constexpr std::uint32_t kMaxSlotCount = 512;
  constexpr std::uint64_t kMinBytes = 64;
  const auto is_count = [&](std::uint64_t offset) {
    return source.u32(offset) >= 1 && source.u32(offset) <= kMaxSlotCount;
  };
  // Further on come a few small header words or the inputs' colour formats, then unused slots.
  return source.size() >= kMinBytes && is_count(0) && is_count(kWordBytes) &&
         std::ranges::max(source.get<std::array<std::uint32_t, kMinBytes / kWordBytes>>(0)) <= kMaxSlotCount;
}

Model read_descriptor(const ModelFiles& files) {
  const Source& file = files.bytes;
  const auto* layout = std::ranges::find(kLayouts, file.size(), &DescriptorLayout::get_file_bytes);
  if (layout == kLayouts.end()) {
    fail(
        "a TIDL descriptor of {} bytes has a layout that npuio does not know: it is truncated, or from an SDK other "
        "than "
        "8.2 to 11.2; download it again or compile it with one of those",
        file.size());
  }
  Model model;
  model.format = "tidl";
  for (const auto side : {&Interface::inputs, &Interface::outputs}) {
    for (const Slot& slot : read_slots(file, *layout, side)) {
      (model.*side).push_back(with_error_context(fmt::format("tensor '{}'", slot.name), [&] {
        return describe_slot(slot, model.warnings);
      }));
    }
  }
  constexpr std::string_view kRenamedSuffix = "_original";
  for (auto& input : model.inputs) {
    if (input.name.ends_with(kRenamedSuffix))
      add_alias(input, input.name.substr(0, input.name.size() - kRenamedSuffix.size()));
  }
  model.vendor = {{"toolkit", fmt::format("TIDL {}", layout->releases)},
                  {"descriptor_bytes", static_cast<std::int64_t>(file.size())}};
  // The header's words are the input count, the output count and, from SDK 9.0 on, these.
  constexpr std::uint64_t kCoreCountWord = 2;
  constexpr std::uint64_t kInferenceModeWord = 5;
  if (layout->header_words > kInferenceModeWord) {
    model.vendor.emplace_back("cores", std::int64_t{file.u32(kCoreCountWord * kWordBytes)});
    model.vendor.emplace_back("inference_mode", std::int64_t{file.u32(kInferenceModeWord * kWordBytes)});
  }
  if (layout->releases == "9.1") {
    model.warnings.emplace_back(
        "the layout of this descriptor size is deduced from SDK 9.0 and 9.2; no real file confirms it");
  }
  return model;
}

void reject_network_file(const Source& source) {
  // A network starts with a date written in hexadecimal digits, such as 0x20250429.
  if (source.size() < 4 * kWordBytes) return;
  const bool is_in_the_2020s = source.u32(0) >> 20U == 0x202;
  const bool is_month_and_day = (source.u32(0) & 0xFFFFU) <= 0x1231;
  if (is_in_the_2020s && is_month_and_day) {
    fail("this is a TIDL network file; give its directory, or the descriptor beside it (*tidl_io*.bin)");
  }
}

}  // namespace npuio::tidl

// OpenVINO's Myriad blob, and the superblob that wraps one.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "formats/common/graph_tracer.hpp"
#include "formats/movidius/movidius.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/limits.hpp"

namespace npuio::movidius {
namespace {

constexpr std::uint64_t kSuperblobSizes = 17;  // the base blob's, and one patch for each SHAVE count
constexpr std::uint64_t kSuperblobHeaderBytes = kSuperblobSizes * sizeof(std::uint64_t);

struct Header {
  std::uint32_t magic, bytes, major, minor, inputs, outputs, stages, input_bytes, output_bytes, batch, scratch_bytes;
  std::uint32_t slices, shaves, has_hardware, has_shave, has_dma, input_table, output_table, stage_table, constants;

  [[nodiscard]] bool has_inline_shapes() const { return major == 5 || (major == 2020 && minor <= 3); }
  [[nodiscard]] bool is_known() const { return major == 5 || major == 6 || (major >= 2020 && major <= 2022); }
};
constexpr std::uint64_t kHeaderOffset = 52;

class TableReader {
 public:
  TableReader(const Source& blob, const Header& header, std::uint64_t offset)
      : blob_(blob), header_(header), at_(offset) {}

  TensorDesc next() {
    constexpr std::array kTypes = {DType::float16, DType::uint8, DType::int32, DType::float32, DType::int8};
    word();  // the entry's index
    const std::int64_t buffer_offset = word();
    const std::uint64_t name_bytes = word();
    limits::kNameBytes.check(name_bytes);
    TensorDesc desc{.name = blob_.read_c_string(at_, name_bytes), .name_origin = Origin::file};
    at_ += name_bytes;
    desc.dtype = dtype_from_code(kTypes, word());
    if (desc.dtype == DType::unknown) fail("tensor '{}' has a type that npuio does not know; update npuio", desc.name);
    const std::uint32_t order = word();
    const std::uint64_t rank = word();
    limits::kRank.check(rank);
    const Shape extents = list(rank);
    const Shape strides = list(rank);
    set_layout(desc, order, extents, strides);
    desc.vendor.emplace_back("buffer_offset", buffer_offset);
    desc.details.dump.shared_offset = buffer_offset;
    return desc;
  }

 private:
  std::uint32_t word() { return blob_.u32(std::exchange(at_, at_ + kWordBytes)); }

  Shape list(std::uint64_t length) {
    std::uint64_t start = at_;
    if (header_.has_inline_shapes()) {
      at_ += length * kWordBytes;
    } else {
      constexpr std::uint32_t kInConstants = 3;
      if (word() != kInConstants)
        fail("a tensor's shape is computed at run time, so its layout is unknown; compile it with fixed shapes");
      start = std::uint64_t{header_.constants} + word();
    }
    Shape values;
    for (std::uint64_t index = 0; index < length; ++index) values.push_back(blob_.u32(start + (index * kWordBytes)));
    return values;
  }

  /// `extents` and `strides` run innermost first, and so do the nibbles of `order`, which name the axes.
  static void set_layout(TensorDesc& desc, std::uint32_t order, const Shape& extents, const Shape& strides) {
    constexpr std::string_view kNibbleLetters = "?WHCND";
    constexpr std::string_view kLogicalOrder = "NCDHW";
    std::string stored;
    for (std::uint32_t rest = order; rest != 0; rest >>= 4U) {
      stored.insert(stored.begin(), kNibbleLetters[(rest & 15U) < kNibbleLetters.size() ? rest & 15U : 0]);
    }
    std::string logical;
    std::ranges::copy_if(kLogicalOrder, std::back_inserter(logical),
                         [&](char axis) { return stored.find(axis) != std::string::npos; });
    if (logical.size() != extents.size() || stored.size() != extents.size()) {
      fail("tensor '{}' has the axis order {:#x}, which npuio does not know; update npuio", desc.name, order);
    }
    Shape shape(extents.size());
    MemoryLayout layout{.bytes = size_of(desc.dtype)};
    for (std::size_t position = 0; position < stored.size(); ++position) {
      const std::size_t entry = stored.size() - 1 - position;
      const auto axis = logical.find(stored[position]);
      shape[axis] = extents[entry];
      layout.dims.push_back({static_cast<int>(axis), extents[entry], strides[entry]});
      layout.bytes = std::max(layout.bytes, checked_mul(extents[entry], strides[entry]));
    }
    desc.shape = to_extents(shape);
    desc.memory = std::move(layout);
    // The default order is written whatever the axes mean, so only another one is evidence.
    if (stored != logical) desc.axes = logical;
    desc.vendor.emplace_back("order", stored);
    desc.details.runtime_axes = stored;
    desc.details.are_runtime_axes_default = true;
  }

  const Source& blob_;
  const Header& header_;
  std::uint64_t at_;
};

/// An entry called NAME@shape holds NAME's extents at run time; NAME's own are then upper bounds.
void fold_shape_entries(std::vector<TensorDesc>& tensors) {
  constexpr std::string_view kSuffix = "@shape";
  std::map<std::string, TensorDesc*> by_name;
  for (auto& desc : tensors) by_name[desc.name] = &desc;
  for (auto& entry : tensors) {
    if (!entry.name.ends_with(kSuffix) || entry.dtype != DType::int32) continue;
    const auto owner = by_name.find(entry.name.substr(0, entry.name.size() - kSuffix.size()));
    if (owner == by_name.end()) continue;
    owner->second->vendor.emplace_back("shape_is_upper_bound", true);
    owner->second->details.is_shape_upper_bound = true;
    owner->second->vendor.emplace_back("shape_buffer_offset", *find_attribute(entry.vendor, "buffer_offset"));
    entry.kind = TensorKind::other;
  }
  std::erase_if(tensors, [](const TensorDesc& desc) { return desc.kind == TensorKind::other; });
}

std::vector<TensorDesc> read_table(const Source& blob, const Header& header, std::uint32_t offset, std::uint32_t count,
                                   std::int64_t buffer_bytes) {
  limits::kTensors.check(count);
  std::vector<TensorDesc> tensors;
  for (TableReader table(blob, header, offset); tensors.size() < count;) tensors.push_back(table.next());
  fold_shape_entries(tensors);
  for (auto& desc : tensors) {
    desc.vendor.emplace_back("buffer_bytes", buffer_bytes);
    desc.details.dump.shared_bytes = buffer_bytes;
  }
  return tensors;
}

/// The stage types that say something about an output.
std::string_view get_stage_name(std::uint32_t type) {
  switch (type) {
    case 3: return "SoftMax";
    case 4: return "FullyConnected";
    case 19: return "Copy";
    case 20: return "Sigmoid";
    case 34: return "Permute";
    case 37: return "DetectionOutput";
    default: return "";
  }
}

/// Edges between stages are not decoded, so this holds only for one output, which the last stages compute.
/// A stage starts with its length in bytes and its type.
void trace_last_stage(const Source& blob, const Header& header, Model& model) {
  if (model.outputs.size() != 1 || header.stages > limits::kOperators.maximum) return;
  std::string last_name;
  std::uint64_t offset = header.stage_table;
  for (std::uint32_t stage = 0; stage < header.stages; ++stage) {
    if (!blob.contains(offset, 2 * kWordBytes) || blob.u32(offset) < 2 * kWordBytes) return;
    const std::string_view name = get_stage_name(blob.u32(offset + kWordBytes));
    if (name != "Copy" && name != "Permute") last_name = name;
    offset += blob.u32(offset);
  }
  const auto trace = [&](TensorId /*id*/) { return TracedTensor{{classify_operator(last_name), last_name}}; };
  trace_graph_tail(std::array{TensorId{0}}, trace, model);
}

}  // namespace

bool is_blob(const Source& source) {
  return source.has_at(0,
                       "\x7f"
                       "elf") &&
         (!source.contains(kHeaderOffset, kWordBytes) || source.u32(kHeaderOffset) == 9709);
}

Model read_blob(const ModelFiles& files) {
  const auto header = files.bytes.get<Header>(kHeaderOffset);
  if (!header.is_known()) {
    fail("Myriad blob version {}.{} is {} than those npuio knows; compile it with OpenVINO 2020 to 2022", header.major,
         header.minor, header.major < 5 ? "older" : "newer");
  }
  const Source blob = files.bytes.slice(0, header.bytes);  // OpenVINO 2022 appends a trailer
  Model model;
  model.format = "myriad";
  model.inputs = read_table(blob, header, header.input_table, header.inputs, header.input_bytes);
  model.outputs = read_table(blob, header, header.output_table, header.outputs, header.output_bytes);
  trace_last_stage(blob, header, model);
  model.vendor = {{"blob_version", fmt::format("{}.{}", header.major, header.minor)},
                  {"shaves", std::int64_t{header.shaves}},
                  {"cmx_slices", std::int64_t{header.slices}}};
  return model;
}

bool is_superblob(const Source& source) {
  return source.has_at(0, std::string_view("\0\0\0\0", 4)) && source.size() > kSuperblobHeaderBytes &&
         is_blob(source.slice(kSuperblobHeaderBytes));
}

Model read_superblob(const ModelFiles& files) {
  const auto size_at = [&](std::uint64_t index) {
    return __builtin_bswap64(files.bytes.get<std::uint64_t>(8 * index));
  };
  for (std::uint64_t index = 0, offset = kSuperblobHeaderBytes; index < kSuperblobSizes; offset += size_at(index++)) {
    files.bytes.require(offset, size_at(index));
  }
  Model model = read_blob({.bytes = files.bytes.slice(kSuperblobHeaderBytes, size_at(0))});
  model.vendor.emplace_back("superblob", true);
  return model;
}

}  // namespace npuio::movidius

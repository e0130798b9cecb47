#include "formats/xmodel/tensor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "formats/common/reader.hpp"
#include "tensor/describe.hpp"

namespace npuio::xmodel {
namespace {

enum TypeCode : std::uint8_t { kInt, kUint, kFixed, kUnsignedFixed, kFloat, kBfloat, kOldFloat32 = 8 };

DType stored_type(const Tensor& tensor) {
  std::int64_t bits = tensor.bits;
  if (bits == 0) {  // Vitis AI 1.1
    if (tensor.type_code == kOldFloat32) return DType::float32;
    bits = attribute_or<std::int64_t>(tensor.attributes, "bit_width", 0);
  }
  const std::int64_t width = bits >= 8 && bits <= 64 && std::has_single_bit(static_cast<std::uint64_t>(bits))
                                 ? std::countr_zero(static_cast<std::uint64_t>(bits)) - 3
                                 : -1;
  switch (tensor.type_code) {
    case kInt:
    case kFixed:
      return bits == 4 ? DType::int4
                       : dtype_from_code(std::array{DType::int8, DType::int16, DType::int32, DType::int64}, width);
    case kUint:
    case kUnsignedFixed:
      return dtype_from_code(std::array{DType::uint8, DType::uint16, DType::uint32, DType::uint64}, width);
    case kFloat:
      return dtype_from_code(std::array{DType::unknown, DType::float16, DType::float32, DType::float64}, width);
    case kBfloat: return bits == 16 ? DType::bfloat16 : DType::unknown;
    default: return DType::unknown;
  }
}

Rounding parse_round_mode(const std::string& mode) {
  if (mode == "DPU_ROUND") return Rounding::half_up;
  if (mode == "STD_ROUND") return Rounding::half_away;
  if (mode == "PY3_ROUND") return Rounding::half_even;
  fail("the rounding mode '{}' is one that npuio does not know; update npuio", mode);
}

void add_fix_point(const Op& op, const Tensor& tensor, TensorDesc& desc) {
  Attributes attributes = tensor.attributes;
  if (is_float(desc.dtype)) {
    // Before compiling, tensors are float, and a `fix` op at the edge holds the grid that they are rounded to.
    const Op& fix = op.type == "data" && op.readers.size() == 1 ? *op.readers[0] : op;
    attributes = fix.type == "fix" ? read_attributes(fix) : Attributes{};
  }
  const auto* fix_point = std::get_if<std::int64_t>(find_attribute(attributes, "fix_point"));
  if (fix_point == nullptr) return;
  const auto mode = attribute_or<std::string>(attributes, "round_mode", "DPU_ROUND");
  desc.vendor.emplace_back("fix_point", *fix_point);
  desc.vendor.emplace_back("round_mode", mode);
  const auto scale = static_cast<float>(std::exp2(-static_cast<double>(*fix_point)));
  if (is_float(desc.dtype)) {
    desc.details.simulated_scale = scale;
    return;
  }
  desc.quantization = Quantization::per_tensor(scale, 0, parse_round_mode(mode));
}

void add_placement(const Tensor& stored, TensorDesc& desc) {
  for (const std::string_view key : {"reg_id", "ddr_addr", "stride"}) {
    if (const Attribute* value = find_attribute(stored.attributes, key)) desc.vendor.emplace_back(key, *value);
  }
  const auto strides = attribute_or<Shape>(stored.attributes, "stride", {});
  if (!desc.memory || stored.shape != desc.fixed_shape() || strides.size() != stored.shape.size()) return;
  const auto matches = [](const MemoryDim& dim, std::int64_t stride, std::int64_t unit) {
    return dim.extent == 1 || dim.stride / unit == stride;
  };
  if (std::ranges::equal(desc.memory->dims, strides,
                         [&](auto& dim, auto stride) { return matches(dim, stride, size_of(desc.dtype)); })) {
    return;
  }
  // Only 8-bit samples exist, so whether wider types count strides in elements or bytes is unknown.
  desc.memory.reset();
  if (size_of(desc.dtype) != 1) return;
  desc.memory = TensorDesc::strided(stored.shape, desc.dtype, strides).layout();
  desc.memory->open_ended = false;
}

bool is_data_movement(const Op& op) {
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"upload", "download", "fix", "fix2float", "float2fix", "reshape", "reshape-fix", "flatten"});
  return std::ranges::count(kTypes, op.type) > 0;
}

/// The nearest op on one side that does more than move data.
const Op& find_computing_neighbor(const Op& start, std::vector<const Op*> Op::* side) {
  constexpr int kMaximumStepCount = 16;
  const Op* op = &start;
  for (int step = 0; step < kMaximumStepCount && is_data_movement(*op) && !(op->*side).empty(); ++step)
    op = (op->*side).front();
  return *op;
}

}  // namespace

std::string clean_name(std::string_view name) {
  std::string cleaned;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '(') ++depth;
    if (depth == 0) cleaned += letter;
    if (letter == ')' && depth > 0) --depth;
  }
  std::string_view rest = cleaned;
  for (bool changed = true; changed;) {
    const std::size_t before = rest.size();
    const std::string_view stem = rest.substr(0, rest.find_last_not_of("0123456789") + 1);
    for (const std::string_view numbered : {"_inserted_fix_", "_upload_", "_download_"}) {
      if (stem.size() < rest.size() && stem.ends_with(numbered)) rest = stem.substr(0, stem.size() - numbered.size());
    }
    for (const std::string_view suffix : {"_fix_", "_fixed_", "/aquant_", "_fix", "_fixed", "/aquant", "_reshaped"}) {
      if (rest.ends_with(suffix)) rest.remove_suffix(suffix.size());
    }
    changed = rest.size() < before;
  }
  constexpr std::string_view kPrefix = "quant_";
  return std::string(rest.starts_with(kPrefix) ? rest.substr(kPrefix.size()) : rest);
}

TensorDesc describe_tensor(const Op& op, const Op* placement) {
  const Tensor tensor = read_tensor(op);
  TensorDesc desc{.name = tensor.name,
                  .name_origin = Origin::file,
                  .dtype = stored_type(tensor),
                  .shape = to_extents(tensor.shape)};
  add_alias(desc, clean_name(tensor.name));
  set_dense_layout(desc);
  with_error_context(fmt::format("tensor '{}'", desc.name), [&] {
    add_fix_point(op, tensor, desc);
    if (placement != nullptr) add_placement(read_tensor(*placement), desc);
  });
  if (op.type == "fix2float" && op.inputs.size() == 1) {
    desc.details.layer.dequantized_tensor = read_tensor(*op.inputs[0]).name;
    desc.vendor.emplace_back("dequantizes", desc.details.layer.dequantized_tensor);
  }
  if (!op.inputs.empty()) desc.producer = find_computing_neighbor(op, &Op::inputs).type;
  // XIR's convolutions take channels last. A transpose beside the tensor shows that it is in another order.
  const bool transposed = desc.producer.starts_with("transpose") ||
                          (op.inputs.empty() && !op.readers.empty() &&
                           find_computing_neighbor(*op.readers[0], &Op::readers).type.starts_with("transpose"));
  if (tensor.shape.size() == 4 && !transposed) desc.axes = "NHWC";
  return desc;
}

}  // namespace npuio::xmodel

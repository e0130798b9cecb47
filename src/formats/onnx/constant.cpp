#include <charconv>
#include <map>

#include "formats/onnx/graph.hpp"
#include "tensor/numeric.hpp"

namespace npuio::onnx {
namespace {

/// Scales, zero points and shapes are no longer than this; anything longer is a weight.
constexpr std::uint64_t kMaximumConstantLength = 1U << 18U;
constexpr Limit kConstantValues{kMaximumConstantLength, "the length of a scale, a zero point or a shape"};

void append_raw(const Source& raw, DType dtype, std::vector<double>& values) {
  visit_dtype(dtype, [&]<class T>(T /*zero*/) {
    kConstantValues.check(values.size() + (raw.size() / sizeof(T)));
    const std::string bytes = raw.read(0, raw.size());
    if (values.empty()) values.reserve(bytes.size() / sizeof(T));
    for (std::size_t offset = 0; offset + sizeof(T) <= bytes.size(); offset += sizeof(T))
      values.push_back(numeric_cast<double>(load_unaligned<T>(as_bytes(bytes).data() + offset)));
  });
}

void read_entry(ProtoReader entry, std::map<std::string, std::string>& entries) {
  std::string key;
  while (entry.next()) {
    if (entry.tag() == make_bytes_tag(1)) key = entry.text();
    if (entry.tag() == make_bytes_tag(2) && (key == "location" || key == "offset")) entries[key] = entry.text();
  }
}

std::optional<Source> open_external(std::map<std::string, std::string> entries, std::uint64_t bytes,
                                    const ModelFiles& files) {
  const auto file = files.tree ? files.tree->resolve(get_directory(files.file), entries["location"]) : std::nullopt;
  if (!file) return std::nullopt;
  const std::string& digits = entries["offset"];
  std::uint64_t offset = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), offset);
  return with_error_context(*file, [&] { return files.tree->open(*file).slice(offset, bytes); });
}

}  // namespace

std::optional<std::vector<double>> read_constant(ProtoReader tensor, const ModelFiles& files) {
  Shape dims;
  DType dtype = DType::unknown;
  std::optional<Source> raw;
  std::map<std::string, std::string> external;
  std::vector<std::int64_t> integers;
  std::vector<double> values;
  while (tensor.next()) {
    switch (tensor.tag()) {
      case make_varint_tag(1):
      case make_bytes_tag(1): tensor.append_integers(dims, limits::kRank); break;
      case make_varint_tag(2): dtype = dtype_from_onnx(tensor.integer()); break;
      case make_fixed32_tag(4):
      case make_bytes_tag(4): append_raw(tensor.payload(), DType::float32, values); break;
      case make_varint_tag(5):
      case make_bytes_tag(5):
      case make_varint_tag(7):
      case make_bytes_tag(7): tensor.append_integers(integers, kConstantValues); break;
      case make_bytes_tag(9): raw = tensor.payload(); break;
      case make_bytes_tag(13): read_entry(tensor.message(), external); break;
      default: break;
    }
  }
  std::uint64_t count = 1;
  for (const auto extent : dims)
    count = std::min(count * std::min<std::uint64_t>(extent, kMaximumConstantLength), kMaximumConstantLength);
  if (!is_convertible(dtype) || count == kMaximumConstantLength) return std::nullopt;

  if (!external.empty()) raw = open_external(external, count * size_of(dtype), files);
  if (raw) append_raw(*raw, dtype, values);
  for (const std::int64_t integer : integers) {
    // 16-bit floats are stored as their bits in the integer field.
    const auto bits = static_cast<std::uint16_t>(integer);
    if (dtype == DType::float16 || dtype == DType::bfloat16) {
      values.push_back(dtype == DType::float16 ? to_float(Half{bits}) : to_float(BFloat{bits}));
    } else {
      values.push_back(static_cast<double>(integer));
    }
  }
  return values.size() == count ? std::optional(std::move(values)) : std::nullopt;
}

}  // namespace npuio::onnx

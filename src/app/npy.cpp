#include "app/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "formats/common/document.hpp"
#include "tensor/limits.hpp"

namespace npuio::app {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// The magic is followed by a major and a minor version byte, and then by the header's length.
constexpr std::uint64_t kLengthOffset = kMagic.size() + 2;
/// Indexed by DType, without the byte-order character.
constexpr auto kTypeCodes =
    std::to_array<std::string_view>({"b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "", "f4", "f8"});

}  // namespace

bool is_npy(const Source& file) { return file.has_at(0, kMagic); }

Value read_npy(const Source& file) {
  const bool is_version_1 = file.get<std::uint8_t>(kMagic.size()) == 1;
  const std::uint64_t length = is_version_1 ? file.get<std::uint16_t>(kLengthOffset) : file.u32(kLengthOffset);
  const std::uint64_t start = kLengthOffset + (is_version_1 ? sizeof(std::uint16_t) : sizeof(std::uint32_t));
  limits::kNameBytes.check(length);
  std::string text = file.read(start, length);
  // NumPy ends the dictionary with a comma.
  if (const auto last = text.find_last_not_of(" \n}"); last != std::string::npos && text[last] == ',') text[last] = ' ';
  const Document header = parse_python_literal(text);
  const std::string type = as_string(get_member(header, "descr"));
  const auto* code = type.size() < 2 ? kTypeCodes.end() : std::ranges::find(kTypeCodes, type.substr(1));
  if (code == kTypeCodes.end() || type[0] == '>')
    fail("its type '{}' is not a little-endian number; save it with astype(np.float32)", type);
  const auto dtype = static_cast<DType>(code - kTypeCodes.begin());

  const Shape shape = as_integers(get_member(header, "shape"));
  const TensorDesc desc = TensorDesc::dense(shape, dtype);
  const Source data = file.slice(start + length, desc.layout().bytes);
  Value value = Value::allocate(dtype, shape);
  data.read_into(0, value.bytes());
  for (std::size_t axis = 0; get_member(header, "fortran_order") == true && axis < shape.size(); ++axis) {
    value.strides.push_back(axis == 0 ? size_of(dtype) : value.strides.back() * shape[axis - 1]);
  }
  return value;
}

std::string make_npy_header(DType dtype, const Shape& shape) {
  constexpr std::size_t kAlignment = 64;
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(dtype) == 1 ? '|' : '<',
                  kTypeCodes.at(static_cast<std::size_t>(dtype)), fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.append(kAlignment - 1 - ((kLengthOffset + sizeof(std::uint16_t) + text.size()) % kAlignment), ' ') += '\n';
  return std::string(kMagic) +
         std::string{1, 0, static_cast<char>(text.size() & 0xFFU), static_cast<char>(text.size() >> 8U)} + text;
}

}  // namespace npuio::app

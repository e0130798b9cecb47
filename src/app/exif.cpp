#include "app/exif.hpp"

#include <optional>

namespace npuio::app {
namespace {

/// An unsigned integer of 2 or 4 bytes in the byte order of `tiff`, or nothing if it is out of bounds.
std::optional<std::uint32_t> read_tiff_integer(Bytes tiff, std::uint64_t offset, std::size_t byte_count) {
  if (offset + byte_count > tiff.size()) return std::nullopt;
  const bool is_big_endian = as_text(tiff).starts_with("MM");
  std::uint32_t value = 0;
  for (std::size_t index = 0; index < byte_count; ++index) {
    const std::size_t byte_index = is_big_endian ? index : byte_count - 1 - index;
    value = (value << 8) | std::to_integer<std::uint32_t>(tiff[offset + byte_index]);
  }
  return value;
}

}  // namespace

int read_exif_orientation(Bytes tiff) {
  // The header holds the byte order, the number 42, and the offset of the first directory. A directory holds a 2-byte
  // count and its entries: a 2-byte tag, a 2-byte type, a 4-byte count, and a value that is padded to 4 bytes.
  constexpr std::uint32_t kOrientationTag = 0x0112;
  constexpr std::uint64_t kEntryBytes = 12;
  constexpr std::uint64_t kValueOffset = 8;

  const bool has_byte_order = as_text(tiff).starts_with("II") || as_text(tiff).starts_with("MM");
  const std::optional<std::uint64_t> directory_offset = read_tiff_integer(tiff, 4, 4);
  if (!has_byte_order || !directory_offset) return kUprightOrientation;

  const std::uint32_t entry_count = read_tiff_integer(tiff, *directory_offset, 2).value_or(0);
  for (std::uint32_t index = 0; index < entry_count; ++index) {
    const std::uint64_t entry_offset = *directory_offset + 2 + (index * kEntryBytes);
    if (read_tiff_integer(tiff, entry_offset, 2) == kOrientationTag)
      return static_cast<int>(read_tiff_integer(tiff, entry_offset + kValueOffset, 2).value_or(kUprightOrientation));
  }
  return kUprightOrientation;
}

}  // namespace npuio::app

// Giving a defined value to every byte of a buffer that is not an element.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio::convert {

class Padding {
 public:
  Padding() = default;
  /// With `blocks_are_padded`, the remainder of each partial innermost block is not filled.
  explicit Padding(TensorDesc desc, bool blocks_are_padded = false);

  [[nodiscard]] bool empty() const { return gaps_.empty(); }

  /// Call it before writing the elements: where gaps are small and many, it fills the elements' bytes too.
  void fill(std::span<std::byte> buffer) const;

 private:
  struct Gap {
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
    std::vector<MemoryDim> repeats;  ///< outermost first
  };
  void fill(std::span<std::byte> buffer, std::int64_t offset, std::int64_t bytes,
            std::span<const MemoryDim> repeats) const;

  std::vector<Gap> gaps_;
  std::array<std::byte, 8> element_{};
  std::int64_t period_ = 1;  ///< 1 if all of the element's bytes are the same
};

/// The size of the innermost dimension, if the whole layout is made of such blocks, each with some elements of one axis
/// and then padding. Otherwise 0.
std::int64_t get_innermost_block_bytes(const TensorDesc& desc);

/// Eight bytes of padding elements.
std::uint64_t make_padding_word(const TensorDesc& desc);

/// Throws if two elements of `desc` could share bytes, as a destination's must not.
void check_writable(const TensorDesc& desc);

}  // namespace npuio::convert

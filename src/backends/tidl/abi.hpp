// The parts of TIDLRT's C API that npuio calls. TI's boards are all 64-bit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace npuio::backends::tidlrt {

/// Only these members have kept their places through the releases. The library fills in the rest.
struct Parameters {
  const void* network;
  const void* descriptor;
  std::int32_t network_bytes;
  std::int32_t descriptor_bytes;
  std::array<std::byte, 8192> rest;
};

/// With 4 dimensions up to SDK 9.0, and 6 from 9.2.
template <std::size_t kRank>
struct Tensor {
  std::array<char, 512> name;
  std::int32_t element_type;
  std::int32_t rank;
  std::array<std::int32_t, kRank> extents;
  std::array<std::int32_t, kRank - 1> pitches;  ///< in elements, outermost first
  std::array<std::int32_t, 4> pads;             ///< left, right, top, bottom
  void* data;
  std::int32_t data_offset;
  std::int32_t layout;
  std::int32_t zero_point;
  float scale;
  std::int32_t is_shared;
  std::int32_t buffer_elements;  ///< padding before SDK 11
};

constexpr bool kIs64Bit = sizeof(void*) == 8;
static_assert(!kIs64Bit || (offsetof(Parameters, descriptor_bytes) == 20 && sizeof(Tensor<4>) == 600 &&
                            offsetof(Tensor<4>, data) == 568 && sizeof(Tensor<6>) == 616 &&
                            offsetof(Tensor<6>, pads) == 564 && offsetof(Tensor<6>, is_shared) == 608));

/// Each returns 0 on success.
struct Api {
  std::int32_t (*set_parameter_defaults)(Parameters*);
  std::int32_t (*set_tensor_defaults)(void*);
  std::int32_t (*create)(Parameters*, void** handle);
  std::int32_t (*invoke)(void* handle, void** inputs, void** outputs);
  std::int32_t (*deactivate)(void* handle);
  std::int32_t (*destroy)(void* handle);
  void* (*allocate_shared)(std::int32_t alignment, std::int32_t bytes);
  void (*free_shared)(void*);
};

}  // namespace npuio::backends::tidlrt

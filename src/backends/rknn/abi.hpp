// The parts of Rockchip's C API that npuio calls, for toolkit 1's runtime and toolkit2's two.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace npuio::backends::rknn {

constexpr bool kIs64Bit = sizeof(void*) == 8;
using Context = std::conditional_t<kIs64Bit, std::uint64_t, std::uint32_t>;

enum Query : std::int32_t {
  kCounts = 0,
  kInputAttr = 1,
  kOutputAttr = 2,
  kSdkVersion = 5,
  kNativeInputAttr = 8,
  kNativeOutputAttr = 9,
  kCurrentInputAttr = 14,
  kCurrentOutputAttr = 15,
  kCurrentNativeInputAttr = 16,
  kCurrentNativeOutputAttr = 17,
};
enum Format : std::int32_t { kNchw, kNhwc, kNc1hwc2, kUndefined };
enum Status : std::int32_t { kTimedOut = -2, kInvalidParameter = -5, kInvalidModel = -6, kWrongChip = -13 };
constexpr std::uint32_t kShareWeights = 0x20;
constexpr std::uint32_t kKeepProcessPriority = 0x2000;
constexpr std::uint32_t kAllCores = 0xFFFF;
constexpr std::int32_t kAffine = 2;

struct TensorAttr {
  std::uint32_t index, n_dims;
  std::array<std::uint32_t, 16> dims;
  std::array<char, 256> name;
  std::uint32_t n_elems, size;
  std::int32_t fmt, type, qnt_type;
  std::int8_t fl;
  std::int32_t zp;
  float scale;
  // Toolkit 1's ends here.
  std::uint32_t w_stride, size_with_stride;
  std::uint8_t pass_through;
  std::uint32_t h_stride;
};
constexpr std::uint32_t kToolkit1AttrBytes = 360;
static_assert(offsetof(TensorAttr, n_elems) == 328 && offsetof(TensorAttr, zp) == 352 &&
              offsetof(TensorAttr, w_stride) == kToolkit1AttrBytes && offsetof(TensorAttr, pass_through) == 368 &&
              sizeof(TensorAttr) == 376);

struct Input {
  std::uint32_t index;
  void* buf;
  std::uint32_t size;
  std::uint8_t pass_through;
  std::int32_t type, fmt;
};
static_assert(sizeof(Input) == (kIs64Bit ? 32 : 24) && offsetof(Input, pass_through) == (kIs64Bit ? 20 : 12));

struct Output {
  std::uint8_t want_float, is_prealloc;
  std::uint32_t index;
  void* buf;
  std::uint32_t size;
};
static_assert(sizeof(Output) == (kIs64Bit ? 24 : 16) && offsetof(Output, buf) == 8);

/// The runtime allocates these. Only the first member, which both toolkits share, is read.
struct TensorMemory {
  void* address;
};

/// The members after the context are zero, and have changed between releases.
struct InitExtension {
  Context shared;
  std::array<std::uint8_t, 128> rest;
};

struct SdkVersion {
  std::array<char, 256> api, driver;
};

/// These two exist only in the RK3399Pro's runtime.
struct DeviceList {
  std::uint32_t count;
  std::array<std::array<char, 64>, 256> types, ids;
};
static_assert(sizeof(DeviceList) == 32772);
struct DeviceSelection {
  char* id;
};

/// npuio only copies these from their libraries into one array.
struct CustomOperator {
  std::uint32_t version;
  std::int32_t target;
  std::array<char, 256> type, kernel_name;
  char* kernel_source;
  std::uint64_t kernel_source_bytes;
  std::array<char, 256> build_options;
  std::array<void (*)(), 5> callbacks;
};
static_assert(sizeof(CustomOperator) == (kIs64Bit ? 832 : 816));

struct Api {
  int (*init)(Context*, const void* model, std::uint32_t bytes, std::uint32_t flags, InitExtension*);
  int (*toolkit1_init)(Context*, const void* model, std::uint32_t bytes, std::uint32_t flags);
  int (*toolkit1_init_on_device)(Context*, const void* model, std::uint32_t bytes, std::uint32_t flags,
                                 DeviceSelection*);
  int (*find_devices)(DeviceList*);
  int (*destroy)(Context);
  int (*query)(Context, Query, void*, std::uint32_t bytes);
  int (*run)(Context, void*);
  int (*inputs_set)(Context, std::uint32_t, Input*);
  int (*outputs_get)(Context, std::uint32_t, Output*, void*);
  int (*outputs_release)(Context, std::uint32_t, Output*);
  TensorMemory* (*create_mem)(Context, std::uint32_t bytes);
  TensorMemory* (*toolkit1_create_mem)(Context, std::uint64_t bytes);
  TensorMemory* (*create_mem_from_fd)(Context, std::int32_t fd, void* address, std::uint32_t bytes,
                                      std::int32_t offset);
  int (*destroy_mem)(Context, TensorMemory*);
  int (*set_io_mem)(Context, TensorMemory*, TensorAttr*);
  int (*dup_context)(Context* from, Context* to);
  int (*set_core_mask)(Context, std::uint32_t);
  int (*set_batch_core_num)(Context, int);
  int (*set_input_shapes)(Context, std::uint32_t, TensorAttr*);
  int (*register_custom_ops)(Context, CustomOperator* operators, std::uint32_t count);
};

}  // namespace npuio::backends::rknn

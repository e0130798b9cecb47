// The parts of LiteRT's compiled-model C API that npuio calls. They are the same from 2.1.6 to 2.5.1.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "backends/library.hpp"

namespace npuio::backends::litert {

using Handle = void*;
using Owned = std::unique_ptr<void, void (*)(Handle)>;
constexpr std::size_t kMaximumRank = 8;

struct Layout {
  std::uint32_t rank : 7;
  std::uint32_t has_strides : 1;
  std::array<std::int32_t, kMaximumRank> dimensions;
  std::array<std::uint32_t, kMaximumRank> strides;
};
struct TensorType {
  std::int32_t element_type;
  Layout layout;
};
struct EnvironmentOption {
  std::int32_t tag;
  struct {
    std::int32_t type;
    std::int64_t integer;
  } value;
};
static_assert(sizeof(Layout) == 68 && sizeof(TensorType) == 72 && sizeof(EnvironmentOption) == 24);

constexpr int kCpu = 1;
constexpr std::int32_t kIntegerValue = 2;
constexpr std::int32_t kAutoRegisterAccelerators = 24;
constexpr std::int32_t kMinimumLogSeverity = 25;
constexpr std::int64_t kLogErrors = 3;

/// Each call returns 0 on success.
struct Api {
  explicit Api(const Library& library) {
    library.require("LiteRtCreateEnvironment", create_environment);
    library.require("LiteRtDestroyEnvironment", destroy_environment);
    library.require("LiteRtCreateModelFromBuffer", create_model);
    library.require("LiteRtDestroyModel", destroy_model);
    library.require("LiteRtCreateOptions", create_options);
    library.require("LiteRtDestroyOptions", destroy_options);
    library.require("LiteRtSetOptionsHardwareAccelerators", set_accelerators);
    library.require("LiteRtCreateOpaqueOptions", create_opaque_options);
    library.require("LiteRtAddOpaqueOptions", add_opaque_options);
    library.require("LiteRtCreateCompiledModel", compile);
    library.require("LiteRtDestroyCompiledModel", destroy_compiled);
    library.require("LiteRtGetModelSignature", get_signature);
    library.require("LiteRtGetNumSignatureInputs", get_count[0]);
    library.require("LiteRtGetNumSignatureOutputs", get_count[1]);
    library.require("LiteRtGetSignatureInputName", get_name[0]);
    library.require("LiteRtGetSignatureOutputName", get_name[1]);
    library.require("LiteRtCompiledModelResizeInputTensor", resize);
    library.require("LiteRtGetCompiledModelOutputTensorLayouts", get_output_layouts);
    library.require("LiteRtCreateTensorBufferFromHostMemory", create_buffer);
    library.require("LiteRtDestroyTensorBuffer", destroy_buffer);
    library.require("LiteRtRunCompiledModel", run);
  }

  int (*create_environment)(int, const EnvironmentOption*, Handle*){};
  int (*create_model)(Handle, const void*, std::size_t, Handle*){};
  int (*create_options)(Handle*){};
  int (*set_accelerators)(Handle, int){};
  int (*create_opaque_options)(const char* identifier, void* payload, void (*destroy)(void*), Handle*){};
  int (*add_opaque_options)(Handle options, Handle opaque){};  ///< takes ownership of `opaque`
  int (*compile)(Handle, Handle, Handle, Handle*){};
  int (*get_signature)(Handle, std::size_t, Handle*){};
  std::array<int (*)(Handle, std::size_t*), 2> get_count{};              ///< inputs, outputs
  std::array<int (*)(Handle, std::size_t, const char**), 2> get_name{};  ///< likewise
  int (*resize)(Handle, std::size_t, std::size_t, const int*, std::size_t){};
  int (*get_output_layouts)(Handle, std::size_t, std::size_t, Layout*, bool allocates_tensors){};
  int (*create_buffer)(const TensorType*, void*, std::size_t, void (*)(void*), Handle*){};
  int (*run)(Handle, std::size_t, std::size_t, Handle*, std::size_t, Handle*){};
  Owned::deleter_type destroy_environment{}, destroy_model{}, destroy_options{}, destroy_compiled{}, destroy_buffer{};
};

}  // namespace npuio::backends::litert

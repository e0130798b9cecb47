// Each backend's library, and the function that opens it.
#pragma once

#include "backends/backend.hpp"
#include "backends/library.hpp"

namespace npuio::backends {

inline constexpr LibrarySpec kOnnxRuntime{.file = "libonnxruntime.so",
                                          .variable = "NPUIO_ONNXRUNTIME_LIBRARY",
                                          .symbol = "OrtGetApiBase",
                                          .remedy = "install it with `pip install 'onnxruntime>=1.19'`",
                                          .package = "onnxruntime/capi",
                                          .soname_version = ".1",
                                          .has_twin = false};
// From 2.1.6 on, models are created with an environment. Nothing else marks that change, but this call is as old.
inline constexpr LibrarySpec kLiteRt{.file = "libLiteRt.so",
                                     .variable = "NPUIO_LITERT_LIBRARY",
                                     .symbol = "LiteRtCreateModelFromFd",
                                     .remedy = "install it with `pip install 'npuio[tflite]'`",
                                     .package = "ai_edge_litert",
                                     .has_twin = false,
                                     .needs_deep_binding = true};
inline constexpr LibrarySpec kRknnRuntime{.file = "librknnrt.so",
                                          .variable = "NPUIO_RKNN_LIBRARY",
                                          .symbol = "rknn_set_io_mem",
                                          .remedy = "copy it from Rockchip's rknn-toolkit2 (rknpu2/runtime)"};
inline constexpr LibrarySpec kRknnMiniRuntime{.file = "librknnmrt.so",
                                              .variable = "NPUIO_RKNN_LIBRARY",
                                              .symbol = "rknn_set_io_mem",
                                              .remedy = "copy it from Rockchip's rknn-toolkit2 (rknpu2/runtime)"};
// Older SDKs for toolkit2 ship a link of this name too.
inline constexpr LibrarySpec kRknnApi{.file = "librknn_api.so",
                                      .variable = "NPUIO_RKNN_LIBRARY",
                                      .symbol = "rknn_inputs_set",
                                      .remedy = "copy it from Rockchip's rknpu",
                                      .foreign_symbol = "rknn_dup_context"};
inline constexpr LibrarySpec kVartPlugin{.file = "libnpuio_vart.so",
                                         .variable = "NPUIO_VART_LIBRARY",
                                         .symbol = "npuio_vart_plugin_2",
                                         .remedy = "build npuio on a machine that has VART's libraries and headers",
                                         .is_plugin = true};
inline constexpr LibrarySpec kTidlRuntime{.file = "libvx_tidl_rt.so",
                                          .variable = "NPUIO_TIDL_LIBRARY",
                                          .symbol = "TIDLRT_invoke",
                                          .remedy = "use TI's Processor SDK image, which has it"};
inline constexpr LibrarySpec kTidlOnnxRuntime{.file = "libonnxruntime.so",
                                              .variable = "NPUIO_ONNXRUNTIME_LIBRARY",
                                              .symbol = "OrtSessionOptionsAppendExecutionProvider_Tidl",
                                              .remedy = "use TI's build of ONNX Runtime, from its Processor SDK",
                                              .package = "onnxruntime/capi",
                                              .soname_version = ".1"};
// OpenVINO's library of the same name has other arguments, and no ncDeviceCreate.
inline constexpr LibrarySpec kNcapi{.file = "libmvnc.so",
                                    .variable = "NPUIO_NCAPI_LIBRARY",
                                    .symbol = "ncDeviceCreate",
                                    .remedy = "install Intel's NCSDK 2",
                                    .soname_version = ".0"};

/// ONNX Runtime's ORT_ENABLE_ALL, which its SessionOptions hold unless the caller chose another level.
constexpr int kDefaultOptimizationLevel = 99;

std::shared_ptr<Backend> open_onnxruntime(const OpenArguments& arguments, const LibrarySpec& library);
std::shared_ptr<Backend> open_tidl_provider(const OpenArguments& arguments, const LibrarySpec& library_spec);
std::shared_ptr<Backend> open_litert(const OpenArguments& arguments, const LibrarySpec& library);
std::shared_ptr<Backend> open_rknn(const OpenArguments& arguments, const LibrarySpec& library);
std::shared_ptr<Backend> open_vart(const OpenArguments& arguments, const LibrarySpec& library);
std::shared_ptr<Backend> open_tidlrt(const OpenArguments& arguments, const LibrarySpec& library);
std::shared_ptr<Backend> open_ncapi(const OpenArguments& arguments, const LibrarySpec& library);

}  // namespace npuio::backends

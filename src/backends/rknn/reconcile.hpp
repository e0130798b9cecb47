// From the runtime's tensor attributes to descriptors.
#pragma once

#include <optional>
#include <string>

#include "backends/rknn/api.hpp"
#include "npuio/tensor.hpp"

namespace npuio::backends::rknn {

/// The runtime's two answers about one tensor. Toolkit 1 has only one, which is in both members.
struct TensorAttrs {
  TensorAttr ordinary{};
  std::optional<TensorAttr> native;  ///< nothing if the runtime has no native query
};

DType get_dtype(const TensorAttr& attr);
std::int32_t get_type_code(DType dtype);
std::string get_name(const TensorAttr& attr);

/// The file's descriptor with what the ordinary query adds: the runtime's name, and whether the tensor is boolean.
TensorDesc apply_ordinary_attr(TensorDesc desc, const TensorAttr& ordinary);

/// The descriptor with the runtime's type, scale and strides; nothing if the native layout is not a known one.
/// Names, toolkit 1's `fmt` and quantization fields that do not apply stay the file's.
/// `batch_factor` is the compiler's rknn_batch_size.
std::optional<TensorDesc> apply_native_attr(TensorDesc desc, const TensorAttr& native, RuntimeKind kind,
                                            std::int64_t batch_factor);

/// Whether both descriptors give every element the same address and the same real value.
bool have_same_storage(const TensorDesc& first, const TensorDesc& second);

/// Whether binding this input with pass-through kills the 32-bit build of the full runtime, as seen in 1.6.0.
bool crashes_32_bit_runtime(const TensorAttr& native, std::int64_t batch_factor);

}  // namespace npuio::backends::rknn

// The fields of rknn_tensor_attr, under the names and spellings of Rockchip's API.
#pragma once

#include "npuio/tensor.hpp"

namespace npuio::rknn {

struct TensorAttr {
  std::int64_t index = 0;
  Shape dims;
  std::string name;
  std::string_view fmt;       ///< "NCHW", "NHWC", "NC1HWC2" or "UNDEFINED"
  std::string_view qnt_type;  ///< "NONE", "DFP" or "AFFINE_ASYMMETRIC"
  std::int64_t fl = 0;
  std::int64_t zp = 0;
  double scale = 1;
};

/// The fields that both toolkits have.
Attributes to_attributes(const TensorAttr& attr, DType dtype);

}  // namespace npuio::rknn

#include "formats/rknn/tensor_attr.hpp"

#include <algorithm>
#include <cctype>

#include "tensor/checked.hpp"

namespace npuio::rknn {

Attributes to_attributes(const TensorAttr& attr, DType dtype) {
  std::string type(to_string(dtype));
  std::ranges::transform(type, type.begin(), [](unsigned char letter) { return std::toupper(letter); });
  const std::int64_t elements = checked_product(attr.dims);
  return {{"index", attr.index},
          {"n_dims", std::int64_t{std::ssize(attr.dims)}},
          {"dims", attr.dims},
          {"name", attr.name},
          {"n_elems", elements},
          {"size", checked_mul(elements, size_of(dtype))},
          {"fmt", "RKNN_TENSOR_" + std::string(attr.fmt)},
          {"type", "RKNN_TENSOR_" + type},
          {"qnt_type", "RKNN_TENSOR_QNT_" + std::string(attr.qnt_type)},
          {"fl", attr.fl},
          {"zp", attr.zp},
          {"scale", attr.scale}};
}

}  // namespace npuio::rknn

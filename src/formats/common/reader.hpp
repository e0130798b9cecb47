// What every format's reader takes, and the helpers that they share.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "formats/common/file_tree.hpp"
#include "formats/common/source.hpp"
#include "npuio/model.hpp"

namespace npuio {

/// Where a model was read from. A runtime is given `bytes`; sidecar files are searched for in `tree`.
struct ModelFiles {
  Source bytes;                    ///< the model proper; empty for a TIDL directory
  std::shared_ptr<FileTree> tree;  ///< null for a lone model in memory
  std::string file;                ///< the path of `bytes` inside `tree`
};

/// Gives a tensor the C-ordered layout, if its shape is fixed and its elements are whole bytes.
void set_dense_layout(TensorDesc& desc);

/// The entry of `types` that a file's type code selects.
inline DType dtype_from_code(std::span<const DType> types, std::int64_t code) {
  return code >= 0 && code < std::ssize(types) ? types[code] : DType::unknown;
}

/// ONNX's TensorProto.DataType, which RKNN files and ONNX Runtime use too.
DType dtype_from_onnx(std::int64_t code);
std::int64_t onnx_code(DType dtype);
/// "float" for float32, as in "tensor(float)".
std::string_view onnx_type_name(DType dtype);

void add_alias(TensorDesc& desc, std::string alias);
/// Makes `name` the tensor's name, and keeps the old one as an alias.
void rename(TensorDesc& desc, std::string name, Origin origin);

/// Makes names valid, unique and non-empty, and checks every descriptor.
void finish(Model& model);

/// Metadata that cannot be used does not stop a model from being described: it is left out, with a warning.
void import_or_warn(Model& model, const std::function<void()>& import);

/// Marks an input as an image, and returns what is known of it. Null if its shape is not an image's.
ImageMeaning* as_image(TensorDesc& input);

/// Sets the normalization that a model's author declares for callers, unless the model has one built in.
void declare_normalization(TensorDesc& input, std::vector<float> mean, std::vector<float> deviation, Origin origin);
std::vector<float> reciprocals(std::vector<float> factors);

/// A file beside the model, if it is there.
std::optional<std::string> read_sidecar_file(const ModelFiles& files, std::string_view name);

}  // namespace npuio

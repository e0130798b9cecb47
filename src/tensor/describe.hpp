#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio {

/// For messages: "tensor 'images' (int8 [1, 3, 24, 94])".
std::string describe(const TensorDesc& desc);

/// The real value of a stored q, such as "(q + 128) * 0.00392157".
std::string format_formula(const TensorDesc& desc);
/// Such as "(pixel - 127.5) / 128".
std::string format_formula(const Normalization& normalization);
/// The type of a value that is no plain tensor, such as "seq(tensor(float))".
std::string get_type_name(const TensorDesc& desc);
/// The name of the NPU's tensor that a model's output is dequantized from; otherwise the output's own.
const std::string& get_device_tensor_name(const TensorDesc& output);

std::vector<std::string> get_names(std::span<const TensorDesc> tensors);

/// The position of the tensor that answers to `name`. `side` is "input" or "output", for the message.
std::size_t find_tensor_index(std::span<const TensorDesc> tensors, std::string_view name, std::string_view side);

/// Negative numbers become unknown extents.
std::vector<Extent> to_extents(std::span<const std::int64_t> shape);

/// The first of several forms of one tensor, with a list of choices for each extent in which they differ.
TensorDesc merge_shapes(std::span<const TensorDesc> forms);

/// Whether `shape` is one that `desc` allows.
bool allows_shape(const TensorDesc& desc, const Shape& shape);

/// Axis letters for a tensor that can only be read as an image in one way; else empty.
std::string infer_image_axes(const TensorDesc& desc);

/// Whether the axes are an image's, with 1, 3 or 4 channels.
bool is_image_shaped(const TensorDesc& desc);

/// The height and width of an image input; nothing where they are dynamic and none is suggested.
std::optional<Size> image_size(const TensorDesc& input);
/// That of the first image input.
std::optional<Size> image_size(std::span<const TensorDesc> inputs);

/// The real values that a tensor can hold, if it is quantized; over all channels if per axis.
struct RealRange {
  double lowest = 0;
  double highest = 0;
};
std::optional<RealRange> real_range(const TensorDesc& desc);
/// Whether a quantized range is wide enough for pixels that are not normalized.
bool covers_pixel_range(const TensorDesc& desc);

const Attribute* find_attribute(const Attributes& attributes, std::string_view key);

/// The attribute's value if it is there and is a `T`, else `fallback`.
template <class T>
T attribute_or(const Attributes& attributes, std::string_view key, const T& fallback) {
  const T* value = std::get_if<T>(find_attribute(attributes, key));
  return value == nullptr ? fallback : *value;
}

}  // namespace npuio

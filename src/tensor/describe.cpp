#include "tensor/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "npuio/model.hpp"
#include "tensor/fail.hpp"
#include "tensor/numeric.hpp"
#include "tensor/text.hpp"

namespace npuio {

std::string to_string(const Shape& shape) { return fmt::format("{}", shape); }

std::string to_string(const std::optional<std::vector<Extent>>& shape) {
  if (!shape) return "unknown rank";
  std::vector<std::string> parts;
  for (const Extent& extent : *shape) {
    if (extent.is_fixed()) {
      parts.push_back(std::to_string(extent.value));
    } else if (!extent.choices.empty()) {
      parts.push_back(fmt::format("{}", fmt::join(extent.choices, "|")));
    } else {
      parts.push_back(extent.symbol.empty() ? "?" : extent.symbol);
    }
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

std::string describe(const TensorDesc& desc) {
  return fmt::format("{} ({} {})", desc.name.empty() ? "the tensor" : fmt::format("tensor '{}'", desc.name),
                     to_string(desc.dtype), to_string(desc.shape));
}

std::string format_formula(const TensorDesc& desc) {
  if (!desc.quantization) return "q";
  if (desc.quantization->axis) return fmt::format("(q - zero_point) * scale, by axis {}", *desc.quantization->axis);
  const std::int64_t zero_point = desc.quantization->zero_point[0];
  const std::string shifted =
      zero_point == 0 ? "q" : fmt::format("(q {} {})", zero_point < 0 ? '+' : '-', std::abs(zero_point));
  return fmt::format("{} * {:.6g}", shifted, desc.quantization->scale[0]);
}

std::string format_formula(const Normalization& normalization) {
  const auto shown = [](const std::vector<float>& values) {
    const bool is_uniform = std::ranges::count(values, values[0]) == std::ssize(values);
    return is_uniform ? fmt::format("{:.6g}", values[0]) : fmt::format("[{:.6g}]", fmt::join(values, ", "));
  };
  const std::string mean = shown(normalization.mean);
  const std::string deviation = shown(normalization.std);
  const std::string centred = mean.starts_with('-') ? "pixel + " + mean.substr(1) : "pixel - " + mean;
  if (deviation == "1") return mean == "0" ? "pixel" : centred;
  return fmt::format("{} / {}", mean == "0" ? "pixel" : "(" + centred + ")", deviation);
}

bool covers_pixel_range(const TensorDesc& desc) {
  constexpr double kSmallestPixelRange = 100;
  return real_range(desc).value_or(RealRange{}).highest > kSmallestPixelRange;
}

std::string get_type_name(const TensorDesc& desc) {
  return desc.details.type_name.empty() ? "unknown" : desc.details.type_name;
}

const std::string& get_device_tensor_name(const TensorDesc& output) {
  const std::string& dequantized = output.details.layer.dequantized_tensor;
  return dequantized.empty() ? output.name : dequantized;
}

std::vector<std::string> get_names(std::span<const TensorDesc> tensors) {
  std::vector<std::string> names;
  for (const auto& tensor : tensors) names.push_back(tensor.name);
  return names;
}

std::size_t find_tensor_index(std::span<const TensorDesc> tensors, std::string_view name, std::string_view side) {
  auto found = std::ranges::find(tensors, name, &TensorDesc::name);
  if (found == tensors.end()) {
    const auto answers = [&](const TensorDesc& tensor) { return tensor.answers_to(name); };
    if (std::ranges::count_if(tensors, answers) > 1) {
      fail("several {}s have the alias '{}'; use one of the names {}", side, name,
           format_quoted_list(get_names(tensors)));
    }
    found = std::ranges::find_if(tensors, answers);
  }
  if (found == tensors.end())
    fail("no {0} is named '{1}'; the {0}s are {2}", side, name, format_quoted_list(get_names(tensors)));
  return static_cast<std::size_t>(found - tensors.begin());
}

const TensorDesc& Interface::input(std::string_view name) const {
  return inputs[find_tensor_index(inputs, name, "input")];
}
const TensorDesc& Interface::output(std::string_view name) const {
  return outputs[find_tensor_index(outputs, name, "output")];
}

std::vector<Extent> to_extents(std::span<const std::int64_t> shape) {
  std::vector<Extent> extents;
  for (const auto value : shape) extents.push_back({.value = std::max<std::int64_t>(value, -1)});
  return extents;
}

TensorDesc merge_shapes(std::span<const TensorDesc> forms) {
  TensorDesc desc = forms.front();
  if (forms.size() == 1) return desc;
  std::vector<Extent> extents = to_extents(desc.fixed_shape());
  std::vector<std::set<std::int64_t>> choices(extents.size());
  for (const auto& form : forms) {
    const Shape shape = form.fixed_shape();
    if (shape.size() != extents.size()) fail("{} has another rank in one of its shape sets", describe(desc));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) choices[axis].insert(shape[axis]);
  }
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (choices[axis].size() > 1) extents[axis] = {.choices = {choices[axis].begin(), choices[axis].end()}};
  }
  desc.shape = std::move(extents);
  if (!desc.has_fixed_shape()) desc.memory.reset();
  return desc;
}

bool allows_shape(const TensorDesc& desc, const Shape& shape) {
  return !desc.shape || std::ranges::equal(*desc.shape, shape, [](const Extent& extent, std::int64_t value) {
    if (extent.is_fixed()) return extent.value == value;
    return extent.choices.empty() || std::ranges::count(extent.choices, value) > 0;
  });
}

std::string infer_image_axes(const TensorDesc& desc) {
  if (!desc.shape || desc.shape->size() < 3 || desc.shape->size() > 4) return "";
  const auto extents = std::span(*desc.shape).last(3);
  const auto is_channels = [](const Extent& extent) {
    return extent.value == 1 || extent.value == 3 || extent.value == 4;
  };
  const auto is_side = [](const Extent& extent) { return !extent.is_fixed() || extent.value > 4; };
  const std::string batch = desc.shape->size() == 4 ? "N" : "";
  if (is_channels(extents[0]) && is_side(extents[1]) && is_side(extents[2])) return batch + "CHW";
  if (is_side(extents[0]) && is_side(extents[1]) && is_channels(extents[2])) return batch + "HWC";
  return "";
}

bool is_image_shaped(const TensorDesc& desc) {
  const auto channels = desc.find_axis('C');
  if (!desc.shape || !desc.find_axis('H') || !desc.find_axis('W') ||
      desc.axes.find_first_not_of("NCHW") != std::string::npos)
    return false;
  const std::int64_t count = channels ? (*desc.shape)[*channels].value : 1;
  return is_convertible(desc.dtype) && (count == 1 || count == 3 || count == 4);
}

std::optional<Size> image_size(const TensorDesc& input) {
  const auto height = input.find_axis('H');
  const auto width = input.find_axis('W');
  if (!input.image || !input.shape || !height || !width) return std::nullopt;
  const Size size{numeric_cast<int>((*input.shape)[*height].value), numeric_cast<int>((*input.shape)[*width].value)};
  if (size.height > 0 && size.width > 0) return size;
  return input.image->size ? std::optional(input.image->size->value) : std::nullopt;
}

std::optional<Size> image_size(std::span<const TensorDesc> inputs) {
  const auto first = std::ranges::find_if(inputs, [](const TensorDesc& input) { return input.image.has_value(); });
  return first == inputs.end() ? std::nullopt : image_size(*first);
}

std::optional<RealRange> real_range(const TensorDesc& desc) {
  if (!desc.quantization || !is_integer(desc.dtype)) return std::nullopt;
  const IntegerRange stored = get_integer_range(desc.dtype);
  RealRange range;
  for (std::size_t index = 0; index < desc.quantization->scale.size(); ++index) {
    const auto real = [&](std::int64_t value) {
      return double{dequantize(value, desc.quantization->scale[index], desc.quantization->zero_point[index])};
    };
    range = {std::min(range.lowest, real(stored.lowest)), std::max(range.highest, real(stored.highest))};
  }
  return range;
}

const Attribute* find_attribute(const Attributes& attributes, std::string_view key) {
  const auto found = std::ranges::find(attributes, key, &Attributes::value_type::first);
  return found == attributes.end() ? nullptr : &found->second;
}

}  // namespace npuio

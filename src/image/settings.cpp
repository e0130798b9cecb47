#include "image/settings.hpp"

#include <algorithm>

#include "convert/padding.hpp"
#include "image/frame.hpp"
#include "tensor/describe.hpp"
#include "tensor/input_conversion.hpp"
#include "tensor/layout.hpp"
#include "tensor/numeric.hpp"

namespace npuio::image {
namespace {

constexpr int kDefaultPad = 114;

TensorDesc bind_image_shape(TensorDesc desc, const std::optional<Size>& requested) {
  if (desc.axes.empty()) desc.axes = infer_image_axes(desc);
  const bool has_other_axes = desc.axes.find_first_not_of("NCHW") != std::string::npos;
  if (!desc.shape || !desc.find_axis('H') || !desc.find_axis('W') || has_other_axes) {
    fail("{} is not known to be an image; give its axes, such as 'NCHW' or 'NHWC'", describe(desc));
  }
  const auto size = requested || !desc.image || !desc.image->size ? requested : desc.image->size->value;
  Shape shape;
  for (const Extent& extent : *desc.shape) {
    const char letter = desc.axes[shape.size()];
    const bool is_side = letter == 'H' || letter == 'W';
    if (is_side && size && (requested || !extent.is_fixed())) {
      shape.push_back(letter == 'H' ? size->height : size->width);
    } else if (extent.is_fixed() || letter == 'N') {
      shape.push_back(extent.is_fixed() ? extent.value : 1);
    } else {
      fail("{} has a dynamic size; give the height and width to use (size, or --size)", describe(desc));
    }
  }
  return desc.bound_to(shape);
}

}  // namespace

Settings::Settings(const TensorDesc& input, PreprocessOptions given) : options(std::move(given)) {
  input.validate();
  desc = bind_image_shape(input, options.size);
  // A model's input that is given frames is an image, even if its shape does not show that: it needs a normalization.
  const bool is_from_model = desc.name_origin != Origin::user || !desc.aliases.empty();
  if (is_from_model && !desc.image) desc.image.emplace();
  desc.normalization = resolve_input_conversion(desc, InputValues::pixels, {options.mean, options.std}).normalization;
  options.mean = desc.normalization->mean;
  options.std = desc.normalization->std;
  desc.validate();
  convert::check_writable(desc);

  const Shape shape = desc.fixed_shape();
  const auto extent = [&](char letter) { return desc.find_axis(letter) ? shape[desc.axes.find(letter)] : 1; };
  const auto stride = [&](char letter) {
    const AxisAddress address = get_axis_address(desc.layout(), desc.find_axis(letter).value_or(-1));
    const bool varies =
        desc.quantization && desc.quantization->axis && desc.quantization->axis == desc.find_axis(letter);
    if (address.block != 0 || varies)
      fail("{} is blocked or quantized along axis {}; only channels can be", describe(desc), letter);
    return address.stride;
  };
  size = {numeric_cast<int>(extent('H')), numeric_cast<int>(extent('W'))};
  check_size(size, describe(desc));
  channels = numeric_cast<int>(extent('C'));
  if (channels != 1 && channels != 3 && channels != 4)
    fail("{} has {} channels; an image has 1, 3 or 4", describe(desc), channels);
  batch = extent('N');
  batch_stride = stride('N');
  row_stride = stride('H');

  const ImageMeaning meaning = desc.image.value_or(ImageMeaning{});
  options.size = size;
  options.channels = order = options.channels.value_or(stated_or(meaning.channels, ChannelOrder::rgb));
  options.fit = fit = options.fit.value_or(stated_or(meaning.fit, Fit::stretch));
  options.crop_fraction = crop_fraction = options.crop_fraction.value_or(stated_or(meaning.crop_fraction, 1));
  if (!(crop_fraction > 0 && crop_fraction <= 1))
    fail("crop_fraction is {}; it must be above 0 and at most 1", crop_fraction);
  if (options.pad.empty()) options.pad = stated_or(meaning.pad, {kDefaultPad});
  if (options.pad.size() == 1) options.pad.resize(channels, int{options.pad[0]});
  if (std::ssize(options.pad) != channels || std::ranges::min(options.pad) < 0 || std::ranges::max(options.pad) > 255) {
    fail("pad must be one pixel value from 0 to 255, or one for each of the {} channels", channels);
  }
}

TensorDesc Settings::rows_of_tensor(std::int64_t rows) const {
  TensorDesc part = desc;
  part.axes = "HWC";
  part.shape = to_extents(Shape{rows, size.width, channels});
  const auto to_row_axis = [&](int axis) { return static_cast<int>(part.axes.find(desc.axes[axis])); };
  MemoryLayout layout = desc.layout();
  std::erase_if(layout.dims, [&](const MemoryDim& dim) { return desc.axes[dim.axis] == 'N'; });
  for (auto& dim : layout.dims) dim.axis = to_row_axis(dim.axis);
  part.memory = std::move(layout);
  if (part.quantization && part.quantization->axis) part.quantization->axis = to_row_axis(*part.quantization->axis);
  return part;
}

}  // namespace npuio::image

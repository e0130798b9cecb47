// The model that the fake RKNN runtime pretends to hold: recorded answers, and what Rockchip's runtimes do with them.
//
// FAKE_TENSORS is words: the chip's core count, the compiler's rknn_batch_size, and 1 for a dynamic model. Then, for
// each tensor: its shape set, its side, its name ("-" for none), its ordinary and its native attributes, and a count of
// channels with each one's mean and std. Attributes are fmt, type, qnt_type, fl, zp, scale, n_elems, size, w_stride,
// size_with_stride, n_dims and dims.
#pragma once

#include <array>
#include <cmath>
#include <cstring>
#include <map>

#include "elements.hpp"
#include "strict.hpp"

namespace {

enum Side : std::uint8_t { kInputs, kOutputs };
enum Format : std::uint8_t { kNchw, kNhwc, kNc1hwc2, kUndefined };
enum QuantizationType : std::uint8_t { kNone, kDynamicFixedPoint, kAffine };

struct Attr {
  std::uint32_t index, n_dims;
  std::array<std::uint32_t, 16> dims;
  std::array<char, 256> name;
  std::uint32_t n_elems, size, fmt, type, qnt_type;
  std::int8_t fl;
  std::int32_t zp;
  float scale;
  // Toolkit 1's struct ends here.
  std::uint32_t w_stride, size_with_stride;
  std::uint8_t pass_through;
  std::uint32_t h_stride;
};
constexpr std::uint32_t kAttrBytes = TOOLKIT == 1 ? 360 : 376;

struct Tensor {
  Attr ordinary{};
  Attr native{};
  std::vector<float> mean, std;
  /// For each element in NCHW order, its index in the native buffer and in the array of the ordinary attributes.
  std::vector<std::uint32_t> native_indices, ordinary_indices;
  std::uint32_t channel_stride = 1;  ///< elements in NCHW order

  [[nodiscard]] std::uint32_t get_native_bytes() const { return TOOLKIT == 1 ? native.size : native.size_with_stride; }
};

struct Model {
  std::uint32_t core_count = 1;
  std::uint32_t batch_factor = 1;
  bool is_dynamic = false;
  std::map<std::size_t, std::array<std::vector<Tensor>, 2>> shape_sets;
};

[[maybe_unused]] double get_scale(const Attr& attr) {
  if (attr.qnt_type == kDynamicFixedPoint) return std::ldexp(1.0, -attr.fl);
  return attr.qnt_type == kAffine && attr.type > kFloat16 ? attr.scale : 1;
}

[[maybe_unused]] double get_zero_point(const Attr& attr) { return attr.qnt_type == kAffine ? attr.zp : 0; }

/// What rknn_inputs_set stores for `value`, the element with this index in NCHW order.
[[maybe_unused]] double convert_input(const Tensor& tensor, std::size_t index, double value) {
  const std::size_t channel = tensor.mean.empty() ? 0 : index / tensor.channel_stride % tensor.mean.size();
  const double mean = tensor.mean.empty() ? 0 : tensor.mean[channel];
  const double factor = 1 / ((tensor.mean.empty() ? 1 : tensor.std[channel]) * get_scale(tensor.native));
  if (tensor.native.type <= kFloat16) return (value - mean) * factor;
  return std::nearbyint(value * factor) + std::nearbyint(get_zero_point(tensor.native) - (mean * factor));
}

/// With `is_unpadded`, the NPU ignores the padding of rows and planes that the runtime reports.
void compute_indices(Tensor& tensor, std::uint32_t batch_factor, bool is_unpadded) {
  const Attr& ordinary = tensor.ordinary;
  const Attr& native = tensor.native;
  if (TOOLKIT == 1 || ordinary.n_dims != 4) {
    for (std::uint32_t index = 0; index < ordinary.n_elems; ++index) tensor.native_indices.push_back(index);
    tensor.ordinary_indices = tensor.native_indices;
    // Toolkit 1 lists its dimensions fastest first.
    if (ordinary.fmt == kNchw) tensor.channel_stride = ordinary.dims[0] * ordinary.dims[1];
    return;
  }
  const bool is_channels_last = ordinary.fmt == kNhwc;
  const std::uint32_t channels = ordinary.dims[is_channels_last ? 3 : 1];
  const std::uint32_t height = ordinary.dims[is_channels_last ? 1 : 2];
  const std::uint32_t width = ordinary.dims[is_channels_last ? 2 : 3];
  const std::uint32_t cells = height * width;
  tensor.channel_stride = cells;
  for (std::uint32_t index = 0; index < ordinary.n_elems; ++index) {
    const std::uint32_t n = index / cells / channels;
    const std::uint32_t c = index / cells % channels;
    const std::uint32_t cell = index % cells;
    tensor.ordinary_indices.push_back(is_channels_last ? (((n * cells) + cell) * channels) + c : index);
    std::uint32_t native_index = index;
    if (native.fmt == kNhwc) {
      const std::uint32_t row = is_unpadded || native.w_stride == 0 ? width : native.w_stride;
      native_index = (((((n * height) + (cell / width)) * row) + (cell % width)) * channels) + c;
    } else if (native.fmt == kNc1hwc2) {
      // A plane is dims[2] x dims[3] cells. The graph's own batch items skip the spare planes, and only the
      // rknn_batch_size factor steps by the reported size.
      const std::uint32_t plane = is_unpadded ? cells : native.dims[2] * native.dims[3];
      const std::uint32_t block = native.dims[4];
      const std::uint32_t graph_batch = ordinary.dims[0] / batch_factor;
      const std::uint32_t first_plane =
          (n / graph_batch * graph_batch * native.dims[1]) + (n % graph_batch * ((channels + block - 1) / block));
      native_index = ((((first_plane + (c / block)) * plane) + cell) * block) + (c % block);
    }
    tensor.native_indices.push_back(native_index);
  }
}

void read_attr(std::istream& words, std::uint32_t index, const std::string& name, Attr& attr) {
  int fraction_length = 0;
  words >> attr.fmt >> attr.type >> attr.qnt_type >> fraction_length >> attr.zp >> attr.scale >> attr.n_elems >>
      attr.size >> attr.w_stride >> attr.size_with_stride >> attr.n_dims;
  for (std::uint32_t axis = 0; axis < attr.n_dims; ++axis) words >> attr.dims.at(axis);
  attr.index = index;
  attr.fl = static_cast<std::int8_t>(fraction_length);
  if (name != "-") name.copy(attr.name.data(), attr.name.size() - 1);
}

/// FAKE_UNPADDED names a fault for self-tests to find: "inputs" or "outputs", or "duplicates" for the outputs of
/// duplicated contexts.
[[maybe_unused]] Model read_model(bool is_duplicate) {
  const std::string unpadded = strict::read_setting("FAKE_UNPADDED").str();
  const std::array is_unpadded = {unpadded == "inputs",
                                  unpadded == "outputs" || (unpadded == "duplicates" && is_duplicate)};
  Model model;
  auto words = strict::read_setting("FAKE_TENSORS");
  words >> model.core_count >> model.batch_factor >> model.is_dynamic;
  std::string name;
  for (std::size_t set = 0, side = 0; words >> set >> side >> name;) {
    auto& tensors = model.shape_sets[set].at(side);
    Tensor tensor;
    read_attr(words, tensors.size(), name, tensor.ordinary);
    read_attr(words, tensors.size(), name, tensor.native);
    std::size_t channel_count = 0;
    for (words >> channel_count; tensor.mean.size() < channel_count;)
      words >> tensor.mean.emplace_back() >> tensor.std.emplace_back();
    compute_indices(tensor, model.batch_factor, is_unpadded.at(side));
    tensors.push_back(std::move(tensor));
  }
  return model;
}

/// The known function. With all inputs' stored values joined in NCHW order, element i of output k is the one at
/// (1009 i + 2 k) modulo their count; the prime spreads small outputs over the whole input.
[[maybe_unused]] void compute_outputs(const std::array<std::vector<Tensor>, 2>& tensors,
                                      const std::array<std::vector<std::uint8_t*>, 2>& buffers) {
  constexpr std::size_t kStep = 1009;
  std::size_t input_element_count = 0;
  for (const Tensor& input : tensors[kInputs]) input_element_count += input.native_indices.size();
  for (const Tensor& output : tensors[kOutputs]) {
    std::uint8_t* destination = buffers[kOutputs][output.native.index];
    const std::size_t element_bytes = get_element_bytes(output.native.type);
    std::memset(destination, 0xEE, output.get_native_bytes());
    std::size_t position = 2 * output.native.index;
    for (const std::uint32_t index : output.native_indices) {
      while (position >= input_element_count) position -= input_element_count;
      const Tensor* input = tensors[kInputs].data();
      std::size_t element = position;
      for (; element >= input->native_indices.size(); ++input) element -= input->native_indices.size();
      const std::uint8_t* source = buffers[kInputs][input->native.index] +
                                   (input->native_indices[element] * get_element_bytes(input->native.type));
      if (element_bytes == 1 && input->native.type == output.native.type) {
        destination[index] = *source;
      } else {
        store_element(output.native.type, load_element(input->native.type, source),
                      destination + (index * element_bytes));
      }
      position += kStep;
    }
  }
}

}  // namespace

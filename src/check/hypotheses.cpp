#include "check/hypotheses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"

namespace npuio::verification {
namespace {

/// Values that come from padding, or from past the end of what was written, are unknown.
Reals simulate_misread(const TensorDesc& written, const TensorDesc& read, const Reals& reals) {
  const auto read_with_filler = [&](std::byte filler) {
    std::vector<std::byte> bytes = from_reals(written, reals, filler);
    bytes.resize(read.layout().bytes, filler);
    return to_reals(read, bytes);
  };
  Reals values = read_with_filler(std::byte{0x11});
  const Reals second_values = read_with_filler(std::byte{0x22});
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index] != second_values[index]) values[index] = std::numeric_limits<float>::quiet_NaN();
  }
  return values;
}

/// The fault can be the writer's or the reader's.
void add_writer_and_reader_faults(std::vector<FaultHypothesis>& hypotheses, const TensorDesc& correct,
                                  const TensorDesc& wrong, std::string_view code, const std::string& description) {
  hypotheses.push_back(
      {code, description, [=](const Reals& reals) { return simulate_misread(correct, wrong, reals); }});
  hypotheses.push_back(
      {code, description, [=](const Reals& reals) { return simulate_misread(wrong, correct, reals); }});
}

void add_layout_faults(std::vector<FaultHypothesis>& hypotheses, TensorDesc desc) {
  const Shape shape = desc.fixed_shape();
  if (shape.size() < 2 || shape.size() > 5) return;
  const bool has_nchw_axes = std::ranges::is_permutation(desc.axes, std::string_view("NCHW"));
  if (!has_nchw_axes) desc.axes = shape.size() == 4 ? "NCHW" : std::string("ABCDE").substr(0, shape.size());
  std::vector<std::string> names = {"NCHW", "NHWC", "NWCH", "NCWH", "NCHW4c", "NCHW8c", "NCHW16c"};
  if (shape.size() != 4) {
    names = {desc.axes, desc.axes};
    std::swap(names[1][shape.size() - 1], names[1][shape.size() - 2]);
  }
  const std::string actual_layout = layout_name(desc);
  for (const auto& name : names) {
    TensorDesc wrong = desc;
    wrong.memory = parse_named_layout(shape, size_of(desc.dtype), desc.axes, name);
    if (name == actual_layout && wrong.layout().bytes != desc.layout().bytes) {
      add_writer_and_reader_faults(
          hypotheses, desc, wrong, "padding-ignored",
          fmt::format("its padding was ignored: it takes {} bytes, not {}; use the strides that `npuio inspect` shows",
                      desc.layout().bytes, wrong.layout().bytes));
    } else if (name != actual_layout) {
      const std::string description = shape.size() == 4
                                          ? fmt::format("its layout {} was misread as {}", actual_layout, name)
                                          : "its layout was misread, with the last two axes exchanged";
      add_writer_and_reader_faults(hypotheses, desc, wrong, "layout-misread",
                                   description + "; convert it by its descriptor");
    }
  }
}

/// Each new value is `change(pixel, channel, normalize)`, where `pixel(c)` is its pixel's channel c before normalizing.
template <class Change>
std::function<Reals(const Reals&)> make_channel_transform(const TensorDesc& input, const Normalization& normalization,
                                                          Change change) {
  const Shape shape = input.fixed_shape();
  const int axis = input.find_axis('C').value_or(0);
  const std::int64_t inner = shape.empty() ? 1 : checked_product(std::span(shape).subspan(axis + 1));
  const std::int64_t channels = input.find_axis('C') ? shape[axis] : 1;
  return [=](const Reals& reals) {
    Reals changed(reals.size());
    for (std::int64_t index = 0; index < std::ssize(reals); ++index) {
      const std::int64_t channel = index / inner % channels;
      const auto mean = [&](std::int64_t channel_index) {
        return normalization.mean[channel_index % normalization.mean.size()];
      };
      const auto deviation = [&](std::int64_t channel_index) {
        return normalization.std[channel_index % normalization.std.size()];
      };
      const auto pixel = [&](std::int64_t channel_index) {
        return (reals[index + ((channel_index - channel) * inner)] * deviation(channel_index)) + mean(channel_index);
      };
      changed[index] =
          change(pixel, channel, [&](float value) { return (value - mean(channel)) / deviation(channel); });
    }
    return changed;
  };
}

}  // namespace

std::vector<FaultHypothesis> make_storage_hypotheses(const TensorDesc& desc) {
  std::vector<FaultHypothesis> hypotheses;
  add_layout_faults(hypotheses, desc);
  if (!desc.quantization) return hypotheses;
  TensorDesc wrong = desc;
  Quantization inverted = *desc.quantization;
  for (float& scale : inverted.scale) scale = std::min(1 / scale, std::numeric_limits<float>::max());
  wrong.quantization = inverted;
  add_writer_and_reader_faults(
      hypotheses, desc, wrong, "scale-inverted",
      fmt::format("its scale was inverted; real = {}, and vendors that give {:.6g} mean it as a divisor",
                  format_formula(desc), inverted.scale[0]));
  Quantization unshifted = *desc.quantization;
  std::ranges::fill(unshifted.zero_point, 0);
  wrong.quantization = unshifted;
  add_writer_and_reader_faults(hypotheses, desc, wrong, "zero-point-dropped",
                               fmt::format("its zero point was dropped; real = {}", format_formula(desc)));
  return hypotheses;
}

std::vector<FaultHypothesis> make_preprocessing_hypotheses(const TensorDesc& input) {
  std::vector<FaultHypothesis> hypotheses;
  const bool is_known = input.normalization && !input.normalization->is_identity();
  const Normalization normalization = is_known ? *input.normalization : Normalization{{0}, {255}};
  if (const auto axis = input.find_axis('C'); axis && input.fixed_shape()[*axis] == 3) {
    const std::string description = "red and blue were swapped; feed the other order of channels";
    hypotheses.push_back({"red-blue-swapped", description,
                          make_channel_transform(input, normalization, [](auto pixel, auto channel, auto normalize) {
                            return normalize(pixel(2 - channel));
                          })});
    // Swapped after normalizing, each channel keeps the other's mean and std.
    hypotheses.push_back(
        {"red-blue-swapped", description,
         make_channel_transform(input, {{0}, {1}}, [](auto pixel, auto channel, auto) { return pixel(2 - channel); })});
  }
  hypotheses.push_back(
      {"normalization-missing",
       fmt::format("the normalization {} is missing, so the model saw plain pixels; apply it once",
                   format_formula(normalization)),
       make_channel_transform(input, normalization, [](auto pixel, auto channel, auto) { return pixel(channel); })});
  hypotheses.push_back(
      {"normalization-twice",
       fmt::format("the normalization {} was applied twice; if it is built in, pass pixels from 0 to 255",
                   format_formula(normalization)),
       make_channel_transform(input, normalization, [](auto pixel, auto channel, auto normalize) {
         return normalize(normalize(pixel(channel)));
       })});
  return hypotheses;
}

}  // namespace npuio::verification

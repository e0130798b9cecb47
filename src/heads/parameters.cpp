#include "heads/parameters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "npuio/decode.hpp"
#include "tensor/enum_names.hpp"

namespace npuio {
namespace {

using enum ParameterScope;

constexpr auto kParameters = std::to_array<ParameterSpec>({
    {"task", &HeadMeaning::task, model, "NAME", "detection", "what the head does, where it has several variants"},
    {"head", &HeadMeaning::name, model, "NAME", "classification", "how the outputs are decoded", "name"},
    {"classes", &HeadMeaning::classes, model, "COUNT", "80", "the number of classes"},
    {"keypoint_count", &HeadMeaning::keypoint_count, model, "COUNT", "17", "the number of key points of one object"},
    {"scores", &HeadMeaning::scores, model, "KIND", "probabilities", "what the scores are"},
    {"box_units", &HeadMeaning::box_units, model, "UNITS", "pixels", "the units of box coordinates"},
    {"anchors", &HeadMeaning::anchors, model, "LISTS", "[[10, 13, 16, 30], [30, 61, 62, 45]]",
     "widths and heights in pixels, one list per feature map, finest first"},
    {"threshold", &HeadMeaning::threshold, decoding, "SCORE", "0.25",
     "the lowest score to report; the model's own, else 0.25"},
    {"iou", &HeadMeaning::iou, decoding, "FRACTION", "0.45", "the overlap at which NMS drops a box; 0.45"},
    {"nms", &HeadMeaning::nms, decoding, "BOOLEAN", "true", "whether npuio applies NMS"},
    {"labels", &HeadMeaning::labels, model, "FILE", "labels.txt", "a file with one label per line"},
    {"label_offset", &HeadMeaning::label_offset, model, "OFFSET", "0", "added to a class to select its label"},
    {"label_ids", &HeadMeaning::label_ids},
    {"mean", &InputSpec::mean, model, "A[,B,C]", "[0]", "real = (pixel - mean) / std"},
    {"std", &InputSpec::std, model, "A[,B,C]", "[255]", "real = (pixel - mean) / std"},
    {"channels", &ImageMeaning::channels, model, "ORDER", "rgb", "the input's channel order"},
    {"fit", &ImageMeaning::fit, model, "RULE", "stretch", "how an image is resized"},
    {"pad", &ImageMeaning::pad, model, "A[,B,C]", "[114]", "the pixel value of letterbox padding"},
    {"crop_fraction", &ImageMeaning::crop_fraction, model, "FRACTION", "1", "the fraction of each side that is kept"},
    {"size", &ImageMeaning::size, model, "WxH", "[640, 640]", "the size of a dynamic input"},
});

template <class T, class Owner>
std::vector<std::string_view> list_choices(Fact<T> Owner::* /*member*/) {
  std::vector<std::string_view> names;
  if constexpr (std::is_enum_v<T>) {
    for (const T value : magic_enum::enum_values<T>()) names.push_back(to_string(value));
  }
  if constexpr (std::is_same_v<T, std::string>) {  // the task
    for (const Task task : magic_enum::enum_values<Task>()) names.push_back(to_string(task));
  }
  return names;
}

std::vector<std::string_view> list_choices(NormalizationMember /*member*/) { return {}; }

template <class Owner>
void overlay_parameters(const Owner& source, Owner& destination) {
  for_each_parameter_of<Owner>([&](const ParameterSpec& /*parameter*/, auto member) {
    if (source.*member) destination.*member = source.*member;
  });
}

}  // namespace

std::span<const ParameterSpec> get_parameters() { return kParameters; }

std::string format_help(const ParameterSpec& parameter) {
  const auto choices = std::visit([](auto member) { return list_choices(member); }, parameter.member);
  if (choices.empty()) return std::string(parameter.help);
  return fmt::format("{}: {}", parameter.help, fmt::join(choices, ", "));
}

void overlay(const HeadMeaning& source, HeadMeaning& destination) {
  // An offset replaces the model's own map of ids.
  if (source.label_offset) destination.label_ids.reset();
  if (source.graph) destination.graph = source.graph;
  overlay_parameters(source, destination);
}

void overlay(const ImageMeaning& source, ImageMeaning& destination) { overlay_parameters(source, destination); }

}  // namespace npuio

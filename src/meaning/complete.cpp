// Inputs' meaning from their shapes and quantization, and from the family of the head.
#include <algorithm>
#include <cmath>
#include <map>

#include "formats/common/reader.hpp"
#include "heads/head_descriptor.hpp"
#include "meaning/load.hpp"
#include "meaning/resolve_head.hpp"
#include "tensor/describe.hpp"
#include "tensor/limits.hpp"
#include "tensor/numeric.hpp"

namespace npuio {
namespace {

/// An identity that the compiler filled in says only that the runtime adds no normalization.
bool lacks_normalization(const TensorDesc& input) {
  const auto& known = input.normalization;
  return !known || (known->is_identity() && known->applied_by == AppliedBy::runtime && known->origin == Origin::file);
}

/// Where an 8-bit input's levels span one of the common ranges, each level stands for one pixel value.
std::optional<Normalization> infer_normalization(const TensorDesc& input) {
  if (input.dtype != DType::uint8 && input.dtype != DType::int8) return std::nullopt;
  const auto range = real_range(input);
  if (!range)
    return input.dtype == DType::uint8 ? std::optional(Normalization{{0}, {1}, AppliedBy::caller, Origin::inferred})
                                       : std::nullopt;
  const auto is_near = [&](double lowest, double highest) {
    return std::max(std::fabs(range->lowest - lowest), std::fabs(range->highest - highest)) < (highest - lowest) / 200;
  };
  const float scale = input.quantization->scale[0];
  // A signed type with a power-of-two scale spans -1 to 1 whether or not the values are ever negative.
  const bool is_centred = is_near(-1, 1) && (input.dtype == DType::uint8 || scale != 1.0F / 128);
  if (input.quantization->axis || !(is_near(0, 1) || is_near(0, 255) || is_centred)) return std::nullopt;
  const auto mean = static_cast<float>(input.quantization->zero_point[0] - get_integer_range(input.dtype).lowest);
  const float deviation = std::fabs((1 / scale) - std::round(1 / scale)) < 1e-3F ? std::round(1 / scale) : 1 / scale;
  return Normalization{{mean}, {deviation}, AppliedBy::caller, Origin::inferred};
}

void complete_input(TensorDesc& input) {
  if (input.axes.empty() && input.shape && input.shape->size() == 4) input.axes = infer_image_axes(input);
  // One channel, or four, could as well be a spectrogram or a state, unless something else indicates pixels.
  const auto channels = input.find_axis('C');
  const bool has_colors = channels && input.shape && (*input.shape)[*channels].value == 3;
  const bool is_image = has_colors || !lacks_normalization(input) || infer_normalization(input);
  if (!input.image && (!is_image || as_image(input) == nullptr)) return;
  if (!lacks_normalization(input)) return;
  const auto inferred = infer_normalization(input);
  // With no mean or std built in, a range that cannot hold pixels shows that callers normalize, in an unknown way.
  const bool may_be_pixels = inferred ? inferred->is_identity() : !real_range(input) || covers_pixel_range(input);
  if (input.normalization && may_be_pixels) return;
  if (input.normalization) {
    input.details.lacks_runtime_normalization = true;
    input.vendor.emplace_back("runtime_normalization", "none");
  }
  input.normalization = inferred;
}

template <class T>
void set_if_unknown(Fact<T>& fact, T value) {
  if (!fact) fact = stated(std::move(value), Origin::inferred);
}

/// `declared` is what was known of the head before it was resolved.
void add_family_defaults(TensorDesc& input, const heads::HeadDefaults& family, const heads::DeclaredHead& declared) {
  if (!input.image || !family.input) return;
  set_if_unknown(input.image->channels, family.input->channels);
  set_if_unknown(input.image->fit, family.input->fit);
  set_if_unknown(input.image->pad, std::vector{family.input->pad});
  // Shapes alone do not show how a model was trained, so the normalization needs the head to be named.
  const bool holds_pixels = infer_normalization(input).has_value();
  if (declared.values.name && family.input->std && lacks_normalization(input) && !holds_pixels)
    input.normalization = Normalization{{0}, {*family.input->std}, AppliedBy::caller, Origin::inferred};
}

/// A subgraph or a shape set repeats the model's tensors; they get the same names and meaning.
void propagate_meaning(const Model& model, Interface& part) {
  for (const auto side : {&Interface::inputs, &Interface::outputs}) {
    std::map<std::string_view, const TensorDesc*> by_name;
    for (const auto& desc : model.*side) {
      by_name[desc.name] = &desc;
      for (const auto& alias : desc.aliases) by_name.emplace(alias, &desc);
    }
    for (auto& desc : part.*side) {
      const auto found = by_name.find(desc.name);
      if (found == by_name.end() || !desc.has_fixed_shape() || !allows_shape(*found->second, desc.fixed_shape()))
        continue;
      const TensorDesc& model_tensor = *found->second;
      if (model_tensor.name_origin == Origin::user) rename(desc, model_tensor.name, Origin::user);
      desc.image = model_tensor.image;
      desc.meaning = model_tensor.meaning;
      desc.normalization = model_tensor.normalization;
      if (!model_tensor.axes.empty()) desc.axes = model_tensor.axes;
    }
  }
}

/// Several inputs may be the parts of one image. Its size then shows only in the finest map, whose stride is 8.
std::optional<Size> infer_size_from_maps(std::span<const TensorDesc> outputs) {
  constexpr int kFinestStride = 8;
  Size size;
  for (const TensorDesc& output : outputs) {
    if (outputs.size() < 3 || output.axes.size() != 4 || !output.has_fixed_shape()) return std::nullopt;
    const auto side = [&](char letter) {
      return static_cast<int>(std::min<std::int64_t>(output.fixed_shape()[output.find_axis(letter).value_or(0)],
                                                     limits::kImageSide.maximum)) *
             kFinestStride;
    };
    size = {std::max(size.height, side('H')), std::max(size.width, side('W'))};
  }
  return size;
}

/// Some devices give float32 for an output that the head's exporter declares as int64.
void infer_source_dtype(std::vector<TensorDesc>& outputs, std::string_view integer_output) {
  for (TensorDesc& output : outputs) {
    if (output.source_dtype || output.dtype != DType::float32 || output.name != integer_output ||
        !output.details.stores_integers_as_float)
      continue;
    output.source_dtype = DType::int64;
    output.details.source.is_dtype_inferred = true;
    output.vendor.emplace_back("source_dtype_origin", "inferred");
  }
}

ResolvedHead resolve_model_head(const Model& model, const heads::DeclaredHead& declared) {
  heads::InputFacts input = collect_input_facts(model.inputs);
  ResolvedHead resolved = resolve_head(model.outputs, declared, input);
  if (!input.is_image || model.inputs.size() == 1 || resolved.head.name || !resolved.head.questions.empty())
    return resolved;
  input.size = infer_size_from_maps(model.outputs);
  return input.size ? resolve_head(model.outputs, declared, input) : resolved;
}

/// A compiler may hide the operators that showed the source's head, which is then taken as declared.
void inherit_resolved_head(const HeadMeaning& source, Model& compiled) {
  const bool is_resolved = compiled.head.name && compiled.head.questions.empty();
  if (is_resolved || !source.name || !source.questions.empty()) return;
  HeadMeaning head = compiled.head;
  const auto inherit = [&](auto member) {
    auto& fact = head.*member;
    if (source.*member && (!fact || fact->origin == Origin::inferred))
      fact = stated((source.*member)->value, Origin::file);
  };
  inherit(&HeadMeaning::name);
  inherit(&HeadMeaning::task);
  inherit(&HeadMeaning::classes);
  inherit(&HeadMeaning::keypoint_count);
  const heads::DeclaredHead declared = collect_declared(head, compiled.outputs);
  const ResolvedHead resolved = resolve_model_head(compiled, declared);
  if (!resolved.head.questions.empty()) return;
  compiled.head = resolved.head;
  assign_meanings(resolved, compiled.outputs);
  for (auto& subgraph : compiled.subgraphs) propagate_meaning(compiled, subgraph);
  for (auto& shape_set : compiled.shape_sets) propagate_meaning(compiled, shape_set);
}

}  // namespace

void complete_meaning(Model& model) {
  for (auto& input : model.inputs) complete_input(input);
  const heads::DeclaredHead declared = collect_declared(model.head, model.outputs);
  const ResolvedHead resolved = resolve_model_head(model, declared);
  model.head = resolved.head;
  assign_meanings(resolved, model.outputs);
  // An input of one channel could be a spectrogram, but with a head it may be given images, and needs a normalization.
  if (model.head.name && model.inputs.size() == 1 && (declared.is_named_by_user || is_image_shaped(model.inputs[0])))
    as_image(model.inputs[0]);
  if (model.head.name) {
    const heads::HeadDefaults& family = heads::get_head_descriptor(model.head.name->value).defaults;
    for (auto& input : model.inputs) add_family_defaults(input, family, declared);
    infer_source_dtype(model.outputs, family.integer_output);
  }
  for (auto& subgraph : model.subgraphs) propagate_meaning(model, subgraph);
  for (auto& shape_set : model.shape_sets) propagate_meaning(model, shape_set);
}

void inherit_metadata(const Model& source, Model& compiled) {
  HeadMeaning head = collect_declared(source.head, {}).values;
  const heads::DeclaredHead own = collect_declared(compiled.head, {});
  overlay(own.values, head);
  head.graph = compiled.head.graph;
  if (!head.box_units) head.box_units = own.fallback_box_units;
  compiled.head = std::move(head);
  if (source.inputs.size() == 1 && compiled.inputs.size() == 1 && source.inputs[0].image) {
    TensorDesc& input = compiled.inputs[0];
    const ImageMeaning& source_image = *source.inputs[0].image;
    if (ImageMeaning* image = as_image(input)) {
      const auto inherit = [](auto& fact, const auto& from) {
        if (from && (!fact || fact->origin == Origin::inferred)) fact = from;
      };
      inherit(image->channels, source_image.channels);
      inherit(image->fit, source_image.fit);
      inherit(image->pad, source_image.pad);
      const auto& normalization = source.inputs[0].normalization;
      if (normalization && lacks_normalization(input))
        declare_normalization(input, normalization->mean, normalization->std, normalization->origin);
    }
  }
  complete_meaning(compiled);
  inherit_resolved_head(source.head, compiled);
}

}  // namespace npuio

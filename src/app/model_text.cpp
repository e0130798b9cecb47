// What `npuio inspect` prints.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "app/text_formatter.hpp"
#include "app/words.hpp"
#include "formats/summary_keys.hpp"
#include "heads/head_descriptor.hpp"
#include "npuio/image.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/input_conversion.hpp"

namespace npuio {
namespace app {
namespace {

using Phrases = std::vector<std::string>;

std::string_view format_origin(Origin origin) { return origin == Origin::generated ? "default" : to_string(origin); }

template <class T, class Format>
void add_fact(Phrases& phrases, const Fact<T>& fact, const Format& format, std::string_view if_unknown = "") {
  if (fact) phrases.push_back(fmt::format("{} ({})", format(fact->value), format_origin(fact->origin)));
  if (!fact && !if_unknown.empty()) phrases.emplace_back(if_unknown);
}

const auto kName = [](const auto& value) { return to_string(value); };
auto with_label(std::string_view label) {
  return [label](const auto& value) { return fmt::format("{} {}", label, value); };
}
std::string format_box_units(BoxUnits units) {
  return units == BoxUnits::pixels ? "boxes in input pixels" : "boxes as fractions of the input";
}
std::string format_score_kind(ScoreKind kind) { return fmt::format("scores are {}", to_string(kind)); }
std::string join_phrases(const Phrases& phrases) { return fmt::format("{}", fmt::join(phrases, ", ")); }

std::string format_attribute(const Attribute& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

std::string format_attributes(const Attributes& attributes, std::span<const std::string_view> keys, bool all) {
  Phrases phrases;
  for (const auto& [key, value] : attributes) {
    const std::string text = format_attribute(value);
    if (all || (std::ranges::count(keys, key) > 0 && !text.empty()))
      phrases.push_back(fmt::format("{} {}", key, text.empty() ? "\"\"" : text));
  }
  return join_phrases(phrases);
}

std::string format_meaning(const OutputMeaning& meaning) {
  Phrases phrases = {
      fmt::format("{}{}{} ({})", meaning.repeats > 1 ? fmt::format("for each of {} anchors: ", meaning.repeats) : "",
                  to_string(meaning.columns), meaning.axis ? fmt::format(" along axis {}", *meaning.axis) : "",
                  to_string(meaning.origin))};
  if (meaning.stride > 0) phrases.push_back(fmt::format("stride {}", meaning.stride));
  const bool has_coordinates = meaning.stride == 0 && (meaning.has(Field::x1) || meaning.has(Field::cx));
  if (meaning.stride == 0)
    add_fact(phrases, meaning.box_units, format_box_units, has_coordinates ? "box units unknown" : "");
  add_fact(phrases, meaning.scores, format_score_kind);
  return fmt::format("{}: {}", meaning.role(), join_phrases(phrases));
}

std::string format_padding(const TensorDesc& desc) {
  Phrases strides;
  for (const auto& dim : desc.layout().dims) {
    if (dim.extent > 1)
      strides.push_back(
          fmt::format("{} {}x{}", desc.axes.empty() ? fmt::format("axis {}", dim.axis) : desc.axes.substr(dim.axis, 1),
                      dim.extent, dim.stride));
  }
  return fmt::format("padded: {} bytes of data from byte {}{}{}",
                     checked_product(desc.fixed_shape()) * size_of(desc.dtype), desc.layout().offset,
                     strides.empty() ? "" : "; extent x stride: ", join_phrases(strides));
}

Phrases collect_notes(const TensorDesc& desc, bool verbose) {
  Phrases notes;
  if (desc.name_origin == Origin::generated) notes.emplace_back("the name is generated: the file has none");
  if (!desc.aliases.empty()) notes.push_back("also called " + join_phrases(desc.aliases));
  if (desc.source_dtype && *desc.source_dtype != desc.dtype && !(desc.quantization && is_float(*desc.source_dtype))) {
    notes.push_back(fmt::format("{} on the device, {} in the source model{}", to_string(desc.dtype),
                                to_string(*desc.source_dtype),
                                desc.details.source.is_dtype_inferred ? " (inferred)" : ""));
  }
  if (desc.memory && desc.memory->bytes != checked_product(desc.fixed_shape()) * size_of(desc.dtype))
    notes.push_back(format_padding(desc));
  if (desc.image) notes.push_back("image: " + format_image_input(desc));
  if (!desc.image && desc.normalization && !desc.normalization->is_identity())
    notes.push_back(fmt::format("real = {}, applied by the {}", format_formula(*desc.normalization),
                                to_string(desc.normalization->applied_by)));
  if (desc.meaning) notes.push_back(format_meaning(*desc.meaning));
  if (desc.details.is_shape_upper_bound)
    notes.emplace_back("the shape is an upper bound: the device reports the real one beside it");
  if (std::string fields = format_attributes(desc.vendor, kTensorSummaryKeys, verbose); !fields.empty())
    notes.push_back(std::move(fields));
  return notes;
}

void add_tensors(TextFormatter& formatter, std::string_view title, std::span<const TensorDesc> tensors, bool verbose) {
  if (tensors.empty()) return;
  const bool has_scales = std::ranges::any_of(tensors, [](auto& desc) { return desc.quantization.has_value(); });
  std::vector<TextFormatter::Row> rows = {
      {{"#", std::string(title), "shape", "type", "layout", "bytes", has_scales ? "real value" : ""}, {}}};
  for (const auto& desc : tensors) {
    const bool is_tensor = desc.kind == TensorKind::tensor || desc.kind == TensorKind::string;
    const std::string layout = layout_name(desc);
    rows.push_back(
        {{std::to_string(rows.size() - 1), desc.name, is_tensor ? to_string(desc.shape) : "",
          is_tensor ? std::string(to_string(desc.dtype)) : get_type_name(desc),
          layout == desc.axes ? layout : desc.axes + " as " + layout,
          desc.memory ? std::to_string(desc.memory->bytes) : "", desc.quantization ? format_formula(desc) : ""},
         collect_notes(desc, verbose)});
  }
  formatter.add_blank_line();
  formatter.add_table(std::move(rows));
}

void add_interface(TextFormatter& formatter, const Interface& interface, bool verbose) {
  add_tensors(formatter, "input", interface.inputs, verbose);
  add_tensors(formatter, "output", interface.outputs, verbose);
}

std::string format_shapes(std::span<const TensorDesc> tensors) {
  Phrases phrases;
  for (const auto& desc : tensors)
    phrases.push_back(
        fmt::format("{} {}", desc.aliases.empty() ? desc.name : desc.aliases.back(), to_string(desc.shape)));
  return join_phrases(phrases);
}

void add_subgraphs(TextFormatter& formatter, const Model& model, bool verbose) {
  const auto summary = [&](std::string_view title, const Interface& part) {
    formatter.add_paragraph(fmt::format("{}: {} -> {}", title, format_shapes(part.inputs), format_shapes(part.outputs)),
                            2);
  };
  if (!model.shape_sets.empty() || model.signatures.size() > 1) formatter.add_blank_line();
  for (std::size_t index = 0; const auto& set : model.shape_sets) summary(fmt::format("shape set {}", index++), set);
  for (const auto& signature : model.signatures) {
    if (model.signatures.size() > 1) summary("signature " + signature.name, signature);
  }
  for (std::size_t index = 0; const auto& part : model.subgraphs) {
    formatter.add_blank_line();
    formatter.add_paragraph(
        fmt::format("subgraph {} on the {}: {}", index++, part.device == Device::npu ? "NPU" : "CPU", part.name), 0,
        TextAttribute::bold);
    formatter.add_paragraph(format_attributes(part.vendor, kSubgraphSummaryKeys, verbose), 2);
    if (part.device == Device::npu || verbose) add_interface(formatter, part, verbose);
  }
}

}  // namespace

std::string format_image_input(const TensorDesc& input) {
  Phrases phrases;
  const ImageMeaning image = input.image.value_or(ImageMeaning{});
  const bool is_gray = !input.find_axis('C') || (input.shape && (*input.shape)[input.axes.find('C')].value == 1);
  if (is_gray) phrases.emplace_back("grey");
  if (!is_gray)
    add_fact(
        phrases, image.channels, [](ChannelOrder order) { return order == ChannelOrder::rgb ? "RGB" : "BGR"; },
        "colour order unknown");
  add_fact(phrases, image.fit, kName, "resize rule unknown");
  if (stated_or(image.fit, Fit::stretch) >= Fit::letterbox)
    add_fact(phrases, image.pad, [](auto& pad) { return fmt::format("pad {}", fmt::join(pad, " ")); });
  add_fact(phrases, image.crop_fraction, with_label("crop"));
  add_fact(phrases, image.size, [](Size size) { return fmt::format("{}x{}", size.width, size.height); });
  if (const auto& normalization = input.normalization) {
    const bool is_inside = has_built_in_normalization(input);
    phrases.push_back(
        fmt::format("real = {}{} ({})", format_formula(*normalization),
                    is_inside ? fmt::format(", built into the {}", to_string(normalization->applied_by)) : "",
                    format_origin(normalization->origin)));
  } else {
    phrases.emplace_back("normalization unknown (specify it with --mean and --std, or name the head with --head)");
  }
  return join_phrases(phrases);
}

TensorDesc as_used(TensorDesc input) {
  const PreprocessOptions used = Preprocessor(input).options();
  ImageMeaning& image = input.image ? *input.image : input.image.emplace();
  if (!image.channels) image.channels = stated(used.channels.value_or(ChannelOrder::rgb), Origin::generated);
  if (!image.fit) image.fit = stated(used.fit.value_or(Fit::stretch), Origin::generated);
  if (!image.pad) image.pad = stated(used.pad, Origin::generated);
  return input;
}

std::string format_head(const HeadMeaning& head) {
  Phrases phrases;
  add_fact(phrases, head.name, kName, "not recognised");
  const bool is_task_implied =
      head.name && stated_or(head.task, "") == to_string(heads::get_head_descriptor(head.name->value).task) &&
      heads::get_head_descriptor(head.name->value).create_decoder != nullptr;
  if (!is_task_implied) add_fact(phrases, head.task, with_label("task"));
  add_fact(phrases, head.classes, [](auto count) { return fmt::format("{} class{}", count, count == 1 ? "" : "es"); });
  add_fact(phrases, head.keypoint_count, [](auto count) { return fmt::format("{} key points", count); });
  add_fact(phrases, head.anchors, with_label("anchors"));
  const bool gives_boxes = head.name && heads::get_head_descriptor(head.name->value).task == Task::detection;
  if (gives_boxes) add_fact(phrases, head.threshold, with_label("threshold"));
  if (gives_boxes && stated_or(head.nms, true)) add_fact(phrases, head.iou, with_label("NMS at IoU"));
  add_fact(phrases, head.labels, [](std::vector<std::string> labels) {
    constexpr std::size_t kShownCount = 3;
    std::erase(labels, "");
    return fmt::format("labels {}{}", fmt::join(std::span(labels).first(std::min(labels.size(), kShownCount)), "; "),
                       labels.size() > kShownCount ? fmt::format(" and {} more", labels.size() - kShownCount) : "");
  });
  return join_phrases(phrases);
}

}  // namespace app

std::string to_text(const Model& model, const TextStyle& style) {
  using app::TextAttribute;
  app::TextFormatter formatter(style);
  formatter.add_paragraph(model.name, 0, TextAttribute::bold);
  const std::string fields = app::format_attributes(model.vendor, kModelSummaryKeys, style.verbose);
  formatter.add_paragraph(fmt::format("format {}{}{}", model.format, fields.empty() ? "" : ", ", fields), 2);
  app::add_interface(formatter, model, style.verbose);
  formatter.add_blank_line();
  formatter.add_paragraph("head: " + app::format_head(model.head), 2);
  for (const auto& [key, evidence] : model.head.evidence) {
    if (style.verbose)
      formatter.add_paragraph(fmt::format("evidence for {}: {}", key, evidence), 2, TextAttribute::dim);
  }
  for (const auto& question : model.head.questions)
    formatter.add_paragraph("open: " + to_string(question), 2, TextAttribute::yellow);
  if (std::ranges::any_of(model.outputs, [](auto& desc) { return desc.details.data_id.has_value(); })) {
    formatter.add_paragraph(
        "A data id (TI's inDataId, outDataId) is a tensor's number inside the compiled network. It is not a position, "
        "and it changes from chip to chip.",
        2, TextAttribute::dim, 0);
  }
  app::add_subgraphs(formatter, model, style.verbose);
  if (!model.warnings.empty() || !model.conflicts.empty()) formatter.add_blank_line();
  for (const auto* list : {&model.warnings, &model.conflicts}) {
    for (const auto& warning : *list) formatter.add_paragraph("warning: " + warning, 0, TextAttribute::yellow);
  }
  return formatter.take_text();
}

}  // namespace npuio

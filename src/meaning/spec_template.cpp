// The text that `inspect --write-spec` writes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "formats/common/document.hpp"
#include "heads/parameters.hpp"
#include "npuio/model.hpp"
#include "tensor/describe.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

/// A double-quoted YAML string, in which control characters are escapes.
std::string quote(const std::string& text) { return escape_controls(Document(to_valid_utf8(text)).dump()); }

std::string format_yaml(const std::string& text) { return quote(text); }
std::string format_yaml(Size size) { return fmt::format("[{}, {}]", size.height, size.width); }

std::string format_yaml(const Labels& labels) {
  std::vector<std::string> items;
  for (const std::string& label : labels) items.push_back(quote(label));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string format_yaml(const std::vector<Column>& columns) {
  std::vector<std::string> items;
  for (const auto& [field, count] : columns)
    items.push_back(count == 1 ? std::string(to_string(field)) : fmt::format("{}*{}", to_string(field), count));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

template <class T>
std::string format_yaml(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(to_string(value));
  } else {
    return fmt::format("{}", value);
  }
}

constexpr int kTopLevel = 0;
constexpr int kTensorLevel = 4;  // spaces before a tensor's keys

class TemplateWriter {
 public:
  void write_line(std::string_view line) { text_.append(line).append("\n"); }

  /// What the user specified is written as a setting, and anything else as a comment.
  void write_setting(int indent, std::string_view key, std::string_view value, std::optional<Origin> origin,
                     std::string_view help) {
    const std::string entry = fmt::format("{:{}}{}{}: {}", "", indent, origin == Origin::user ? "" : "# ", key, value);
    write_line(fmt::format("{:<44}  # {}; {}", entry, origin ? to_string(*origin) : "unknown", help));
  }

  template <class T>
  void write_parameter(int indent, const ParameterSpec& parameter, const Fact<T>& fact) {
    if (parameter.scope == ParameterScope::read_only) return;
    // The model's own labels may be thousands.
    const bool shows_value = fact && (fact->origin == Origin::user || !std::is_same_v<T, Labels>);
    const std::string help = std::is_same_v<T, Size> ? "[height, width] of a dynamic input" : format_help(parameter);
    write_setting(indent, parameter.key, shows_value ? format_yaml(fact->value) : std::string(parameter.example),
                  fact ? std::optional(fact->origin) : std::nullopt, help);
  }

  void write_tensor(const TensorDesc& desc, std::size_t index) {
    // A renamed tensor is found by the name that the model gave it.
    const bool is_renamed = desc.name_origin == Origin::user && !desc.aliases.empty();
    const std::string key = quote(is_renamed ? desc.aliases.back() : desc.name);
    // YAML limits an implicit key to 1,024 characters. A longer one follows '?'.
    constexpr std::size_t kMaximumImplicitKeyLength = 1000;
    const std::string entry = key.size() > kMaximumImplicitKeyLength ? "? " + key + "\n  :" : key + ":";
    write_line(
        fmt::format("  {}  # {} {} {}", entry, index, to_string(desc.dtype), escape_controls(to_string(desc.shape))));
    write_setting(kTensorLevel, "name", quote(desc.name), desc.name_origin, "a name of your own");
  }

  std::string take_text() { return std::move(text_); }

 private:
  std::string text_;
};

void write_input(TemplateWriter& writer, const TensorDesc& input) {
  // Axes have no origin, so any that the shape does not imply are kept.
  if (!input.axes.empty() && input.axes != infer_image_axes(input))
    writer.write_line(fmt::format("{:{}}axes: {}", "", kTensorLevel, quote(input.axes)));
  if (!input.image) return;
  const auto& normalization = input.normalization;
  const InputSpec values =
      normalization ? InputSpec{.mean = normalization->mean, .std = normalization->std} : InputSpec{};
  for_each_parameter_of<InputSpec>([&](const ParameterSpec& parameter, auto member) {
    writer.write_parameter(kTensorLevel, parameter,
                           normalization ? stated(values.*member, normalization->origin) : std::nullopt);
  });
  for_each_parameter_of<ImageMeaning>([&](const ParameterSpec& parameter, auto member) {
    writer.write_parameter(kTensorLevel, parameter, (*input.image).*member);
  });
}

void write_output(TemplateWriter& writer, const std::optional<OutputMeaning>& meaning) {
  constexpr std::string_view kHelp = "what each row holds";
  if (!meaning) return writer.write_setting(kTensorLevel, "columns", "[x1, y1, x2, y2, score, class]", {}, kHelp);
  writer.write_setting(kTensorLevel, "columns", format_yaml(meaning->columns), meaning->origin, kHelp);
  if (meaning->axis)
    writer.write_setting(kTensorLevel, "axis", format_yaml(*meaning->axis), meaning->origin, "of the columns");
}

void write_question(TemplateWriter& writer, const Question& question) {
  if (question.specs.empty()) return writer.write_line("# Open: " + escape_controls(to_string(question)));
  writer.write_line("# Open: " + escape_controls(question.about));
  for (std::size_t index = 0; index < std::min(question.readings.size(), question.specs.size()); ++index) {
    if (question.specs[index].empty()) continue;
    writer.write_line(fmt::format("## For {}:", escape_controls(question.readings[index])));
    for (const std::string& line : question.specs[index]) writer.write_line("# " + escape_controls(line));
  }
  writer.write_line("");
}

}  // namespace

std::string spec_template(const Model& model) {
  TemplateWriter writer;
  writer.write_line("# Settings for this model. Remove the '#' before a setting to specify it.");
  writer.write_line("version: 1\n\ninputs:");
  for (std::size_t index = 0; const TensorDesc& input : model.inputs) {
    writer.write_tensor(input, index++);
    write_input(writer, input);
  }
  writer.write_line("\noutputs:");
  for (std::size_t index = 0; const TensorDesc& output : model.outputs) {
    writer.write_tensor(output, index++);
    write_output(writer, output.meaning);
  }
  writer.write_line("");
  for (const Question& question : model.head.questions) write_question(writer, question);
  for_each_parameter_of<HeadMeaning>([&](const ParameterSpec& parameter, auto member) {
    writer.write_parameter(kTopLevel, parameter, model.head.*member);
  });
  return writer.take_text();
}

}  // namespace npuio

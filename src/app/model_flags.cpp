#include "app/model_flags.hpp"

#include <algorithm>
#include <cctype>

#include "meaning/spec_parser.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio::app {
namespace {

/// A flag's value as a spec file would hold it.
Document to_document(const ParameterSpec& parameter, const std::string& text) {
  const ParameterMember& member = parameter.member;
  if (std::holds_alternative<HeadMember<Anchors>>(member))
    return with_error_context(parameter.key, [&] { return parse_yaml(text); });
  if (std::holds_alternative<ImageMember<Size>>(member)) {
    const auto sides = split(text, 'x');
    if (sides.size() != 2) fail("{}: '{}' is not WIDTHxHEIGHT, such as 640x480", parameter.key, text);
    return Document::array({sides[1], sides[0]});
  }
  const bool is_list = std::holds_alternative<NormalizationMember>(member) ||
                       std::holds_alternative<ImageMember<std::vector<int>>>(member);
  return is_list && !text.empty() ? Document(split(text, ',')) : Document(text);
}

void apply_flag(const ParameterSpec& parameter, const std::string& text, Spec& spec) {
  Document document;
  document[std::string(parameter.key)] = to_document(parameter, text);
  const Spec parsed = parse_spec(document, read_labels);
  overlay(parsed.head, spec.head);
  InputSpec& input = spec.inputs.empty() ? spec.inputs.emplace_back() : spec.inputs.front();
  overlay(parsed.inputs.front().image, input.image);
  if (const auto* member = std::get_if<NormalizationMember>(&parameter.member))
    input.** member = parsed.inputs.front().**member;
}

}  // namespace

std::vector<ModelFlag> list_model_flags(ParameterScope scope) {
  std::vector<ModelFlag> flags;
  for (const ParameterSpec& parameter : get_parameters()) {
    if (parameter.scope != scope) continue;
    ModelFlag& flag = flags.emplace_back();
    flag.name = "--" + std::string(parameter.key);
    std::ranges::replace(flag.name, '_', '-');
    flag.value_name = parameter.value_name;
    flag.help = format_help(parameter);
    // A formula keeps its case.
    if (flag.help.find('=') == std::string::npos) flag.help[0] = static_cast<char>(std::toupper(flag.help[0]));
    flag.apply = [&parameter](const std::string& text, Spec& spec) { apply_flag(parameter, text, spec); };
  }
  return flags;
}

}  // namespace npuio::app

#include "check/findings.hpp"

#include <algorithm>
#include <magic_enum/magic_enum.hpp>

#include "meaning/load.hpp"

namespace npuio {

bool Report::passed() const {
  return std::ranges::count(findings, Severity::note, &Finding::severity) == std::ssize(findings);
}

std::string_view to_string(Severity severity) { return magic_enum::enum_name(severity); }

void sort_findings(Report& report) { std::ranges::stable_sort(report.findings, {}, &Finding::severity); }

void add_pairs(Report& report, const match::Pairing& pairing, const Interface& source, const Interface& compiled) {
  for (const bool is_input : {true, false}) {
    const match::Side& side = is_input ? pairing.inputs : pairing.outputs;
    const auto& from = is_input ? source.inputs : source.outputs;
    const auto& to = is_input ? compiled.inputs : compiled.outputs;
    for (const auto& pair : side.pairs)
      report.pairs.push_back({is_input, from[pair.source], to[pair.compiled], std::string(to_string(pair.basis))});
    for (const auto index : side.missing) report.pairs.push_back({is_input, from[index], std::nullopt, ""});
    for (const auto index : side.added) report.pairs.push_back({is_input, std::nullopt, to[index], ""});
  }
}

void take_source_names(const Report& report, Model& compiled) {
  Spec spec;
  for (const auto& [is_input, source, tensor, basis] : report.pairs) {
    if (!source || !tensor || basis == "position" || source->name == tensor->name ||
        source->name_origin == Origin::generated)
      continue;
    if (is_input) spec.inputs.push_back({.tensor = tensor->name, .name = source->name});
    if (!is_input) spec.outputs.push_back({.tensor = tensor->name, .name = source->name});
  }
  apply_spec(spec, compiled);
}

}  // namespace npuio

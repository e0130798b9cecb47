// The self-test's report, as JSON and as text.
#include <fmt/format.h>

#include <magic_enum/magic_enum.hpp>

#include "app/result_json.hpp"
#include "app/result_text.hpp"
#include "tensor/describe.hpp"

namespace npuio::app {
namespace {

using Rows = std::vector<TextFormatter::Row>;
using verification::CheckStatus;
using verification::SelftestCheck;

void append_tensor_rows(Rows& rows, std::string_view side, std::span<const TensorDesc> tensors) {
  for (const TensorDesc& desc : tensors) {
    std::string strides;
    for (const MemoryDim& dim : desc.memory.value_or(MemoryLayout{}).dims)
      strides += fmt::format("{}{}x{}", strides.empty() ? "" : " ", dim.extent, dim.stride);
    rows.push_back({.cells = {std::string(side), desc.name, to_string(desc.shape), std::string(to_string(desc.dtype)),
                              layout_name(desc), desc.memory ? std::to_string(desc.memory->bytes) : "", strides}});
  }
}

}  // namespace

Json to_json_value(const SelftestResult& result) {
  Json json = {{"passed", result.has_passed()}, {"environment", Json::object()}, {"checks", Json::array()}};
  for (const auto& [key, value] : result.environment) json["environment"][key] = value;
  for (const SelftestCheck& check : result.checks)
    json["checks"].push_back(
        {{"name", check.name}, {"status", magic_enum::enum_name(check.status)}, {"detail", check.detail}});
  json["stages"] = to_json_value(result.stages);
  for (const TensorDesc& desc : result.tensors.inputs) json["inputs"].push_back(to_json_value(desc));
  for (const TensorDesc& desc : result.tensors.outputs) json["outputs"].push_back(to_json_value(desc));
  json["warnings"] = result.warnings;
  return json;
}

std::string format_text(const SelftestResult& result, const TextStyle& style) {
  TextFormatter formatter(style);
  formatter.add_paragraph(result.has_passed() ? "npuio selftest: passed" : "npuio selftest: FAILED", 0,
                          result.has_passed() ? TextAttribute::bold : TextAttribute::red);
  for (const auto& [key, value] : result.environment) formatter.add_paragraph(fmt::format("{}: {}", key, value), 2);
  for (const std::string& warning : result.warnings)
    formatter.add_paragraph("warning: " + warning, 2, TextAttribute::yellow);

  Rows tensors = {{.cells = {"tensor", "name", "shape", "type", "layout", "bytes", "extent x stride"}}};
  append_tensor_rows(tensors, "input", result.tensors.inputs);
  append_tensor_rows(tensors, "output", result.tensors.outputs);
  formatter.add_blank_line();
  formatter.add_table(std::move(tensors));

  formatter.add_blank_line();
  for (const SelftestCheck& check : result.checks) {
    formatter.add_paragraph(fmt::format("{}: {}; {}", magic_enum::enum_name(check.status), check.name, check.detail), 2,
                            check.status == CheckStatus::failed ? TextAttribute::red : TextAttribute::plain);
  }
  formatter.add_blank_line();
  add_stage_table(formatter, result.stages);
  return formatter.take_text();
}

}  // namespace npuio::app

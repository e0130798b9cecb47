// What `npuio diff`, `check` and `verify` print.
#include <fmt/format.h>

#include <algorithm>

#include "app/text_formatter.hpp"
#include "npuio/check.hpp"

namespace npuio {
namespace {

using app::TextAttribute;
using app::TextFormatter;

void add_pairs(TextFormatter& formatter, std::span<const TensorPair> pairs) {
  const auto get_name = [](const std::optional<TensorDesc>& desc) { return desc ? desc->name : "-"; };
  const auto format_type = [](const std::optional<TensorDesc>& desc) {
    return desc ? fmt::format("{} {}", to_string(desc->dtype), to_string(desc->shape)) : "";
  };
  std::vector<TextFormatter::Row> rows = {{{"", "source", "", "compiled", "", "paired by"}, {}}};
  for (const auto& pair : pairs)
    rows.push_back({{pair.is_input ? "in" : "out", get_name(pair.source), format_type(pair.source),
                     get_name(pair.compiled), format_type(pair.compiled), pair.basis},
                    {}});
  formatter.add_table(std::move(rows), 0);
  formatter.add_blank_line();
}

void add_comparisons(TextFormatter& formatter, std::span<const Comparison> comparisons) {
  std::vector<TextFormatter::Row> rows = {{{"output", "cosine", "SNR", "worst error", "saturated", ""}, {}}};
  for (const auto& comparison : comparisons) {
    rows.push_back({{comparison.tensor, fmt::format("{:.5f}", comparison.cosine),
                     fmt::format("{:.1f} dB", comparison.snr), fmt::format("{:.4g}", comparison.worst_error),
                     fmt::format("{:.1f}%", 100 * comparison.saturated), comparison.agrees ? "close" : "differs"},
                    {}});
  }
  formatter.add_table(std::move(rows), 0);
  formatter.add_blank_line();
}

}  // namespace

std::string to_text(const Report& report, const TextStyle& style) {
  TextFormatter formatter(style);
  if (!report.comparisons.empty()) {
    add_comparisons(formatter, report.comparisons);
  } else if (!report.pairs.empty()) {
    add_pairs(formatter, report.pairs);
  }
  for (const auto& [code, severity, tensor, message] : report.findings) {
    constexpr std::array kAttributes = {TextAttribute::red, TextAttribute::yellow, TextAttribute::plain};
    formatter.add_paragraph(fmt::format("{} {}{}{}", to_string(severity), code, tensor.empty() ? "" : ": ", tensor), 0,
                            kAttributes[static_cast<std::size_t>(severity)]);
    formatter.add_paragraph(message, 2, TextAttribute::plain, 0);
  }
  const auto count = [&](Severity severity) {
    return app::format_count(std::ranges::count(report.findings, severity, &Finding::severity), to_string(severity));
  };
  if (!report.findings.empty()) formatter.add_blank_line();
  formatter.add_paragraph(
      fmt::format("{}, {}, {}", count(Severity::error), count(Severity::warning), count(Severity::note)), 0,
      TextAttribute::bold);
  return formatter.take_text();
}

}  // namespace npuio

#pragma once

#include <fmt/format.h>

#include "match/match.hpp"
#include "npuio/check.hpp"

namespace npuio {

template <class... Args>
void add_finding(Report& report, std::string_view code, Severity severity, const std::string& tensor,
                 fmt::format_string<Args...> format, Args&&... args) {
  report.findings.push_back({std::string(code), severity, tensor, fmt::format(format, std::forward<Args>(args)...)});
}

/// Errors first; otherwise in the order found.
void sort_findings(Report& report);

void add_pairs(Report& report, const match::Pairing& pairing, const Interface& source, const Interface& compiled);

}  // namespace npuio

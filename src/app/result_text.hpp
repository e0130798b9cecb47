// The commands' results, as text for a terminal.
#pragma once

#include "app/bench.hpp"
#include "app/pack.hpp"
#include "app/run.hpp"
#include "app/selftest.hpp"
#include "app/text_formatter.hpp"
#include "app/unpack.hpp"

namespace npuio::app {

void add_stage_table(TextFormatter& formatter, std::span<const StageTiming> stages);

std::string format_text(const PackResult& result, const TextStyle& style);
std::string format_text(const UnpackResult& result, const TextStyle& style);
std::string format_text(const RunResult& result, const TextStyle& style);
std::string format_text(const BenchResult& result, const TextStyle& style);
std::string format_text(const SelftestResult& result, const TextStyle& style);
std::string format_text(std::span<const BackendStatus> backends, const TextStyle& style);

}  // namespace npuio::app

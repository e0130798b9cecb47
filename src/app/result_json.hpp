// The commands' results, as `--json` prints them.
#pragma once

#include "app/bench.hpp"
#include "app/json.hpp"
#include "app/pack.hpp"
#include "app/run.hpp"
#include "app/selftest.hpp"
#include "app/unpack.hpp"

namespace npuio::app {

Json to_json_value(const FrameResult& frame);
Json to_json_value(std::span<const StageTiming> stages);

Json to_json_value(const PackResult& result);
Json to_json_value(const UnpackResult& result);
Json to_json_value(const RunResult& result);
Json to_json_value(const BenchResult& result);
Json to_json_value(const SelftestResult& result);
Json to_json_value(std::span<const BackendStatus> backends);

}  // namespace npuio::app

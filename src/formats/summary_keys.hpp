// The vendor fields that `inspect` shows without --verbose.
#pragma once

#include <array>
#include <string_view>

namespace npuio {

constexpr auto kModelSummaryKeys = std::to_array<std::string_view>(
    {"target", "toolkit", "producer", "opset", "blob_version", "shaves", "custom_string"});
constexpr auto kSubgraphSummaryKeys = std::to_array<std::string_view>({"op_types", "nodes", "dpu_fingerprint"});
constexpr auto kTensorSummaryKeys = std::to_array<std::string_view>(
    {"data_id", "fix_point", "round_mode", "first_layer", "graph_scale", "graph_zero_point"});

}  // namespace npuio

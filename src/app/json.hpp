#pragma once

#include <nlohmann/json.hpp>

#include "npuio/model.hpp"

namespace npuio::app {

using Json = nlohmann::ordered_json;

/// ASCII only, so that no name can garble a terminal. Lists of plain values stay on one line.
std::string dump(const Json& json);

/// The shortest decimal that reads back as this float.
double to_shortest_decimal(float value);

Json to_json_value(const TensorDesc& desc);
Json to_json_value(const HeadMeaning& head);
Json to_json_value(const Model& model);

}  // namespace npuio::app

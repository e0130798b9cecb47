// The command-line flags that stand for a spec file's keys.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "heads/parameters.hpp"

namespace npuio::app {

struct ModelFlag {
  std::string name;  ///< such as "--box-units"
  std::string value_name;
  std::string help;
  /// Parses the flag's value into the spec. Throws an Error that names the key if it is invalid.
  std::function<void(const std::string& value, Spec& spec)> apply;
};

std::vector<ModelFlag> list_model_flags(ParameterScope scope);

}  // namespace npuio::app

// The features that CMake's NPUIO_WITHOUT disables.
#pragma once

#include <string_view>

#include "tensor/fail.hpp"

namespace npuio {

consteval bool is_feature_enabled(std::string_view feature) {
  constexpr std::string_view kDisabled = "," NPUIO_WITHOUT ",";
  for (auto offset = kDisabled.find(feature); offset != std::string_view::npos;
       offset = kDisabled.find(feature, offset + 1)) {
    if (kDisabled[offset - 1] == ',' && kDisabled[offset + feature.size()] == ',') return false;
  }
  return true;
}

/// `function`, or null if `feature` is disabled. Nothing then refers to the function, so it is not linked.
template <class Function>
consteval Function* if_feature_enabled(std::string_view feature, Function* function) {
  return is_feature_enabled(feature) ? function : nullptr;
}

template <class Function>
Function& require_feature(Function* function) {
  if (function == nullptr)
    fail(
        "this model needs a format or backend that is disabled in this build; remove it from NPUIO_WITHOUT and rebuild "
        "npuio");
  return *function;
}

}  // namespace npuio

// Loading an RKNN runtime's calls, and checking their results.
#pragma once

#include <string_view>

#include "backends/library.hpp"
#include "backends/rknn/abi.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"

namespace npuio::backends::rknn {

enum class RuntimeKind : std::uint8_t {
  toolkit1,  ///< librknn_api.so
  full,      ///< librknnrt.so
  mini,      ///< librknnmrt.so
};

constexpr Limit kRuntimeBytes{0xFFFFFFFF, "the size in bytes of a model or buffer for the RKNN runtime"};

/// Calls that the runtime lacks are null.
Api load_api(const Library& library, RuntimeKind kind);

/// Throws unless `status` is a success. `target` is the model's chip, for the errors that another chip causes.
void check_status(int status, std::string_view call, std::string_view target = {});

template <class Function>
Function* require_call(Function* function, std::string_view feature) {
  if (function == nullptr)
    fail("this RKNN runtime has no {}; use toolkit2's full runtime, version 1.6 or later", feature);
  return function;
}

}  // namespace npuio::backends::rknn

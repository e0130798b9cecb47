// NCAPI v2's calls, and its devices, which all sessions of a process share.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "backends/library.hpp"

namespace npuio::backends::ncapi {

using Handle = void*;
using Owned = std::unique_ptr<void, std::function<void(Handle)>>;

struct TensorDescriptor {
  std::uint32_t n, c, w, h, total_size, c_stride, w_stride, h_stride;
  std::int32_t data_type;
};
static_assert(sizeof(TensorDescriptor) == 36);

enum Option : std::int16_t {
  kFifoDataType = 2,
  kFifoHostDescriptor = 11,
  kGraphInputDescriptors = 1004,
  kGraphOutputDescriptors = 1005,
};
enum DataType : std::uint8_t { kFp16, kFp32 };
enum FifoType : std::uint8_t { kHostReads, kHostWrites };
constexpr int kLinkError = -2;

/// Throws unless `status` is a success.
void check_status(int status, std::string_view call);

/// Calls a function of the library by name, and checks its status. Enumerations must be passed as `int`.
template <class... Arguments>
void call(const Library& library, const char* name, Arguments... arguments) {
  int (*function)(Arguments...) = nullptr;
  library.require(name, function);
  check_status(function(arguments...), name);
}

/// Releases `handle` with the library's function `destroyer`, which takes its address.
Owned take_ownership(const Library& library, Handle handle, const char* destroyer);

/// A device can be opened only once, and holds several graphs. It is closed when its last user releases it.
Owned acquire_device(const Library& library, int index);

}  // namespace npuio::backends::ncapi

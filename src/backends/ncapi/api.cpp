#include "backends/ncapi/api.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "npuio/session.hpp"

namespace npuio::backends::ncapi {
namespace {

struct SharedDevice {
  // Destroyed from the last to the first, so the device is closed before its handle is freed.
  Owned handle;
  Owned connection;
  int user_count = 0;
};

struct DeviceRegistry {
  std::mutex mutex;                                             ///< also held while a device opens or closes
  std::map<std::pair<std::string, int>, SharedDevice> devices;  ///< by library and index
};

DeviceRegistry& get_registry() {
  static auto& registry = *new DeviceRegistry;  // sessions may outlive static destructors
  return registry;
}

SharedDevice open_device(const Library& library, int index) {
  int (*close)(Handle) = nullptr;
  library.require("ncDeviceClose", close);
  Handle handle = nullptr;
  call(library, "ncDeviceCreate", index, &handle);
  SharedDevice device{take_ownership(library, handle, "ncDeviceDestroy"), nullptr};
  call(library, "ncDeviceOpen", handle);
  device.connection = Owned(handle, close);
  return device;
}

}  // namespace

void check_status(int status, std::string_view call) {
  constexpr int kTimedOut = -6;
  // For the statuses -1 to -15.
  constexpr auto kMeanings = std::to_array<std::string_view>(
      {"the device is busy; close the other program that uses it", "the link to the device failed; plug it in again",
       "memory ran out on the host", "no device was found; plug one in, and check the udev rules",
       "a parameter is invalid; check that the library is NCSDK 2.05 or later",
       "it timed out; plug the device in again",
       "the firmware is missing; put MvNCAPI-*.mvcmd in mvnc/ beside the library",
       "the graph or a FIFO is not allocated; open the session again",
       "the call is not allowed now; open the session again",
       "the graph file is unsupported; compile it with this NCSDK release",
       "the configuration file is unsupported; reinstall NCSDK", "the feature is unsupported; update NCSDK",
       "the device reported an error; check the graph with mvNCCheck",
       "a length is wrong; check the session's warnings", "a handle is invalid; open the session again"});
  if (status == 0) return;
  const bool is_known = status < 0 && status >= -std::ssize(kMeanings);
  const std::string message =
      fmt::format("{} returned {}: {}", call, status, is_known ? kMeanings[-status - 1] : "the code is undocumented");
  if (status == kTimedOut) throw Timeout(message);
  throw Error(message);
}

Owned take_ownership(const Library& library, Handle handle, const char* destroyer) {
  int (*destroy)(Handle*) = nullptr;
  library.require(destroyer, destroy);
  return {handle, [destroy](Handle owned) { destroy(&owned); }};
}

Owned acquire_device(const Library& library, int index) {
  DeviceRegistry& registry = get_registry();
  const std::scoped_lock lock(registry.mutex);
  const std::pair key(library.path(), index);
  auto entry = registry.devices.find(key);
  if (entry == registry.devices.end()) entry = registry.devices.emplace(key, open_device(library, index)).first;
  ++entry->second.user_count;
  return {entry->second.handle.get(), [&registry, entry](Handle /*device*/) {
            const std::scoped_lock release_lock(registry.mutex);
            if (--entry->second.user_count == 0) registry.devices.erase(entry);
          }};
}

}  // namespace npuio::backends::ncapi

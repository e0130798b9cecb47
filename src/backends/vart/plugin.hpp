// The interface between npuio and its VART plug-in. It is plain C data, since VART's C++ ABI varies by release.
#pragma once

#include <cstddef>
#include <cstdint>

namespace npuio::vart_plugin {

struct Graph;
struct Runner;

struct Tensor {
  const char* name;
  std::int32_t batch;
  std::size_t item_bytes;
};

/// A call that fails returns null or false, and last_error() then says why. `side` is 0 for inputs, 1 for outputs.
struct Table {
  /// `settings` are strings "TYPE:KEY=VALUE", with the types b, i, f and s; a null pointer ends them.
  Graph* (*open)(const char* path, const char* runner_library, const char* const* settings);
  void (*close)(Graph*);
  /// A runner records its DPU core in its attrs, and later runners with those attrs use that core. So a runner shares
  /// the attrs of `previous` in its chain, and gets its own if that is null.
  Runner* (*create_runner)(Graph*, const char* subgraph, const Runner* previous);
  void (*destroy_runner)(Runner*);
  /// False past the last tensor.
  bool (*get_tensor)(Runner*, int side, std::size_t index, Tensor*);
  void* (*get_data)(Runner*, int side, std::size_t index, std::int32_t item);
  /// Syncs the inputs, runs, and syncs the outputs.
  bool (*run)(Runner*);
  const char* (*last_error)();
};

/// Beside the plug-in. It tries a graph in a process of its own: FILE LIBRARY COUNT SUBGRAPH... SETTING...
constexpr const char* kProbeProgram = "npuio-vart-probe";

}  // namespace npuio::vart_plugin

extern "C" const npuio::vart_plugin::Table* npuio_vart_plugin_2();

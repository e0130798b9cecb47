// What a session needs of a runtime. Backends start no threads.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <span>

#include "formats/formats.hpp"
#include "npuio/session.hpp"

namespace npuio::backends {

enum Side : std::uint8_t { kInputs, kOutputs };

inline const std::vector<TensorDesc>& get_tensors(const Interface& interface, Side side) {
  return side == kInputs ? interface.inputs : interface.outputs;
}
inline std::vector<TensorDesc>& get_tensors(Interface& interface, Side side) {
  return side == kInputs ? interface.inputs : interface.outputs;
}

/// A tensor's memory: one part, or one for each batch item.
using Parts = std::vector<std::span<std::byte>>;

/// A range of a caller's dma-buf.
struct ExternalMemory {
  int dma_buf = -1;
  std::int64_t offset = 0;       ///< bytes
  std::span<std::byte> mapping;  ///< starts at `offset`
  /// The runtime's own handle for this range. The backend sets it; it is released before the mapping.
  std::shared_ptr<void> runtime_handle;
};

/// One set of buffers. One thread uses it at a time; it takes any lock that it shares with others.
class Bindings {
 public:
  Bindings() = default;
  Bindings(const Bindings&) = delete;
  Bindings& operator=(const Bindings&) = delete;
  virtual ~Bindings() = default;

  /// Syncs the inputs, runs, and syncs the outputs.
  virtual void run() = 0;

  /// Makes `memory` and the next runs those of this shape set. Earlier memory stays allocated.
  virtual void select_shape_set(std::size_t index) { shape_set = index; }

  /// Uses `external` in place of a buffer, until the next call for that tensor. The old buffer stays allocated.
  virtual void import_memory(Side side, std::size_t index, ExternalMemory& external) {
    memory[side][index] = {external.mapping};
  }

  /// Whether the device itself reads and writes imported memory. Otherwise run() accesses it with the CPU.
  [[nodiscard]] virtual bool has_device_access() const { return false; }

  /// By Side and index. Each is at least as large as its tensor in the selected shape set.
  std::array<std::vector<Parts>, 2> memory;
  std::size_t shape_set = 0;

 protected:
  /// Zeroed ordinary memory that lives as long as this object.
  std::span<std::byte> allocate_on_host(std::int64_t bytes);

 private:
  std::vector<Value> host_memory_;
};

struct Capabilities {
  /// The buffers of bind() are the runtime's own, in a device's layout, and every run goes through them.
  bool owns_buffers = false;
  /// Extents may be symbolic, and run_arrays() allocates results of whatever shape the graph computes.
  bool takes_dynamic_shapes = false;
  /// run_arrays() takes the caller's dense arrays, from any number of threads at once.
  bool borrows_arrays = false;
  /// The backend can be opened with SessionOptions::vendor_conversion.
  bool has_vendor_conversion = false;
};

/// A runtime with a model loaded.
class Backend : public std::enable_shared_from_this<Backend> {
 public:
  explicit Backend(Capabilities supported) : capabilities(supported) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Buffers that run in one worker's context. They keep the backend alive. It is thread-safe.
  /// By default they are host arrays for run_arrays().
  virtual std::unique_ptr<Bindings> bind(int worker);

  /// Needs Capabilities::borrows_arrays. An output whose `data` is set is filled in place.
  virtual void run_arrays(std::span<const Value> inputs, std::span<const std::size_t> output_indices,
                          std::span<Value> outputs);

  /// The largest size of a tensor in any shape set.
  [[nodiscard]] std::int64_t get_maximum_bytes(Side side, std::size_t index) const;

  Capabilities capabilities;
  std::vector<Interface> shape_sets;  ///< as the runtime reports them; one, unless the model lists several
  /// Inputs at the end of the list that have a default. One that is not given has the type `unknown`.
  std::size_t optional_input_count = 0;
  int worker_count = 1;
  bool uses_vendor_conversion = false;  ///< as requested, or because the native layout cannot be used
  std::string library_path;
  std::string runtime_version;  ///< empty where the runtime has no call for it

 protected:
  template <class Derived>
  std::shared_ptr<Derived> share_as() {
    return std::static_pointer_cast<Derived>(shared_from_this());
  }
};

struct OpenArguments {
  const LoadedModel& loaded;
  const SessionOptions& options;
  std::shared_ptr<Backend> weight_owner;  ///< of SessionOptions::share_weights
  std::vector<std::string>& warnings;
};

struct BackendHandle {
  std::string_view name;
  std::shared_ptr<Backend> backend;
};

/// Opens the backend that the options name, or else the model's default one. A missing library is reported before
/// any other fault.
BackendHandle open_backend(const OpenArguments& arguments);

/// Whether that backend also runs the CPU's subgraphs of a split model.
bool runs_cpu_subgraphs(const Model& model, const SessionOptions& options);

}  // namespace npuio::backends

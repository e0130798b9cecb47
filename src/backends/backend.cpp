// The default behaviour of a backend.
#include "backends/backend.hpp"

#include <algorithm>
#include <numeric>

#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::backends {
namespace {

/// Fixed-size host arrays, for a runtime that has no buffers of its own.
class HostBindings final : public Bindings {
 public:
  explicit HostBindings(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {
    Interface interface = backend_->shape_sets[0];
    interface.inputs.resize(interface.inputs.size() - backend_->optional_input_count);
    for (const Side side : {kInputs, kOutputs}) {
      for (const TensorDesc& desc : get_tensors(interface, side)) {
        if (!desc.memory)
          fail("{} has no fixed size, so the session cannot own a buffer for it; use run()", describe(desc));
        const std::span bytes = allocate_on_host(desc.layout().bytes);
        memory[side].push_back({bytes});
        values_[side].push_back(Value::view(desc.dtype, desc.fixed_shape(), bytes));
      }
    }
    output_indices_.resize(interface.outputs.size());
    std::iota(output_indices_.begin(), output_indices_.end(), 0);
  }

  void import_memory(Side side, std::size_t index, ExternalMemory& external) override {
    Bindings::import_memory(side, index, external);
    values_[side][index].data = external.mapping.data();
  }

  void run() override { backend_->run_arrays(values_[kInputs], output_indices_, values_[kOutputs]); }

 private:
  std::shared_ptr<Backend> backend_;
  std::array<std::vector<Value>, 2> values_;
  std::vector<std::size_t> output_indices_;
};

}  // namespace

std::span<std::byte> Bindings::allocate_on_host(std::int64_t bytes) {
  const std::span allocation = host_memory_.emplace_back(Value::allocate(DType::uint8, {bytes})).bytes();
  std::ranges::fill(allocation, std::byte{0});
  return allocation;
}

std::unique_ptr<Bindings> Backend::bind(int /*worker*/) { return std::make_unique<HostBindings>(shared_from_this()); }

void Backend::run_arrays(std::span<const Value> /*inputs*/, std::span<const std::size_t> /*output_indices*/,
                         std::span<Value> /*outputs*/) {
  throw std::logic_error("run_arrays() needs Capabilities::borrows_arrays");
}

std::int64_t Backend::get_maximum_bytes(Side side, std::size_t index) const {
  std::int64_t bytes = 0;
  for (const Interface& set : shape_sets) bytes = std::max(bytes, get_tensors(set, side)[index].layout().bytes);
  return bytes;
}

}  // namespace npuio::backends

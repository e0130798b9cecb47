// The runtime's own memory, which the NPU reads and writes in place. rknn_run syncs the caches itself.
#include <algorithm>
#include <limits>
#include <map>

#include "backends/rknn/backend.hpp"

namespace npuio::backends::rknn {
namespace {

/// One tensor's memory objects, by size in bytes. Runtime 1.6.0 misreads a dynamic model's memory that is larger than
/// the tensor, so each size has its own.
class TensorMemories {
 public:
  TensorMemories(std::shared_ptr<Contexts> contexts, Worker& worker)
      : contexts_(std::move(contexts)), worker_(worker) {}
  TensorMemories(const TensorMemories&) = delete;
  TensorMemories& operator=(const TensorMemories&) = delete;

  ~TensorMemories() {
    const std::scoped_lock lock(worker_.mutex);
    for (const auto& [bytes, memory] : memories_) contexts_->api.destroy_mem(worker_.context, memory);
  }

  /// Allocates, or wraps `external` if that is not null, unless there is an object of this size.
  TensorMemory* get_memory(std::int64_t bytes, const ExternalMemory* external) {
    if (const auto found = memories_.find(bytes); found != memories_.end()) return found->second;
    const std::scoped_lock lock(worker_.mutex);
    return memories_[bytes] = external == nullptr ? allocate(bytes) : wrap(bytes, *external);
  }

 private:
  TensorMemory* allocate(std::int64_t bytes) {
    TensorMemory* memory = contexts_->allocate(worker_, bytes);
    if (memory == nullptr)
      fail("the RKNN runtime could not allocate {} bytes; use fewer workers or a shorter queue", bytes);
    std::fill_n(static_cast<std::byte*>(memory->address), bytes, std::byte{0});
    return memory;
  }

  TensorMemory* wrap(std::int64_t bytes, const ExternalMemory& external) {
    constexpr Limit kOffset{std::numeric_limits<std::int32_t>::max(), "the offset into a dma-buf"};
    kOffset.check(external.offset);
    // The runtime takes the address of the dma-buf's start, and adds the offset itself.
    TensorMemory* memory = require_call(contexts_->api.create_mem_from_fd, "import of dma-bufs")(
        worker_.context, external.dma_buf, external.mapping.data() - external.offset, bytes,
        static_cast<std::int32_t>(external.offset));
    if (memory == nullptr) fail("the RKNN runtime could not import the buffer; check that it is a dma-buf");
    return memory;
  }

  std::shared_ptr<Contexts> contexts_;
  Worker& worker_;
  std::map<std::int64_t, TensorMemory*> memories_;
};

class ZeroCopyBindings final : public Bindings {
 public:
  ZeroCopyBindings(std::shared_ptr<RknnBackend> backend, Worker& worker)
      : backend_(std::move(backend)), worker_(worker) {
    for (const Side side : {kInputs, kOutputs}) {
      memory[side].resize(backend_->attrs[0][side].size());
      for (std::size_t index = 0; index < memory[side].size(); ++index)
        tensors_[side].push_back({std::make_unique<TensorMemories>(backend_->contexts, worker_)});
    }
    select_shape_set(0);
  }

  ~ZeroCopyBindings() override {
    const std::scoped_lock lock(worker_.mutex);
    if (worker_.bound == this) worker_.bound = nullptr;
  }

  [[nodiscard]] bool has_device_access() const override { return true; }

  void select_shape_set(std::size_t index) override {
    // All allocations come first, so that a failure leaves the old shape set whole.
    auto selected_memory = memory;
    std::array<std::vector<TensorMemory*>, 2> selected_handles;
    for (const Side side : {kInputs, kOutputs}) {
      for (std::size_t tensor_index = 0; Tensor& tensor : tensors_[side]) {
        const std::int64_t bytes = get_bytes(index, side, tensor_index);
        TensorMemory* handle = selected_handles[side].emplace_back(get_handle(tensor, tensor.external, bytes));
        if (tensor.external == nullptr)
          selected_memory[side][tensor_index] = {std::span(static_cast<std::byte*>(handle->address), bytes)};
        ++tensor_index;
      }
    }
    memory = std::move(selected_memory);
    handles_ = std::move(selected_handles);
    shape_set = index;
    is_attachment_stale_ = true;
  }

  void import_memory(Side side, std::size_t index, ExternalMemory& external) override {
    Tensor& tensor = tensors_[side][index];
    handles_[side][index] = get_handle(tensor, &external, get_bytes(shape_set, side, index));
    tensor.external = &external;
    memory[side][index][0] = external.mapping;
    is_attachment_stale_ = true;
  }

  void run() override {
    const Contexts& contexts = *backend_->contexts;
    const std::scoped_lock lock(worker_.mutex);
    contexts.select_shape_set(worker_, shape_set);
    if (worker_.bound != this || is_attachment_stale_) attach_memory();
    check_status(contexts.api.run(worker_.context, nullptr), "rknn_run");
  }

 private:
  struct Tensor {
    std::unique_ptr<TensorMemories> own;
    ExternalMemory* external = nullptr;
  };

  [[nodiscard]] std::int64_t get_bytes(std::size_t set, Side side, std::size_t index) const {
    return get_tensors(backend_->shape_sets[set], side)[index].layout().bytes;
  }

  TensorMemory* get_handle(Tensor& tensor, ExternalMemory* external, std::int64_t bytes) {
    if (external == nullptr) return tensor.own->get_memory(bytes, nullptr);
    if (!external->runtime_handle)
      external->runtime_handle = std::make_shared<TensorMemories>(backend_->contexts, worker_);
    return static_cast<TensorMemories*>(external->runtime_handle.get())->get_memory(bytes, external);
  }

  void attach_memory() {
    worker_.bound = nullptr;
    for (const Side side : {kInputs, kOutputs}) {
      for (std::size_t index = 0; index < handles_[side].size(); ++index) {
        TensorAttr attr = backend_->attrs[shape_set][side][index].native.value();
        attr.pass_through = side == kInputs ? 1 : 0;
        check_status(backend_->contexts->api.set_io_mem(worker_.context, handles_[side][index], &attr),
                     "rknn_set_io_mem");
      }
    }
    worker_.bound = this;
    is_attachment_stale_ = false;
  }

  std::shared_ptr<RknnBackend> backend_;
  Worker& worker_;
  std::array<std::vector<Tensor>, 2> tensors_;
  std::array<std::vector<TensorMemory*>, 2> handles_;  ///< of the selected shape set
  bool is_attachment_stale_ = true;
};

}  // namespace

std::unique_ptr<Bindings> make_zero_copy_bindings(std::shared_ptr<RknnBackend> backend, Worker& worker) {
  return std::make_unique<ZeroCopyBindings>(std::move(backend), worker);
}

}  // namespace npuio::backends::rknn

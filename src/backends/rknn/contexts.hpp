// The contexts of one RKNN model, one for each worker.
#pragma once

#include <deque>
#include <mutex>

#include "backends/backend.hpp"
#include "backends/rknn/reconcile.hpp"

namespace npuio::backends::rknn {

/// A context is not thread-safe: every call on it, allocation included, holds its mutex.
struct Worker {
  std::mutex mutex;
  Context context = 0;
  bool is_open = false;
  std::optional<std::size_t> shape_set;  ///< of a dynamic model, once it is set
  const Bindings* bound = nullptr;       ///< whose memory the context uses now
};

class Contexts {
 public:
  /// `weight_owner` may be null.
  Contexts(const Library& library, const OpenArguments& arguments, std::shared_ptr<Contexts> weight_owner);
  Contexts(const Contexts&) = delete;
  Contexts& operator=(const Contexts&) = delete;
  ~Contexts();

  [[nodiscard]] int get_worker_count() const { return static_cast<int>(workers_.size()); }
  /// A worker's context is created when it is first needed.
  Worker& open_worker(int index);

  /// The attributes of every tensor, by shape set and Side. Call it once, before any other thread uses a worker.
  std::vector<std::array<std::vector<TensorAttrs>, 2>> query_tensors(std::span<const Interface> shape_sets);
  [[nodiscard]] std::string query_version();

  /// These need the worker's mutex. The first does nothing for a static model.
  void select_shape_set(Worker& worker, std::size_t index) const;
  /// Null if the runtime cannot allocate.
  [[nodiscard]] TensorMemory* allocate(const Worker& worker, std::int64_t bytes) const;

  const RuntimeKind kind;
  const Api api;
  const std::int64_t batch_factor;  ///< the compiler's rknn_batch_size

 private:
  void choose_cores(const SessionOptions& options);
  void choose_device(int index);
  void load_custom_operators(const SessionOptions& options);
  Context create_context(int index);
  void configure_context(Context context, int index);
  [[nodiscard]] std::optional<TensorAttr> query_attr(Query query, std::size_t index) const;
  [[nodiscard]] std::vector<TensorAttr> make_shape_request(const Interface& shape_set) const;

  std::string target_;
  bool is_dynamic_;
  bool duplicates_contexts_;
  std::uint32_t init_flags_;
  std::vector<std::uint32_t> core_masks_;
  int batch_core_count_ = 1;
  std::string device_id_;
  std::shared_ptr<Contexts> weight_owner_;
  std::string model_bytes_;
  std::vector<CustomOperator> custom_operators_;
  std::vector<std::vector<TensorAttr>> shape_requests_;  ///< by shape set; empty unless the model is dynamic
  std::deque<Worker> workers_;
};

}  // namespace npuio::backends::rknn

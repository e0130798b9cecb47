#pragma once

#include <mutex>

#include "session/buffer_request.hpp"
#include "tensor/fail.hpp"

namespace npuio {

/// It does not refer to its session, which can therefore own one.
class InferRequest::State {
 public:
  State(const std::shared_ptr<session::SessionContext>& context, int worker_index)
      : worker(worker_index), request_(std::make_unique<session::BufferRequest>(context, worker_index)) {}

  /// Calls `work` with the request, one thread at a time.
  template <class Work>
  decltype(auto) with_request(const Work& work) {
    const std::scoped_lock lock(mutex_);
    if (!request_) session::throw_closed();
    return work(*request_);
  }

  /// Waits for a call in progress, and releases everything that no view refers to.
  void close() {
    const std::scoped_lock lock(mutex_);
    request_.reset();
  }

  const int worker;

 private:
  std::mutex mutex_;
  std::unique_ptr<session::BufferRequest> request_;
};

}  // namespace npuio

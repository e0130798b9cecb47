// A bounded number of requests, the workers that run them, and the thread that delivers results in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "session/request.hpp"

namespace npuio::session {

class Queue : public std::enable_shared_from_this<Queue> {
 public:
  using Work = std::function<void(Request&)>;
  using Finish = std::function<Result(Request&)>;

  Queue(std::shared_ptr<SessionContext> context, const SessionOptions& options);

  [[nodiscard]] int get_depth() const { return depth_; }

  /// Waits for a slot, and does `work` with its request on this thread.
  void run(const Work& work);

  /// Waits for a slot and does `fill` with its request on this thread. A worker then does `finish`, whose result goes
  /// to `callback`.
  void submit(const Work& fill, Finish finish, Callback callback);

  /// Waits for the requests in flight and their callbacks, unless a callback is the caller.
  void close();

 private:
  enum class CallKind : std::uint8_t { synchronous, asynchronous };
  /// One slot of the queue, with the request that it runs.
  struct Lease {
    std::size_t worker = 0;
    std::shared_ptr<Request> request;
  };
  struct Job {
    std::uint64_t sequence_number;
    Lease lease;
    Finish finish;
    Callback callback;
  };
  struct Outcome {
    Callback callback;
    Result result;
    std::exception_ptr error;
  };
  /// One worker's context, with its requests and its thread. Both are made when first needed.
  struct Worker {
    std::vector<std::shared_ptr<Request>> free_requests;
    std::deque<Job> waiting;
    int lease_count = 0;
    std::thread thread;
  };

  Lease acquire_slot(CallKind kind);
  std::optional<Lease> drop_oldest();
  void release_slot(Lease lease);
  void run_worker(std::size_t worker);
  void deliver_outcomes();

  std::shared_ptr<SessionContext> context_;
  int depth_;
  std::optional<std::chrono::milliseconds> timeout_;
  bool drops_oldest_;

  std::mutex mutex_;
  std::condition_variable slot_available_;
  std::condition_variable job_available_;
  std::condition_variable outcome_available_;
  std::vector<Worker> workers_;
  int lease_count_ = 0;
  bool is_closed_ = false;
  std::uint64_t submitted_count_ = 0;
  std::uint64_t delivered_count_ = 0;
  std::map<std::uint64_t, Outcome> finished_;  ///< by job; a dropped one's has no callback
  std::deque<Outcome> dropped_;
  std::int64_t undelivered_count_ = 0;  ///< outcomes in both lists that have a callback
  std::thread callback_thread_;
  std::thread::id callback_thread_id_;
  bool is_callback_thread_running_ = false;
};

}  // namespace npuio::session

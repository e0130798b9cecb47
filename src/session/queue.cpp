#include "session/queue.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tensor/fail.hpp"

namespace npuio::session {

Queue::Queue(std::shared_ptr<SessionContext> context, const SessionOptions& options)
    : context_(std::move(context)),
      depth_(options.queue_depth > 0 ? options.queue_depth : 2 * context_->backend->worker_count),
      timeout_(options.timeout),
      drops_oldest_(options.drop_oldest),
      workers_(context_->backend->worker_count) {}

Queue::Lease Queue::acquire_slot(CallKind kind) {
  const bool is_asynchronous = kind == CallKind::asynchronous;
  std::unique_lock lock(mutex_);
  // Slow callbacks hold new requests back, so that results do not pile up. A callback must not wait for itself.
  constexpr int kSpareOutcomes = 64;
  const bool waits_for_callbacks = is_asynchronous && std::this_thread::get_id() != callback_thread_id_;
  std::optional<Lease> reclaimed;
  const auto has_free_slot = [&] {
    if (is_closed_) return true;
    if (waits_for_callbacks && undelivered_count_ >= depth_ + kSpareOutcomes) return false;
    if (lease_count_ < depth_) return true;
    if (drops_oldest_ && is_asynchronous) reclaimed = drop_oldest();
    return reclaimed.has_value();
  };
  if (!timeout_) {
    slot_available_.wait(lock, has_free_slot);
  } else if (!slot_available_.wait_for(lock, *timeout_, has_free_slot)) {
    throw Timeout(
        fmt::format("the queue of {} requests stayed full for {} ms; submit more slowly, or allow dropping the oldest",
                    depth_, timeout_->count()));
  }
  if (reclaimed) return std::move(*reclaimed);
  if (is_closed_) throw_closed();

  const auto worker = std::ranges::min_element(workers_, {}, &Worker::lease_count);
  Lease lease{static_cast<std::size_t>(worker - workers_.begin()), nullptr};
  ++worker->lease_count;
  ++lease_count_;
  if (!worker->free_requests.empty()) {
    lease.request = std::move(worker->free_requests.back());
    worker->free_requests.pop_back();
    return lease;
  }
  lock.unlock();
  try {
    lease.request = make_request(context_, static_cast<int>(lease.worker));
  } catch (...) {
    release_slot(lease);
    throw;
  }
  return lease;
}

std::optional<Queue::Lease> Queue::drop_oldest() {
  const auto worker = std::ranges::min_element(workers_, {}, [](const Worker& each) {
    return each.waiting.empty() ? ~std::uint64_t{0} : each.waiting.front().sequence_number;
  });
  if (worker->waiting.empty()) return std::nullopt;
  Job job = std::move(worker->waiting.front());
  worker->waiting.pop_front();
  finished_[job.sequence_number] = {};
  dropped_.push_back(
      {std::move(job.callback),
       {},
       std::make_exception_ptr(Dropped("the request was dropped for a newer one, as the queue was full"))});
  ++undelivered_count_;
  outcome_available_.notify_all();
  return std::move(job.lease);
}

void Queue::release_slot(Lease lease) {
  const std::scoped_lock lock(mutex_);
  Worker& worker = workers_[lease.worker];
  if (lease.request) worker.free_requests.push_back(std::move(lease.request));
  --worker.lease_count;
  --lease_count_;
  slot_available_.notify_all();
}

void Queue::run(const Work& work) {
  const Lease lease = acquire_slot(CallKind::synchronous);
  try {
    work(*lease.request);
  } catch (...) {
    release_slot(lease);
    throw;
  }
  release_slot(lease);
}

void Queue::submit(const Work& fill, Finish finish, Callback callback) {
  Lease lease = acquire_slot(CallKind::asynchronous);
  try {
    fill(*lease.request);
    const std::scoped_lock lock(mutex_);
    if (is_closed_) throw_closed();
    Worker& worker = workers_[lease.worker];
    // Threads share ownership, since the last session may go away inside a callback.
    if (!worker.thread.joinable()) worker.thread = std::thread(&Queue::run_worker, shared_from_this(), lease.worker);
    if (!callback_thread_.joinable()) {
      callback_thread_ = std::thread(&Queue::deliver_outcomes, shared_from_this());
      callback_thread_id_ = callback_thread_.get_id();
      is_callback_thread_running_ = true;
    }
    worker.waiting.push_back({submitted_count_++, lease, std::move(finish), std::move(callback)});
    job_available_.notify_all();
    if (drops_oldest_) slot_available_.notify_all();
  } catch (...) {
    release_slot(std::move(lease));
    throw;
  }
}

void Queue::run_worker(std::size_t worker) {
  std::deque<Job>& waiting = workers_[worker].waiting;
  while (true) {
    std::unique_lock lock(mutex_);
    job_available_.wait(lock, [&] { return is_closed_ || !waiting.empty(); });
    if (waiting.empty()) return;
    Job job = std::move(waiting.front());
    waiting.pop_front();
    lock.unlock();

    Outcome outcome{std::move(job.callback), {}, nullptr};
    try {
      outcome.result = job.finish(*job.lease.request);
    } catch (...) {
      outcome.error = std::current_exception();
    }
    release_slot(std::move(job.lease));
    lock.lock();
    finished_[job.sequence_number] = std::move(outcome);
    ++undelivered_count_;
    outcome_available_.notify_all();
  }
}

void Queue::deliver_outcomes() {
  std::unique_lock lock(mutex_);
  while (true) {
    outcome_available_.wait(lock, [&] {
      return !dropped_.empty() || finished_.contains(delivered_count_) ||
             (is_closed_ && delivered_count_ == submitted_count_);
    });
    Outcome outcome;
    if (!dropped_.empty()) {
      outcome = std::move(dropped_.front());
      dropped_.pop_front();
    } else if (delivered_count_ < submitted_count_) {
      outcome = std::move(finished_.extract(delivered_count_++).mapped());
    } else {
      break;
    }
    if (!outcome.callback) continue;
    --undelivered_count_;
    slot_available_.notify_all();
    lock.unlock();
    try {
      outcome.callback(std::move(outcome.result), outcome.error);
    } catch (const std::exception& error) {
      context_->warn(fmt::format("a callback threw an exception: {}", error.what()));
    }
    outcome = {};
    lock.lock();
  }
  is_callback_thread_running_ = false;
  slot_available_.notify_all();
}

void Queue::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  std::vector<std::thread> threads;
  for (Worker& worker : workers_) threads.push_back(std::move(worker.thread));
  const bool is_in_callback = std::this_thread::get_id() == callback_thread_id_;
  if (is_in_callback && callback_thread_.joinable()) callback_thread_.detach();
  threads.push_back(std::move(callback_thread_));
  for (auto* condition : {&slot_available_, &job_available_, &outcome_available_}) condition->notify_all();
  slot_available_.wait(lock, [&] { return lease_count_ == 0 && (is_in_callback || !is_callback_thread_running_); });
  std::vector<std::shared_ptr<Request>> requests;
  for (Worker& worker : workers_)
    std::ranges::move(std::exchange(worker.free_requests, {}), std::back_inserter(requests));
  lock.unlock();
  for (std::thread& thread : threads) {
    if (thread.joinable()) thread.join();
  }
}

}  // namespace npuio::session

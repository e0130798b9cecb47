// The session and its queue, on the fake RKNN runtime. These also run under ThreadSanitizer.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <latch>
#include <thread>

#include "fake_runtime.hpp"

namespace npuio {
namespace {

using test::FakeRuntime;

/// The fake runtime's first output element is the first input element.
Feed make_feed(int level) {
  const Value pixels = Value::allocate(DType::uint8, {1, 256, 256, 3});
  std::ranges::fill(pixels.as<std::uint8_t>(), level);
  return {{"images", pixels}};
}

int get_level(const std::vector<Value>& outputs) {
  return static_cast<int>(std::lround(outputs[0].as<float>()[0] * 255));
}

class Sessions : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_EQ(runtime.take_faults(), "");
    EXPECT_EQ(runtime.get_live_handle_count(), 0);
  }
  FakeRuntime runtime{300};
};

TEST_F(Sessions, ThreadsGetTheirOwnResults) {
  const InferenceSession session = runtime.open();
  std::vector<std::jthread> threads;
  threads.reserve(6);
  for (int thread = 0; thread < 6; ++thread) {
    threads.emplace_back([&, thread] {
      for (int level = thread * 20; level < (thread * 20) + 10; ++level) {
        EXPECT_EQ(get_level(level % 2 == 0 ? session.run({}, make_feed(level))
                                           : session.run_async({}, make_feed(level)).get().outputs),
                  level);
      }
    });
  }
}

TEST_F(Sessions, ClosingDeliversEveryCallbackInOrder) {
  std::vector<int> seen;
  {
    const InferenceSession session = runtime.open();
    for (int level = 0; level < 40; ++level) {
      session.run_async({}, make_feed(level), [&](const Result& result, const std::exception_ptr&) {
        seen.push_back(get_level(result.outputs));
      });
    }
  }
  ASSERT_EQ(seen.size(), 40);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
}

TEST_F(Sessions, ClosingWhileOthersSubmitRejectsOrFinishesEach) {
  const InferenceSession session = runtime.open();
  std::atomic<int> accepted = 0;
  std::atomic<int> finished = 0;
  {
    std::latch started(3);
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int thread = 0; thread < 3; ++thread) {
      threads.emplace_back([&] {
        started.count_down();
        EXPECT_THROW(for (;; ++accepted) session.run_async(
                         {}, make_feed(1), [&](const Result&, const std::exception_ptr&) { ++finished; }),
                     Error);
      });
    }
    started.wait();
    while (finished < 10) std::this_thread::yield();
    session.close();
  }
  EXPECT_EQ(accepted, finished);
}

TEST_F(Sessions, APipelineKeepsOrder) {
  Pipeline pipeline(runtime.open(), 4);
  int next = 0;
  for (int level = 0; level < 30; ++level) {
    if (const auto outputs = pipeline.push(make_feed(level))) {
      EXPECT_EQ(get_level(*outputs), next++);
    }
  }
  while (const auto outputs = pipeline.pop()) EXPECT_EQ(get_level(*outputs), next++);
  EXPECT_EQ(next, 30);
}

TEST_F(Sessions, AFullQueueDropsOnlyWaitingRequests) {
  const FakeRuntime slow(20000);
  const InferenceSession session = slow.open({.workers = 1, .queue_depth = 2, .drop_oldest = true});
  std::vector<std::future<Result>> results;
  results.reserve(12);
  for (int level = 0; level < 12; ++level) results.push_back(session.run_async({}, make_feed(level)));
  int dropped = 0;
  for (int level = 0; level < 11; ++level) {
    try {
      EXPECT_EQ(get_level(results[level].get().outputs), level);
    } catch (const Dropped&) {
      ++dropped;
    }
  }
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(get_level(results.back().get().outputs), 11);
}

TEST_F(Sessions, BuffersOutliveTheirSession) {
  const Buffer output = [&] {
    const InferenceSession session = runtime.open();
    std::ranges::fill(session.input_buffers()[0].data(0), std::byte{7});
    session.run_buffers();
    return session.output_buffers()[0];
  }();
  EXPECT_EQ(output.data(0).back(), std::byte{7});
}

TEST_F(Sessions, RequestsRunInParallelOnTheirOwnWorkers) {
  const InferenceSession session = runtime.open({.queue_depth = 1});
  std::vector<InferRequest> requests;
  std::vector<std::jthread> threads;
  for (int worker = 0; worker < 3; ++worker) {
    const InferRequest request = requests.emplace_back(session.create_infer_request());
    EXPECT_EQ(request.worker(), worker);
    threads.emplace_back([request, worker] {
      for (int level = worker * 20; level < (worker * 20) + 10; ++level) {
        std::ranges::fill(request.input_buffers()[0].data(0), static_cast<std::byte>(level));
        request.run();
        EXPECT_EQ(request.output_buffers()[0].data(0).back(), static_cast<std::byte>(level));
      }
    });
  }
}

TEST_F(Sessions, ClosingStopsRequestsAndKeepsTheirBuffers) {
  const InferenceSession session = runtime.open({.queue_depth = 1});
  const InferRequest idle = session.create_infer_request();
  const InferRequest busy = session.create_infer_request();
  const Buffer input = idle.input_buffers()[0];
  EXPECT_EQ(get_level(session.run({}, make_feed(9))), 9);
  std::atomic<int> run_count = 0;
  const std::jthread thread([&] { EXPECT_THROW(for (;; ++run_count) busy.run(), Error); });
  while (run_count < 3) std::this_thread::yield();
  session.close();
  EXPECT_THROW(idle.run(), Error);
  EXPECT_THROW(static_cast<void>(session.create_infer_request()), Error);
  EXPECT_EQ(input.data(0).back(), std::byte{0});
}

}  // namespace
}  // namespace npuio

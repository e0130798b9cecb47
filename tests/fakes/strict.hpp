// What the fake runtimes share. Tests configure them through the environment:
//   FAKE_TENSORS   the tensors that the runtime reports, in the fake's own format
//   FAKE_FAIL      "FUNCTION CODE": that function returns that code
//   FAKE_LATENCY   microseconds that a run takes
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

/// Records a misuse of the API, and fails the call.
#define REQUIRE(condition) \
  if (!(condition)) return strict::record_fault(__func__, #condition)

#define INJECT_FAILURE() \
  if (const int code = strict::get_injected_status(__func__)) return code

namespace strict {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Clock = std::chrono::steady_clock;

std::mutex log_mutex;
std::string faults;
std::string events;
std::atomic<int> live_handle_count;  ///< handles and buffers not yet released
std::atomic<std::int64_t> busy_nanoseconds;

[[maybe_unused]] std::istringstream read_setting(const char* name) {
  const char* value = secure_getenv(name);
  return std::istringstream(value == nullptr ? "" : value);
}

[[maybe_unused]] int record_fault(const char* function, const char* condition) {
  const std::scoped_lock lock(log_mutex);
  faults += std::string(function) + ": " + condition + "\n";
  return -5;
}

[[maybe_unused]] int get_injected_status(std::string_view function) {
  const char* value = secure_getenv("FAKE_FAIL");
  const std::string_view text = value == nullptr ? "" : value;
  return text.starts_with(function) && text[function.size()] == ' '
             ? static_cast<int>(std::strtol(&text[function.size()], nullptr, 10))
             : 0;
}

/// Records a call that a test may want to see.
[[maybe_unused]] void log_event(const std::string& name, const std::string& value) {
  const std::scoped_lock lock(log_mutex);
  events += name + " " + value + "\n";
}

/// Does `work`, and returns when the latency has passed since its start.
template <class Work>
void simulate_latency(const Work& work) {
  const char* value = secure_getenv("FAKE_LATENCY");
  const auto start = Clock::now();
  work();
  if (value == nullptr) return;
  std::this_thread::sleep_until(start + std::chrono::microseconds(std::strtol(value, nullptr, 10)));
  busy_nanoseconds += std::chrono::nanoseconds(Clock::now() - start).count();
}

/// The result is valid until the next call.
const char* take_log(std::string& log) {
  static std::string taken;
  const std::scoped_lock lock(log_mutex);
  taken = std::exchange(log, {});
  return taken.c_str();
}

/// The known function: output number `index` repeats the input's bytes, starting `2 * index` bytes in.
[[maybe_unused]] void compute_fake_output(std::span<const std::uint8_t> input, std::size_t index,
                                          std::span<std::uint8_t> output) {
  for (std::size_t done = 0; done < output.size();) {
    const auto rest = input.subspan((done + (2 * index)) % input.size());
    const std::size_t count = std::min(rest.size(), output.size() - done);
    std::copy_n(rest.data(), count, &output[done]);
    done += count;
  }
}

}  // namespace
}  // namespace strict

// NOLINTBEGIN(misc-definitions-in-headers): each library includes this once.
EXPORT const char* fake_take_faults() { return strict::take_log(strict::faults); }
EXPORT const char* fake_take_events() { return strict::take_log(strict::events); }
EXPORT int fake_get_live_handle_count() { return strict::live_handle_count; }
EXPORT std::int64_t fake_get_busy_nanoseconds() { return strict::busy_nanoseconds; }
// NOLINTEND(misc-definitions-in-headers)

#pragma once

#include <dlfcn.h>

#include <cstdlib>

#include "npuio/session.hpp"

namespace npuio::test {

/// The fake RKNN runtime, set up for the demo model. Make it while no session is open.
class FakeRuntime {
 public:
  /// A negative latency, in microseconds, means none.
  explicit FakeRuntime(int latency) {
    // NOLINTBEGIN(concurrency-mt-unsafe)
    setenv("FAKE_TENSORS",
           "3 1 0 "
           "0 0 images 1 2 2 0 -128 0.003921569 196608 196608 256 196608 4 1 256 256 3 "
           "1 2 2 0 -128 0.003921569 196608 196608 256 196608 4 1 256 256 3 3 0 255 0 255 0 255 "
           "0 1 output0 3 2 2 0 -128 0.003921569 28672 28672 0 28672 3 1 7 4096 "
           "3 2 2 0 -128 0.003921569 28672 28672 0 28672 3 1 7 4096 0",
           1);
    setenv("FAKE_LATENCY", std::to_string(latency).c_str(), 1);
    if (latency < 0) unsetenv("FAKE_LATENCY");
    // NOLINTEND(concurrency-mt-unsafe)
  }

  [[nodiscard]] InferenceSession open(SessionOptions options = {}) const {
    options.library = path_;
    return InferenceSession(NPUIO_SOURCE_DIR "/examples/demo/model.rknn", options);
  }

  [[nodiscard]] std::string take_faults() const { return call<const char*>("fake_take_faults"); }
  [[nodiscard]] int get_live_handle_count() const { return call<int>("fake_get_live_handle_count"); }
  [[nodiscard]] std::int64_t get_busy_nanoseconds() const { return call<std::int64_t>("fake_get_busy_nanoseconds"); }

 private:
  template <class Returned>
  Returned call(const char* name) const {
    return reinterpret_cast<Returned (*)()>(dlsym(library_, name))();
  }

  const char* path_ = NPUIO_RKNN_FAKE;
  void* library_ = dlopen(path_, RTLD_NOW);
};

}  // namespace npuio::test

#pragma once

#include "bindings.hpp"

namespace npuio::python {

/// Releases the GIL in its destructor, because callbacks still in flight need it.
class Session {
 public:
  explicit Session(InferenceSession opened) : session_(std::make_unique<InferenceSession>(std::move(opened))) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {  // NOLINT(bugprone-exception-escape)
    without_gil([this] { session_.reset(); });
  }

  const InferenceSession& operator*() const { return *session_; }
  const InferenceSession* operator->() const { return session_.get(); }

 private:
  std::unique_ptr<InferenceSession> session_;
};

SessionOptions parse_session_options(const nb::dict& keywords);

void bind_buffers(nb::module_& module);

}  // namespace npuio::python

#pragma once

#include <deque>

#include "session/port.hpp"
#include "tensor/fail.hpp"

namespace npuio::session {

/// What all requests of a session share. Ports are in the session's order.
struct SessionContext {
  std::string_view backend_name;
  std::shared_ptr<backends::Backend> backend;
  std::array<std::deque<Port>, 2> ports;
  std::array<std::vector<std::size_t>, 2> backend_indices;  ///< each port's index in the backend's lists
  WarningHandler warn;
};

[[noreturn]] inline void throw_closed() { fail("the session is closed; open a new one"); }

}  // namespace npuio::session

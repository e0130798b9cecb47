// Requests on a backend that takes dense arrays of any allowed shape.
#pragma once

#include "session/request.hpp"

namespace npuio::session {

/// It holds copies of its inputs, so that it can wait in the queue.
std::shared_ptr<Request> make_array_request(std::shared_ptr<SessionContext> context);

/// A synchronous run with no request: the backend reads the caller's arrays in place.
void run_on_borrowed_arrays(SessionContext& context, std::span<const Value> inputs,
                            std::span<const std::size_t> output_indices, std::span<Value> outputs);

}  // namespace npuio::session

// One inference's inputs and outputs, on any backend.
#pragma once

#include <memory>

#include "session/context.hpp"

namespace npuio::session {

/// One thread uses it at a time.
class Request {
 public:
  Request() = default;
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  virtual ~Request() = default;

  /// Consumes the values, which are in the ports' order.
  virtual void write_inputs(std::span<const Value> inputs) = 0;
  virtual Placement write_frame(const FrameRequest& frame, const Preprocessor& preprocessor) = 0;
  virtual void run() = 0;
  virtual void read_outputs(std::span<const std::size_t> output_indices, std::span<Value> outputs) = 0;
  virtual Found decode_outputs(const Decoder& decoder, const Placement& placement) = 0;
};

/// Arrays of any allowed shape where the backend takes dynamic shapes; otherwise fixed buffers.
std::shared_ptr<Request> make_request(const std::shared_ptr<SessionContext>& context, int worker);

/// For each of a decoder's outputs, the index of the port that holds it.
std::vector<std::size_t> find_decoder_ports(const Decoder& decoder, const std::deque<Port>& ports);

/// Whether a buffer for one descriptor holds the same values under the other.
bool have_same_representation(const TensorDesc& first, const TensorDesc& second);

}  // namespace npuio::session

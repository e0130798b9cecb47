#include "session/request.hpp"

#include <algorithm>

#include "session/array_request.hpp"
#include "session/buffer_request.hpp"
#include "tensor/fail.hpp"

namespace npuio::session {

std::shared_ptr<Request> make_request(const std::shared_ptr<SessionContext>& context, int worker) {
  if (context->backend->capabilities.takes_dynamic_shapes) return make_array_request(context);
  return std::make_shared<BufferRequest>(context, worker);
}

std::vector<std::size_t> find_decoder_ports(const Decoder& decoder, const std::deque<Port>& ports) {
  if (decoder.outputs().size() != ports.size()) {
    fail("the decoder reads {} outputs, and the session has {}; make it from session.native().outputs",
         decoder.outputs().size(), ports.size());
  }
  std::vector<std::size_t> indices;
  for (const TensorDesc& desc : decoder.outputs()) {
    const auto named = std::ranges::find_if(ports, [&](const Port& port) {
      return port.get_node().desc.name == desc.name || port.get_native(0).name == desc.name;
    });
    indices.push_back(named == ports.end() ? indices.size() : named - ports.begin());
  }
  return indices;
}

bool have_same_representation(const TensorDesc& first, const TensorDesc& second) {
  return first.dtype == second.dtype && first.shape == second.shape && first.memory == second.memory &&
         first.quantization == second.quantization;
}

}  // namespace npuio::session

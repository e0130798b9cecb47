#include "session/infer_request.hpp"

#include "session/state.hpp"

namespace npuio {

using session::BufferRequest;

InferRequest::InferRequest(std::shared_ptr<InferenceSession::State> session, std::shared_ptr<State> state)
    : session_(std::move(session)), state_(std::move(state)) {}

int InferRequest::worker() const { return state_->worker; }

std::vector<Buffer> InferRequest::input_buffers() const {
  return state_->with_request([](BufferRequest& request) { return request.get_buffers(backends::kInputs); });
}

std::vector<Buffer> InferRequest::output_buffers() const {
  return state_->with_request([](BufferRequest& request) { return request.get_buffers(backends::kOutputs); });
}

void InferRequest::select_shape_set(std::size_t index) const {
  state_->with_request([&](BufferRequest& request) { request.select_shape_set(index); });
}

void InferRequest::import_buffer(std::string_view name, int dma_buf, std::int64_t offset) const {
  const auto port = session_->find_port(name);
  state_->with_request(
      [&](BufferRequest& request) { request.import_buffer(port.first, port.second, dma_buf, offset); });
}

void InferRequest::run() const {
  state_->with_request([](BufferRequest& request) { request.run(); });
}

}  // namespace npuio

#include "session/buffer_request.hpp"

#include <algorithm>

#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::session {

using backends::kInputs;
using backends::kOutputs;
using backends::Parts;
using backends::Side;

BufferRequest::BufferRequest(std::shared_ptr<SessionContext> context, int worker)
    : context_(std::move(context)), bindings_(context_->backend->bind(worker)) {}

const Parts& BufferRequest::get_parts(Side side, std::size_t port) const {
  return bindings_->memory[side][context_->backend_indices[side][port]];
}

TensorDesc BufferRequest::describe_part(Side side, std::size_t port, std::size_t shape_set) const {
  const TensorDesc& native = context_->ports[side][port].get_native(shape_set);
  return get_parts(side, port).size() == 1 ? native : describe_batch_item(native);
}

std::size_t BufferRequest::find_shape_set(std::span<const Value> inputs) const {
  const auto& ports = context_->ports[kInputs];
  std::size_t furthest_port = 0;
  for (std::size_t set = 0; set < context_->backend->shape_sets.size(); ++set) {
    std::size_t port = 0;
    while (port < ports.size() && ports[port].accepts(inputs[port], set)) ++port;
    if (port == ports.size()) return set;
    furthest_port = std::max(furthest_port, port);
  }
  ports[furthest_port].throw_type_mismatch(inputs[furthest_port]);
}

void BufferRequest::select_shape_set(std::size_t index) {
  const std::size_t set_count = context_->backend->shape_sets.size();
  if (index >= set_count) fail("the model has {} shape sets, so there is no set {}", set_count, index);
  if (index != bindings_->shape_set) bindings_->select_shape_set(index);
}

void BufferRequest::write_inputs(std::span<const Value> inputs) {
  select_shape_set(find_shape_set(inputs));
  auto& ports = context_->ports[kInputs];
  for (std::size_t port = 0; port < ports.size(); ++port)
    ports[port].write(inputs[port], get_parts(kInputs, port), bindings_->shape_set, context_->warn);
}

Placement BufferRequest::write_frame(const FrameRequest& frame, const Preprocessor& preprocessor) {
  const Port& port = context_->ports[kInputs][0];
  const TensorDesc& produced = preprocessor.desc();
  const bool is_one_part = get_parts(kInputs, 0).size() == 1;
  for (std::size_t set = 0; set < context_->backend->shape_sets.size(); ++set) {
    const bool is_native = is_one_part ? have_same_representation(produced, port.get_native(set))
                                       : have_same_representation(produced, describe_part(kInputs, 0, set));
    if (!is_native) continue;
    select_shape_set(set);
    return preprocessor(frame.frame, get_parts(kInputs, 0)[0].first(produced.layout().bytes), frame.crop);
  }

  const Value staging = Value::allocate(DType::uint8, {produced.layout().bytes});
  const Placement placement = preprocessor(frame.frame, staging.bytes(), frame.crop);
  // A pre-processor for the descriptor that run() takes gives what run() would be given.
  if (have_same_representation(produced, port.get_node().desc) &&
      !have_same_representation(produced, port.get_native(0))) {
    const Value value = Value::view(produced.dtype, produced.fixed_shape(), staging.bytes());
    write_inputs({&value, 1});
    return placement;
  }

  // One for the file's descriptor, where the runtime's differs, has done everything but the layout.
  std::size_t shape_set = 0;
  for (std::size_t set = 0; set < context_->backend->shape_sets.size(); ++set) {
    if (port.get_native(set).shape == produced.shape) shape_set = set;
  }
  select_shape_set(shape_set);
  const bool holds_whole_batch = !is_one_part && produced.shape == port.get_native(shape_set).shape;
  const Converter converter(holds_whole_batch ? describe_batch_item(produced) : produced,
                            describe_part(kInputs, 0, shape_set));
  converter(staging.bytes().first(converter.source().layout().bytes),
            get_parts(kInputs, 0)[0].first(converter.destination().layout().bytes));
  return placement;
}

void BufferRequest::run() { imports_.run_synchronized(*bindings_); }

void BufferRequest::read_outputs(std::span<const std::size_t> output_indices, std::span<Value> outputs) {
  for (std::size_t position = 0; const std::size_t port : output_indices)
    context_->ports[kOutputs][port].read(get_parts(kOutputs, port), bindings_->shape_set, outputs[position++]);
}

Found BufferRequest::decode_outputs(const Decoder& decoder, const Placement& placement) {
  // Copies of a decoder share their outputs, so the address identifies it.
  const bool is_bound = bound_decoder_ && &bound_decoder_->original.outputs() == &decoder.outputs() &&
                        bound_decoder_->shape_set == bindings_->shape_set;
  if (!is_bound) {
    const std::vector<std::size_t> ports = find_decoder_ports(decoder, context_->ports[kOutputs]);
    std::vector<TensorDesc> descs;
    for (const std::size_t port : ports) descs.push_back(describe_part(kOutputs, port, bindings_->shape_set));
    bound_decoder_ = {decoder, decoder.rebound(std::move(descs), placement.input), ports, bindings_->shape_set};
  }
  const BoundDecoder& bound = bound_decoder_.value();
  std::vector<std::span<const std::byte>> buffers;
  for (const std::size_t port : bound.ports) {
    const std::int64_t bytes = bound.decoder.outputs()[buffers.size()].layout().bytes;
    buffers.emplace_back(get_parts(kOutputs, port)[0].first(bytes));
  }
  return bound.decoder(buffers, placement);
}

std::vector<Buffer> BufferRequest::get_buffers(Side side) const {
  std::vector<Buffer> buffers;
  for (std::size_t port = 0; port < bindings_->memory[side].size(); ++port) {
    Buffer& buffer = buffers.emplace_back(
        Buffer{context_->ports[side][port].get_native(bindings_->shape_set), get_parts(side, port), bindings_});
    if (buffer.parts.size() == 1) buffer.parts[0] = buffer.parts[0].first(buffer.desc.layout().bytes);
    if (const auto* imported = imports_.find_active(side, context_->backend_indices[side][port])) {
      buffer.owner = imported->buffer;
      buffer.is_read_only = !imported->buffer->is_writable();
    }
  }
  return buffers;
}

void BufferRequest::import_buffer(Side side, std::size_t port, int dma_buf, std::int64_t offset) {
  const TensorDesc& desc = context_->ports[side][port].get_native(0);
  if (port >= bindings_->memory[side].size()) fail("{} has a default value, and no buffer", describe(desc));
  const std::size_t index = context_->backend_indices[side][port];
  try {
    imports_.import_buffer(*bindings_, side, index, context_->backend->get_maximum_bytes(side, index), dma_buf, offset);
  } catch (const Error& error) {
    fail("{}: {}", describe(desc), error.what());
  }
}

}  // namespace npuio::session

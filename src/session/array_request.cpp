#include "session/array_request.hpp"

#include <algorithm>
#include <numeric>

#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::session {
namespace {

using backends::kInputs;
using backends::kOutputs;

class ArrayRequest final : public Request {
 public:
  explicit ArrayRequest(std::shared_ptr<SessionContext> context)
      : context_(std::move(context)),
        inputs_(context_->ports[kInputs].size()),
        outputs_(context_->ports[kOutputs].size()),
        all_output_indices_(outputs_.size()) {
    std::iota(all_output_indices_.begin(), all_output_indices_.end(), 0);
  }

  void write_inputs(std::span<const Value> inputs) override {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      if (index >= inputs.size() || is_absent(inputs[index])) {
        inputs_[index] = {};
        continue;
      }
      Port& port = context_->ports[kInputs][index];
      const Value& value = inputs[index];
      port.check_value(value, 0);
      inputs_[index] = port.can_borrow(value) ? value.copy() : port.convert_to_array(value);
    }
  }

  Placement write_frame(const FrameRequest& frame, const Preprocessor& preprocessor) override {
    const TensorDesc& native = context_->ports[kInputs][0].get_native(0);
    const TensorDesc& produced = preprocessor.desc();
    if (!have_same_representation(produced, native.bound_to(produced.fixed_shape()))) {
      fail("the pre-processor makes {}, and the session takes {}; make it from the session's input", describe(produced),
           describe(native));
    }
    Value& input = inputs_[0];
    if (input.dtype != produced.dtype || input.shape != produced.fixed_shape())
      input = Value::allocate(produced.dtype, produced.fixed_shape());
    return preprocessor(frame.frame, input.bytes(), frame.crop);
  }

  void run() override {
    std::ranges::fill(outputs_, Value{});
    context_->backend->run_arrays(inputs_, all_output_indices_, outputs_);
  }

  void read_outputs(std::span<const std::size_t> output_indices, std::span<Value> outputs) override {
    for (std::size_t position = 0; const std::size_t index : output_indices)
      context_->ports[kOutputs][index].convert_from_array(outputs_[index], outputs[position++]);
  }

  Found decode_outputs(const Decoder& decoder, const Placement& placement) override {
    std::vector<Value> values;
    for (const std::size_t index : find_decoder_ports(decoder, context_->ports[kOutputs]))
      values.push_back(outputs_[index]);
    return decoder(values, placement);
  }

 private:
  std::shared_ptr<SessionContext> context_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  std::vector<std::size_t> all_output_indices_;
};

}  // namespace

std::shared_ptr<Request> make_array_request(std::shared_ptr<SessionContext> context) {
  return std::make_shared<ArrayRequest>(std::move(context));
}

void run_on_borrowed_arrays(SessionContext& context, std::span<const Value> inputs,
                            std::span<const std::size_t> output_indices, std::span<Value> outputs) {
  std::vector<Value> converted_inputs;  // stays empty if every input can be borrowed
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (is_absent(inputs[index])) continue;
    Port& port = context.ports[kInputs][index];
    port.check_value(inputs[index], 0);
    if (port.can_borrow(inputs[index])) continue;
    if (converted_inputs.empty()) converted_inputs.assign(inputs.begin(), inputs.end());
    converted_inputs[index] = port.convert_to_array(inputs[index]);
  }

  bool borrows_outputs = true;
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    const Port& port = context.ports[kOutputs][output_indices[position]];
    if (outputs[position].data != nullptr) port.check_value(outputs[position], 0);
    borrows_outputs = borrows_outputs && port.can_borrow(outputs[position]);
  }

  std::vector<Value> results(borrows_outputs ? 0 : outputs.size());
  context.backend->run_arrays(converted_inputs.empty() ? inputs : converted_inputs, output_indices,
                              borrows_outputs ? outputs : results);
  for (std::size_t position = 0; position < results.size(); ++position)
    context.ports[kOutputs][output_indices[position]].convert_from_array(std::move(results[position]),
                                                                         outputs[position]);
}

}  // namespace npuio::session

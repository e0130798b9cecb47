#include <functional>

#include "convert/padding.hpp"
#include "convert/plan.hpp"
#include "npuio/convert.hpp"
#include "tensor/layout.hpp"

namespace npuio {

struct Converter::State {
  TensorDesc source;
  TensorDesc destination;
  ConvertOptions options;
  std::int64_t source_bytes = 0;
  std::int64_t destination_bytes = 0;
  convert::Plan plan;
  convert::Padding padding;
};

Converter::Converter(TensorDesc source, TensorDesc destination, const ConvertOptions& options) {
  source.validate();
  destination.validate();
  auto state = std::make_shared<State>();
  state->source_bytes = source.layout().bytes;
  state->destination_bytes = destination.layout().bytes;
  convert::check_writable(destination);
  const bool may_pad = !options.keep_gaps;
  state->plan = convert::Plan(convert::reorder_axes_like(source, destination), destination, options, may_pad);
  if (may_pad) state->padding = convert::Padding(destination, state->plan.pads_blocks());
  state->source = std::move(source);
  state->destination = std::move(destination);
  state->options = options;
  state_ = std::move(state);
}

void Converter::operator()(std::span<const std::byte> source, std::span<std::byte> destination) const {
  const State& state = *state_;
  if (std::ssize(source) != state.source_bytes) check_buffer_size(state.source, std::ssize(source));
  if (std::ssize(destination) != state.destination_bytes) check_buffer_size(state.destination, std::ssize(destination));
  std::vector<std::byte> copy;
  const std::less<const std::byte*> precedes;
  if (precedes(source.data(), std::to_address(destination.end())) &&
      precedes(destination.data(), std::to_address(source.end()))) {
    copy.assign(source.begin(), source.end());
    source = copy;
  }
  if (!state.padding.empty()) state.padding.fill(destination);
  state.plan.run(source.data(), destination.data());
}

const TensorDesc& Converter::source() const { return state_->source; }
const TensorDesc& Converter::destination() const { return state_->destination; }
const ConvertOptions& Converter::options() const { return state_->options; }

}  // namespace npuio

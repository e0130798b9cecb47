// Running many requests: a batch over the workers, a pipeline, and a stream with state.
#include <algorithm>

#include "session/state.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"

namespace npuio {
namespace {

/// `count` items of a value's first axis, from `first` on.
Value slice_batch(Value value, std::int64_t first, std::int64_t count) {
  value.data += first * (value.strides.empty() ? std::ssize(value.bytes()) / value.shape[0] : value.strides[0]);
  value.shape[0] = count;
  return value;
}

/// Zeros for a state input. A symbolic extent takes the length that it has in the other inputs, or 1.
Value make_initial_state(const InferenceSession& session, const TensorDesc& input, const Feed& feed) {
  if (!input.shape) fail("{} has no known rank, so its first value must be given", describe(input));
  Shape shape;
  for (const Extent& extent : *input.shape) {
    std::int64_t length = extent.is_fixed() ? extent.value : 1;
    for (const auto& [name, value] : feed) {
      const auto declared =
          session.state()->context->ports[backends::kInputs][session.input_index(name)].get_node().desc.shape.value_or(
              std::vector<Extent>{});
      const auto axis =
          static_cast<std::size_t>(std::ranges::find(declared, extent.symbol, &Extent::symbol) - declared.begin());
      if (!extent.symbol.empty() && axis < std::min(declared.size(), value.shape.size())) length = value.shape[axis];
    }
    shape.push_back(length);
  }
  const TensorDesc desc = input.bound_to(shape);
  const std::vector<std::byte> zero(1);
  Value state = Value::allocate(desc.dtype, shape);
  Converter(TensorDesc::strided(shape, DType::uint8, Shape(shape.size(), 0)), desc)(
      std::span(zero).first(state.bytes().empty() ? 0 : 1), state.bytes());
  return state;
}

}  // namespace

std::vector<Value> InferenceSession::run_batch(const Names& names, const Feed& feed) const {
  std::int64_t run_count = -1;
  Shape batch_sizes;
  for (const auto& [name, value] : feed) {
    const auto& shape = get_inputs().at(input_index(name)).desc.shape;
    const std::int64_t batch =
        batch_sizes.emplace_back(shape && !shape->empty() ? std::max<std::int64_t>(shape->front().value, 1) : 1);
    if (value.shape.empty() || value.shape[0] == 0 || value.shape[0] % batch != 0 ||
        (run_count >= 0 && value.shape[0] / batch != run_count)) {
      fail(
          "input '{}' has the shape {}; the first axes of all inputs must hold the same number of the model's "
          "batch_sizes "
          "of {}",
          name, to_string(value.shape), batch);
    }
    run_count = value.shape[0] / batch;
  }
  std::vector<Value> joined;
  std::deque<std::future<Result>> pending;
  for (std::int64_t started_count = 0, finished_count = 0; finished_count < run_count;) {
    // Never more than the queue holds, so that a session which drops requests has no cause to.
    if (started_count < run_count && started_count - finished_count < state_->queue->get_depth()) {
      Feed part = feed;
      for (std::size_t index = 0; index < part.size(); ++index)
        part[index].second = slice_batch(feed[index].second, started_count * batch_sizes[index], batch_sizes[index]);
      pending.push_back(run_async(names, part));
      ++started_count;
      continue;
    }
    const std::vector<Value> outputs = pending.front().get().outputs;
    pending.pop_front();
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      Shape shape = outputs[index].shape.empty() ? Shape{1} : outputs[index].shape;
      shape[0] = checked_mul(shape[0], run_count);
      if (finished_count == 0) joined.push_back(Value::allocate(outputs[index].dtype, shape));
      if (joined[index].shape != shape || size_of(joined[index].dtype) == 0)
        fail("output {} is not a numeric tensor of one shape in every run, so the results cannot be joined", index);
      std::ranges::copy(outputs[index].bytes(),
                        joined[index].data + (finished_count * std::ssize(outputs[index].bytes())));
    }
    ++finished_count;
  }
  return joined;
}

Pipeline::Pipeline(InferenceSession session, int depth) : session_(std::move(session)), depth_(depth) {
  if (depth < 1) fail("a pipeline's depth is {}; it must be at least 1", depth);
}

std::optional<std::vector<Value>> Pipeline::push(const Feed& feed) {
  pending_.push_back(session_.run_async({}, feed));
  return pending_.size() > depth_ ? pop() : std::nullopt;
}

std::optional<std::vector<Value>> Pipeline::pop() {
  if (pending_.empty()) return std::nullopt;
  std::future<Result> oldest = std::move(pending_.front());
  pending_.pop_front();
  return oldest.get().outputs;
}

struct Stream::Link {
  TensorDesc output;
  TensorDesc input;
  std::optional<Value> state;
  std::optional<Converter> converter;

  void store_state(const Value& result) {
    TensorDesc from = result.desc();
    from.quantization = output.quantization;
    if (output.axes.size() == result.shape.size() && input.axes.size() == result.shape.size()) from.axes = output.axes;
    const bool is_same_order = from.axes.empty() || from.axes == input.axes;
    const Shape shape = input.has_fixed_shape() ? input.fixed_shape() : result.shape;
    if (is_same_order && shape != result.shape && checked_product(shape) == checked_product(result.shape)) {
      from = TensorDesc::dense(shape, result.dtype);
      from.quantization = output.quantization;
    }
    if (!converter || converter->source().shape != from.shape) converter.emplace(from, input.bound_to(shape));
    if (!state || state->shape != shape) state = Value::allocate(input.dtype, shape);
    (*converter)(result.bytes(), state->bytes());
  }
};

Stream::Stream(InferenceSession session, const std::map<std::string, std::string>& state)
    : session_(std::move(session)), links_(std::make_shared<std::vector<Link>>()) {
  for (const auto& [output, input] : state) {
    links_->push_back({session_.get_outputs()[session_.output_index(output)].desc,
                       session_.get_inputs().at(session_.input_index(input)).desc});
  }
}

std::vector<Value> Stream::run(const Names& names, Feed feed) {
  Names requested_names = names.empty() ? session_.output_names() : names;
  const std::size_t returned_count = requested_names.size();
  std::vector<std::size_t> state_positions;
  for (const Link& link : *links_) {
    const auto is_link = [&](const auto& entry) { return link.input.answers_to(entry.first); };
    if (std::ranges::none_of(feed, is_link))
      feed.emplace_back(link.input.name, link.state ? *link.state : make_initial_state(session_, link.input, feed));
    state_positions.push_back(std::ranges::find(requested_names, link.output.name) - requested_names.begin());
    if (state_positions.back() == requested_names.size()) requested_names.push_back(link.output.name);
  }
  std::vector<Value> outputs = session_.run(requested_names, feed);
  for (std::size_t index = 0; Link& link : *links_) link.store_state(outputs[state_positions[index++]]);
  outputs.resize(returned_count);
  return outputs;
}

void Stream::reset() {
  for (Link& link : *links_) link.state.reset();
}

}  // namespace npuio

#include "npuio/session.hpp"

#include <algorithm>

#include "meaning/load.hpp"
#include "session/array_request.hpp"
#include "session/state.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/layout.hpp"

namespace npuio {
namespace {

using backends::kInputs;
using backends::kOutputs;
using session::Request;

void check_inputs_complete(const std::vector<NodeArg>& nodes, std::span<const Value> inputs,
                           std::size_t maximum_count) {
  if (inputs.size() > maximum_count) fail("the model has {} inputs, and {} were given", nodes.size(), inputs.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const bool is_given = index < inputs.size() && !session::is_absent(inputs[index]);
    if (!is_given && nodes[index].desc.kind != TensorKind::optional) {
      fail("input '{}' is missing; it must be {} {}", nodes[index].desc.name, nodes[index].type,
           to_string(nodes[index].desc.shape));
    }
  }
}

Names get_node_names(const std::vector<NodeArg>& nodes) {
  Names names;
  for (const NodeArg& node : nodes) names.push_back(node.desc.name);
  return names;
}

template <class Start>
std::future<Result> make_future(const Start& start) {
  auto promise = std::make_shared<std::promise<Result>>();
  std::future<Result> future = promise->get_future();
  start([promise](Result result, const std::exception_ptr& error) {
    if (error) {
      promise->set_exception(error);
    } else {
      promise->set_value(std::move(result));
    }
  });
  return future;
}

/// Adds the seconds that `work` takes to one stage, unless `times` is null.
template <class Work>
void time_stage(StageTimes* times, double StageTimes::* stage, const Work& work) {
  using Clock = std::chrono::steady_clock;
  const auto start = times == nullptr ? Clock::time_point{} : Clock::now();
  work();
  if (times != nullptr) times->*stage = std::chrono::duration<double>(Clock::now() - start).count();
}

float get_tensor_scale(const TensorDesc& desc) {
  if (!desc.quantization) return desc.details.simulated_scale.value_or(1);
  if (desc.quantization->scale.size() != 1)
    fail("{} has a scale for each channel; read them from its quantization", describe(desc));
  return desc.quantization->scale[0];
}

}  // namespace

InferenceSession::InferenceSession(const std::filesystem::path& path, const SessionOptions& options)
    : state_(std::make_shared<State>(open_model(path, options.load), options)) {}

InferenceSession::InferenceSession(std::span<const std::byte> model, const SessionOptions& options)
    : state_(std::make_shared<State>(open_model(Source::borrow(model), options.load), options)) {}

const std::vector<NodeArg>& InferenceSession::get_inputs() const { return state_->nodes[kInputs]; }
const std::vector<NodeArg>& InferenceSession::get_outputs() const { return state_->nodes[kOutputs]; }
Names InferenceSession::input_names() const { return get_node_names(get_inputs()); }
Names InferenceSession::output_names() const { return get_node_names(get_outputs()); }
std::size_t InferenceSession::input_index(std::string_view name) const {
  return state_->find_port_index(kInputs, name);
}
std::size_t InferenceSession::output_index(std::string_view name) const {
  return state_->find_port_index(kOutputs, name);
}
const Interface& InferenceSession::native() const { return state_->native; }
const Model& InferenceSession::model() const { return state_->model; }
std::string_view InferenceSession::backend() const { return state_->context->backend_name; }
int InferenceSession::workers() const { return state_->context->backend->worker_count; }

std::vector<Value> InferenceSession::run(const Names& names, const Feed& feed) const {
  const auto output_indices = state_->get_output_indices(names);
  std::vector<Value> outputs(output_indices.size());
  run(state_->order_inputs(feed), output_indices, outputs);
  return outputs;
}

void InferenceSession::run(std::span<const Value> inputs, std::span<const std::size_t> output_indices,
                           std::span<Value> outputs, StageTimes* times) const {
  State& state = *state_;
  state.check_open();
  check_inputs_complete(get_inputs(), inputs, state.context->ports[kInputs].size());
  const auto is_out_of_range = [&](std::size_t index) { return index >= get_outputs().size(); };
  if (output_indices.size() != outputs.size() || std::ranges::any_of(output_indices, is_out_of_range)) {
    fail("`outputs` has {} entries for {} output indices; each index must be below {}", outputs.size(),
         output_indices.size(), get_outputs().size());
  }
  if (state.context->backend->capabilities.borrows_arrays) {
    time_stage(times, &StageTimes::infer,
               [&] { session::run_on_borrowed_arrays(*state.context, inputs, output_indices, outputs); });
    return;
  }
  const auto work = [&](Request& request) {
    time_stage(times, &StageTimes::write, [&] { request.write_inputs(inputs); });
    time_stage(times, &StageTimes::infer, [&] { request.run(); });
    time_stage(times, &StageTimes::read, [&] { request.read_outputs(output_indices, outputs); });
  };
  state.queue->run(std::cref(work));
}

void InferenceSession::run_async(const Names& names, const Feed& feed, Callback callback) const {
  const std::vector<Value> inputs = state_->order_inputs(feed);
  check_inputs_complete(get_inputs(), inputs, inputs.size());
  const auto finish = [output_indices = state_->get_output_indices(names)](Request& request) {
    Result result{std::vector<Value>(output_indices.size())};
    request.run();
    request.read_outputs(output_indices, result.outputs);
    return result;
  };
  state_->queue->submit([&](Request& request) { request.write_inputs(inputs); }, finish, std::move(callback));
}

std::future<Result> InferenceSession::run_async(const Names& names, const Feed& feed) const {
  return make_future([&](Callback callback) { run_async(names, feed, std::move(callback)); });
}

void InferenceSession::submit(const FrameRequest& frame, const Preprocessor& preprocessor, Callback callback) const {
  if (get_inputs().size() != 1)
    fail("submit() feeds one frame, and the model has {} inputs; use run_async()", get_inputs().size());
  const auto placement = std::make_shared<Placement>();
  const auto finish = [placement, decoder = frame.decoder,
                       output_indices = state_->get_output_indices({})](Request& request) {
    Result result{std::vector<Value>(decoder ? 0 : output_indices.size()), *placement};
    request.run();
    if (decoder) {
      result.found = request.decode_outputs(*decoder, *placement);
    } else {
      request.read_outputs(output_indices, result.outputs);
    }
    return result;
  };
  state_->queue->submit([&](Request& request) { *placement = request.write_frame(frame, preprocessor); }, finish,
                        std::move(callback));
}

std::future<Result> InferenceSession::submit(const FrameRequest& frame, const Preprocessor& preprocessor) const {
  return make_future([&](Callback callback) { submit(frame, preprocessor, std::move(callback)); });
}

void InferenceSession::set_host_desc(std::string_view name, const TensorDesc& desc) const {
  const auto [side, index] = state_->find_port(name);
  state_->context->ports[side][index].set_host_desc(desc);
}

InferRequest InferenceSession::create_infer_request(std::optional<int> worker) const {
  return {state_, state_->create_request(worker)};
}

InferRequest InferenceSession::get_default_request() const { return {state_, state_->get_default_request()}; }

std::vector<Buffer> InferenceSession::input_buffers() const { return get_default_request().input_buffers(); }
std::vector<Buffer> InferenceSession::output_buffers() const { return get_default_request().output_buffers(); }
void InferenceSession::run_buffers() const { get_default_request().run(); }
void InferenceSession::select_shape_set(std::size_t index) const { get_default_request().select_shape_set(index); }

void InferenceSession::import_buffer(std::string_view name, int dma_buf, std::int64_t offset) const {
  get_default_request().import_buffer(name, dma_buf, offset);
}

void InferenceSession::close() const { state_->close(); }

std::int64_t Buffer::batch() const {
  if (parts.size() > 1 || !desc.axes.starts_with('N')) return std::ssize(parts);
  const AxisAddress address = get_axis_address(desc.layout(), 0);
  const std::int64_t items = desc.fixed_shape()[0];
  return address.block == 0 && address.stride * items == desc.layout().bytes ? items : 1;
}

std::span<std::byte> Buffer::data(std::int64_t item) const {
  if (item < 0 || item >= batch()) fail("{} has a batch of {}, so there is no item {}", describe(desc), batch(), item);
  const std::size_t bytes = parts[0].size() / (parts.size() > 1 ? 1 : batch());
  return parts.size() > 1 ? parts[item] : parts[0].subspan(item * bytes, bytes);
}

TensorDesc Buffer::item_desc() const { return batch() == 1 ? desc : session::describe_batch_item(desc); }

float get_input_scale(const TensorDesc& desc) { return 1 / get_tensor_scale(desc); }
float get_output_scale(const TensorDesc& desc) { return get_tensor_scale(desc); }

}  // namespace npuio

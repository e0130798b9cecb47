// Opening and closing a session: choosing the backend, and laying out its inputs and outputs.
#include "session/state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "meaning/load.hpp"
#include "meaning/subgraph_chain.hpp"
#include "session/infer_request.hpp"
#include "session/twin.hpp"
#include "tensor/describe.hpp"
#include "tensor/limits.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

using backends::kInputs;
using backends::kOutputs;
using backends::Side;

/// The options for the twin's CPU runtime. Those for the NPU's runtime are accepted, so that one program serves both.
SessionOptions get_source_options(const SessionOptions& options) {
  return {.library = options.library,
          .custom_op_libraries = options.custom_op_libraries,
          .intra_op_num_threads = options.intra_op_num_threads,
          .inter_op_num_threads = options.inter_op_num_threads,
          .graph_optimization_level = options.graph_optimization_level,
          .parallel_execution = options.parallel_execution,
          .config_entries = options.config_entries};
}

backends::BackendHandle open_twin(Model& model, const SessionOptions& options, std::vector<std::string>& warnings) {
  const LoadedModel source = open_model(options.twin.value_or(""), {});
  if (!is_source_format(source.model.format)) {
    fail("the twin {} is a compiled {} model; give the ONNX or TFLite model that it was made from", source.model.name,
         source.model.format);
  }
  inherit_metadata(source.model, model);
  std::vector<Interface> shape_sets = model.shape_sets;
  if (shape_sets.empty()) {
    const bool replaces_whole_graph =
        !options.subgraph && (needs_cpu(model) || backends::runs_cpu_subgraphs(model, options));
    shape_sets.push_back(replaces_whole_graph ? Interface(model) : find_subgraph_chain(model, options.subgraph));
  }
  const auto source_backend = with_error_context(source.model.name, [&] {
    return backends::open_backend({source, get_source_options(options), nullptr, warnings}).backend;
  });
  return {"twin", session::make_twin(std::move(shape_sets), source_backend, {.worker_count = options.workers})};
}

backends::BackendHandle open_backend_or_twin(LoadedModel& loaded, const SessionOptions& options,
                                             std::vector<std::string>& warnings) {
  constexpr Limit kWorkers{1024, "the number of workers, or the queue's depth,"};
  if (options.workers < 0 || options.queue_depth < 0)
    fail("workers and queue_depth cannot be negative; 0 means the default");
  kWorkers.check(std::max(options.workers, options.queue_depth));
  if (options.twin) return open_twin(loaded.model, options, warnings);
  const auto weight_owner =
      options.share_weights == nullptr ? nullptr : options.share_weights->state()->context->backend;
  return backends::open_backend({loaded, options, weight_owner, warnings});
}

void print_warning(const std::string& text) { fmt::print(stderr, "npuio: warning: {}\n", escape_controls(text)); }

}  // namespace

InferenceSession::State::State(LoadedModel loaded, const SessionOptions& options)
    : context(std::make_shared<session::SessionContext>()) {
  context->warn = options.on_warning ? options.on_warning : print_warning;
  std::vector<std::string> warnings;
  const backends::BackendHandle handle =
      with_error_context(loaded.model.name, [&] { return open_backend_or_twin(loaded, options, warnings); });
  context->backend_name = handle.name;
  context->backend = handle.backend;
  model = std::move(loaded.model);

  for (const Side side : {kInputs, kOutputs}) add_ports(side, options);
  const std::size_t required_count = nodes[kInputs].size() - handle.backend->optional_input_count;
  overridable.assign(nodes[kInputs].begin() + static_cast<std::ptrdiff_t>(required_count), nodes[kInputs].end());
  nodes[kInputs].resize(required_count);
  native.inputs.resize(required_count);

  queue = std::make_shared<session::Queue>(context, options);
  for (const auto& warning : warnings) context->warn(model.warnings.emplace_back(warning));
  for (const auto& conflict : model.conflicts) context->warn(fmt::format("{}: {}", model.name, conflict));
}

void InferenceSession::State::add_ports(Side side, const SessionOptions& options) {
  const backends::Backend& backend = *context->backend;
  const auto& tensors = backends::get_tensors(backend.shape_sets[0], side);
  auto& backend_indices = context->backend_indices[side];
  backend_indices.resize(tensors.size());
  std::iota(backend_indices.begin(), backend_indices.end(), 0);
  // A device's tensors are shown in the source model's order, where that is known.
  if (backend.capabilities.owns_buffers) {
    std::ranges::stable_sort(backend_indices, {},
                             [&](std::size_t index) { return tensors[index].details.source.index.value_or(0); });
  }
  // Where the CPU would only dequantize an NPU's output, the result keeps the name that the model gives it.
  std::map<std::string, std::string> model_names;
  for (const TensorDesc& desc : backends::get_tensors(model, side))
    model_names[get_device_tensor_name(desc)] = desc.name;

  const auto representation =
      backend.capabilities.owns_buffers ? session::Representation::device : session::Representation::array;
  for (const std::size_t index : backend_indices) {
    std::vector<TensorDesc> descs;
    for (const Interface& set : backend.shape_sets) descs.push_back(backends::get_tensors(set, side)[index]);
    backends::get_tensors(native, side).push_back(merge_shapes(descs));
    const session::Port& port = context->ports[side].emplace_back(std::move(descs), model_names[tensors[index].name],
                                                                  representation, side, options);
    port_indices_[side].emplace(port.get_node().desc.name, nodes[side].size());
    nodes[side].push_back(port.get_node());
  }
}

std::size_t InferenceSession::State::find_port_index(Side side, std::string_view name) const {
  if (const auto found = port_indices_[side].find(name); found != port_indices_[side].end()) return found->second;
  std::vector<TensorDesc> descs;
  for (const NodeArg& node : nodes[side]) descs.push_back(node.desc);
  return find_tensor_index(descs, name, side == kInputs ? "input" : "output");
}

std::pair<Side, std::size_t> InferenceSession::State::find_port(std::string_view name) const {
  const auto has_name = [&](const NodeArg& node) { return node.desc.answers_to(name); };
  for (const Side side : {kInputs, kOutputs}) {
    if (std::ranges::any_of(nodes[side], has_name)) return {side, find_port_index(side, name)};
  }
  fail("no input or output is named '{}'; the inputs are {}, and the outputs {}", name,
       format_quoted_list(get_names(native.inputs)), format_quoted_list(get_names(native.outputs)));
}

std::vector<Value> InferenceSession::State::order_inputs(const Feed& feed) const {
  std::vector<Value> values(nodes[kInputs].size());
  for (const auto& [name, value] : feed) {
    const std::size_t index = find_port_index(kInputs, name);
    if (index >= values.size()) values.resize(index + 1);
    if (values[index].dtype != DType::unknown) fail("input '{}' was given twice, under two of its names", name);
    values[index] = value;
  }
  return values;
}

std::vector<std::size_t> InferenceSession::State::get_output_indices(const Names& names) const {
  std::vector<std::size_t> indices(names.empty() ? nodes[kOutputs].size() : 0);
  std::iota(indices.begin(), indices.end(), 0);
  for (const std::string& name : names) indices.push_back(find_port_index(kOutputs, name));
  return indices;
}

std::shared_ptr<InferRequest::State> InferenceSession::State::add_request(std::optional<int> worker) {
  check_open();
  const int worker_count = context->backend->worker_count;
  if (worker && (*worker < 0 || *worker >= worker_count))
    fail("worker is {}; the session has the workers 0 to {}", *worker, worker_count - 1);
  std::erase_if(requests_, [](const auto& request) { return request.expired(); });
  std::vector<int> request_counts(worker_count);
  for (const auto& entry : requests_) {
    if (const auto request = entry.lock()) ++request_counts[request->worker];
  }
  const auto least_used = static_cast<int>(std::ranges::min_element(request_counts) - request_counts.begin());
  auto request = std::make_shared<InferRequest::State>(context, worker.value_or(least_used));
  requests_.push_back(request);
  return request;
}

std::shared_ptr<InferRequest::State> InferenceSession::State::create_request(std::optional<int> worker) {
  const std::scoped_lock lock(requests_mutex_);
  return add_request(worker);
}

std::shared_ptr<InferRequest::State> InferenceSession::State::get_default_request() {
  const std::scoped_lock lock(requests_mutex_);
  if (!default_request_) default_request_ = add_request(std::nullopt);
  return default_request_;
}

void InferenceSession::State::check_open() const {
  if (is_closed_) session::throw_closed();
}

void InferenceSession::State::close() {
  is_closed_ = true;
  if (queue) queue->close();
  const std::scoped_lock lock(requests_mutex_);
  for (const auto& entry : requests_) {
    if (const auto request = entry.lock()) request->close();
  }
}

}  // namespace npuio

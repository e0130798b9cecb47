#include "backends/onnxruntime/backend.hpp"

#include <algorithm>
#include <map>

#include "backends/entry_points.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/text.hpp"

namespace npuio::backends {
namespace ort {
namespace {

/// The arguments of one Run: the inputs, then the outputs. Each thread keeps its lists between runs.
struct Call {
  std::vector<const char*> names;
  std::vector<OrtValue*> values;
  std::vector<std::uint8_t> is_requested;  ///< by output

  void add(const std::string& name, OrtValue* value) {
    names.push_back(name.c_str());
    values.push_back(value);
  }
};

struct CallReleaser {
  const Api& api;
  void operator()(Call* call) const {
    for (OrtValue* value : call->values) api->ReleaseValue(value);
    call->values.clear();
    call->names.clear();
  }
};

bool has_repeated_index(std::span<const std::size_t> indices, std::size_t count, std::vector<std::uint8_t>& is_seen) {
  is_seen.assign(count, 0);
  return std::ranges::any_of(indices, [&](std::size_t index) { return std::exchange(is_seen[index], 1) != 0; });
}

}  // namespace

struct OnnxRuntimeBackend::Queries {
  decltype(OrtApi::SessionGetInputCount) count;
  decltype(OrtApi::SessionGetInputName) name;
  decltype(OrtApi::SessionGetInputTypeInfo) type;
};

OnnxRuntimeBackend::OnnxRuntimeBackend(const Library& library, const SessionOptions& options)
    : Backend({.takes_dynamic_shapes = true, .borrows_arrays = true}), api_(Api::get(library)) {
  library_path = library.path();
  runtime_version = api_.version;
  worker_count = std::max(options.workers, 1);
  OrtSessionOptions* created = nullptr;
  api_.check(api_->CreateSessionOptions(&created));
  options_ = {created, api_->ReleaseSessionOptions};
  api_.check(api_->SetIntraOpNumThreads(created, options.intra_op_num_threads));
  api_.check(api_->SetInterOpNumThreads(created, options.inter_op_num_threads));
  api_.check(api_->SetSessionExecutionMode(created, options.parallel_execution ? ORT_PARALLEL : ORT_SEQUENTIAL));
  if (options.graph_optimization_level) {
    api_.check(api_->SetSessionGraphOptimizationLevel(
        created, static_cast<GraphOptimizationLevel>(*options.graph_optimization_level)));
  }
  for (const auto& [key, value] : options.config_entries)
    api_.check(api_->AddSessionConfigEntry(created, key.c_str(), value.c_str()));
  for (const auto& path : options.custom_op_libraries) {
    void* handle = nullptr;
    api_.check(api_->RegisterCustomOpsLibrary(created, std::filesystem::absolute(path).c_str(), &handle));
  }
}

void OnnxRuntimeBackend::load(const ModelFiles& files, const Interface& described) {
  OrtSession* created = nullptr;
  if (const auto path = files.tree ? files.tree->get_disk_path(files.file) : std::nullopt) {
    api_.check(api_->CreateSession(api_.environment, path->c_str(), options_.get(), &created));
  } else {
    const Bytes bytes = files.bytes.map();
    api_.check(api_->CreateSessionFromArray(api_.environment, bytes.data(), bytes.size(), options_.get(), &created));
  }
  session_ = {created, api_->ReleaseSession};
  shape_sets.resize(1);
  list_tensors({api_->SessionGetInputCount, api_->SessionGetInputName, api_->SessionGetInputTypeInfo}, described.inputs,
               kInputs);
  const std::size_t required_count = names_[kInputs].size();
  list_tensors({api_->SessionGetOverridableInitializerCount, api_->SessionGetOverridableInitializerName,
                api_->SessionGetOverridableInitializerTypeInfo},
               {}, kInputs);
  optional_input_count = names_[kInputs].size() - required_count;
  list_tensors({api_->SessionGetOutputCount, api_->SessionGetOutputName, api_->SessionGetOutputTypeInfo},
               described.outputs, kOutputs);
  find_aliased_outputs();
}

void OnnxRuntimeBackend::run_arrays(std::span<const Value> inputs, std::span<const std::size_t> output_indices,
                                    std::span<Value> outputs) {
  thread_local Call thread_call;
  Call& call = thread_call;
  const std::unique_ptr<Call, CallReleaser> releaser(&call, {api_});
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Value& input = inputs[index];
    if (input.kind == TensorKind::sequence && input.items.empty()) {
      call.add(names_[kInputs][index], api_.create_empty_sequence(shape_sets[0].inputs[index]).release());
    } else if (input.dtype != DType::unknown || !input.items.empty()) {
      call.add(names_[kInputs][index], api_.wrap(input).release());
    }
  }
  const std::size_t input_count = call.values.size();

  // The runtime does not fill a preallocated output that is also an input, or that is listed twice.
  const bool has_repeats = has_repeated_index(output_indices, names_[kOutputs].size(), call.is_requested);
  const auto is_filled_in_place = [&](std::size_t position) {
    return outputs[position].data != nullptr && !has_repeats && !is_aliased_output_[output_indices[position]];
  };
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    call.add(names_[kOutputs][output_indices[position]],
             is_filled_in_place(position) ? api_.wrap(outputs[position]).release() : nullptr);
  }
  api_.check(api_->Run(session_.get(), nullptr, call.names.data(), call.values.data(), input_count,
                       call.names.data() + input_count, outputs.size(), call.values.data() + input_count));

  for (std::size_t position = 0; position < outputs.size(); ++position) {
    if (is_filled_in_place(position)) continue;
    Value result = api_.unwrap({std::exchange(call.values[input_count + position], nullptr), api_->ReleaseValue});
    Value& output = outputs[position];
    if (output.data != nullptr) {
      copy_result(output_indices[position], result, output);
      continue;
    }
    // A graph may return an input's own memory, and the caller must own what it gets.
    const bool is_input_memory = result.data != nullptr && std::ranges::count(inputs, result.data, &Value::data) > 0;
    output = is_input_memory ? result.copy() : std::move(result);
  }
}

void OnnxRuntimeBackend::copy_result(std::size_t output_index, const Value& result, const Value& destination) const {
  if (result.shape != destination.shape || result.dtype != destination.dtype) {
    fail("{} is {} {} in this run; give it a buffer of that type and shape, or none",
         describe(shape_sets[0].outputs[output_index]), to_string(result.dtype), to_string(result.shape));
  }
  if (result.data != destination.data) std::ranges::copy(result.bytes(), destination.data);
}

void OnnxRuntimeBackend::list_tensors(const Queries& queries, std::span<const TensorDesc> described, Side side) {
  std::size_t count = 0;
  api_.check(queries.count(session_.get(), &count));
  for (std::size_t index = 0; index < count; ++index) {
    char* raw_name = nullptr;
    api_.check(queries.name(session_.get(), index, api_.allocator, &raw_name));
    const std::string name = to_valid_utf8(names_[side].emplace_back(api_.take_string(raw_name)));
    const auto has_name = [&](const TensorDesc& desc) { return desc.answers_to(name); };
    const auto known = index < described.size() && has_name(described[index])
                           ? described.begin() + static_cast<std::ptrdiff_t>(index)
                           : std::ranges::find_if(described, has_name);
    // The runtime reports an unknown rank as a scalar, so only the file can say that it is unknown.
    TensorDesc desc = known != described.end()
                          ? *known
                          : TensorDesc{.name = name, .name_origin = Origin::runtime, .shape = std::vector<Extent>{}};
    OrtTypeInfo* type = nullptr;
    api_.check(queries.type(session_.get(), index, &type));
    apply_type_info(Owned<OrtTypeInfo>(type, api_->ReleaseTypeInfo).get(), desc);
    get_tensors(shape_sets[0], side).push_back(std::move(desc));
  }
}

/// The runtime infers shapes that the file leaves open.
void OnnxRuntimeBackend::apply_type_info(const OrtTypeInfo* type, TensorDesc& desc) const {
  const OrtTensorTypeAndShapeInfo* info = nullptr;
  api_.check(api_->CastTypeInfoToTensorInfo(type, &info));
  if (info == nullptr) return;
  const Shape shape = api_.get_shape(info);
  std::vector<const char*> symbols(shape.size());
  api_.check(api_->GetSymbolicDimensions(info, symbols.data(), symbols.size()));
  std::vector<Extent> extents = to_extents(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    extents[axis].symbol = shape[axis] < 0 ? to_valid_utf8(symbols[axis]) : "";
  if (desc.dtype != api_.get_dtype(info)) desc.quantization.reset();
  if (desc.axes.size() != shape.size()) desc.axes.clear();
  desc.dtype = api_.get_dtype(info);
  if (desc.shape || !shape.empty()) desc.shape = std::move(extents);
  desc.memory.reset();
  set_dense_layout(desc);
}

void OnnxRuntimeBackend::find_aliased_outputs() {
  std::map<std::string_view, int> name_counts;
  for (const Side side : {kInputs, kOutputs}) {
    for (const std::string& name : names_[side]) ++name_counts[name];
  }
  for (const std::string& name : names_[kOutputs]) is_aliased_output_.push_back(name_counts[name] > 1);
}

}  // namespace ort

std::shared_ptr<Backend> open_onnxruntime(const OpenArguments& arguments, const LibrarySpec& library) {
  ort::Api::disable_telemetry();
  auto backend =
      std::make_shared<ort::OnnxRuntimeBackend>(Library(library, arguments.options.library), arguments.options);
  backend->load(arguments.loaded.files, arguments.loaded.model);
  return backend;
}

}  // namespace npuio::backends

// TFLite models on the CPU, through LiteRT's compiled-model C API.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "backends/entry_points.hpp"
#include "backends/litert/api.hpp"
#include "backends/litert/output_copies.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::backends {
namespace litert {
namespace {

/// XNNPACK may read a vector past a tensor's end.
constexpr std::int64_t kSpareBytes = 64;

enum class Kernels : std::uint8_t { xnnpack, builtin };

void check_status(int status, std::string_view action) {
  if (status != 0)
    fail("LiteRT could not {} (status {}); the model may use an operator or a shape that it lacks", action, status);
}

template <class Create>
Owned create_handle(Owned::deleter_type destroy, std::string_view action, const Create& create) {
  Handle handle = nullptr;
  check_status(create(&handle), action);
  return {handle, destroy};
}

/// TfLiteType.
std::int32_t get_element_code(const TensorDesc& desc) {
  constexpr std::array kTypes = {DType::unknown, DType::float32, DType::int32,      DType::uint8,     DType::int64,
                                 DType::unknown, DType::boolean, DType::int16,      DType::complex64, DType::int8,
                                 DType::float16, DType::float64, DType::complex128, DType::uint64,    DType::unknown,
                                 DType::unknown, DType::uint32,  DType::uint16,     DType::unknown,   DType::bfloat16};
  const auto* found = std::ranges::find(kTypes, desc.dtype);
  if (found == kTypes.end() || desc.dtype == DType::unknown || (desc.shape && desc.shape->size() > kMaximumRank)) {
    fail("{} cannot be run through LiteRT; npuio passes it numeric tensors of rank {} or less", describe(desc),
         kMaximumRank);
  }
  return static_cast<std::int32_t>(found - kTypes.begin());
}

std::int64_t get_tensor_index(const TensorDesc& desc) {
  return attribute_or<std::int64_t>(desc.vendor, "tensor_index", -1);
}

/// The shape that an input has until it is resized.
Shape get_default_shape(const TensorDesc& desc) {
  return desc.has_fixed_shape() ? desc.fixed_shape() : attribute_or<Shape>(desc.vendor, "default_shape", {});
}

/// A graph's tensor has one buffer, however often the inputs and outputs list it.
struct Tensor {
  const TensorDesc* desc = nullptr;
  Value array;
  Owned buffer{nullptr, nullptr};
};

class LiteRtBackend final : public Backend {
 public:
  LiteRtBackend(const Library& library, const OpenArguments& arguments)
      : Backend({.takes_dynamic_shapes = true, .borrows_arrays = true}),
        api_(library),
        bytes_(append_output_copies(arguments.loaded.files.bytes)),
        thread_count_(arguments.options.intra_op_num_threads) {
    const Model& model = arguments.loaded.model;
    library_path = library.path();
    worker_count = std::max(arguments.options.workers, 1);
    shape_sets = {model};
    for (const Side side : {kInputs, kOutputs}) {
      for (const TensorDesc& desc : get_tensors(shape_sets[0], side)) {
        get_element_code(desc);
        Tensor& tensor = tensors_[get_tensor_index(desc)];
        tensor.desc = &desc;
        model_tensors_[side].push_back(&tensor);
      }
    }
    load_model(model);
    find_signature(model);
    for (Tensor* input : model_tensors_[kInputs]) allocate_buffer(*input, get_default_shape(*input->desc));
    prepare_with_fallback();

    // Operators such as TFLite_Detection_PostProcess leave their outputs' shapes for the runtime to compute.
    if (!std::ranges::all_of(shape_sets[0].inputs, &TensorDesc::has_fixed_shape)) return;
    for (std::size_t index = 0; TensorDesc& desc : shape_sets[0].outputs) {
      const Shape& shape = model_tensors_[kOutputs][index++]->array.shape;
      if (!desc.shape) desc = desc.bound_to(shape);
    }
  }

  void run_arrays(std::span<const Value> inputs, std::span<const std::size_t> output_indices,
                  std::span<Value> outputs) override {
    const std::scoped_lock lock(mutex_);
    for (std::size_t index = 0; Tensor* tensor : model_tensors_[kInputs]) {
      const Value& input = inputs[index++];
      if (input.shape != tensor->array.shape) {
        needs_preparation_ = true;
        allocate_buffer(*tensor, input.shape);
      }
      std::ranges::copy(input.bytes(), tensor->array.data);
    }
    if (needs_preparation_) prepare_with_fallback();
    int status = invoke();
    // Where the graph computes a shape, only running shows it. The run is then repeated with buffers of that size.
    const bool may_change = status != 0 || !std::ranges::all_of(shape_sets[0].outputs, &TensorDesc::has_fixed_shape);
    // A run stops at the first output whose buffer is too small, so each output may need a repetition.
    for (std::size_t round = 0; may_change && round < handles_[kOutputs].size(); ++round) {
      if (!resize_outputs(Layouts::current)) break;
      status = invoke();
    }
    check_status(status, "run the model");

    for (std::size_t position = 0; position < outputs.size(); ++position) {
      const Tensor& tensor = *model_tensors_[kOutputs][output_indices[position]];
      Value& output = outputs[position];
      if (output.data == nullptr) output = Value::allocate(tensor.array.dtype, tensor.array.shape);
      if (output.shape != tensor.array.shape)
        fail("{} has the shape {} in this run", describe(*tensor.desc), to_string(tensor.array.shape));
      std::ranges::copy(tensor.array.bytes(), output.data);
    }
  }

 private:
  enum class Layouts : std::uint8_t { current, recomputed };

  void load_model(const Model& model) {
    const std::array<EnvironmentOption, 2> settings = {
        {{kAutoRegisterAccelerators, {kIntegerValue, kCpu}}, {kMinimumLogSeverity, {kIntegerValue, kLogErrors}}}};
    environment_ = create_handle(api_.destroy_environment, "start", [&](Handle* handle) {
      return api_.create_environment(settings.size(), settings.data(), handle);
    });
    Handle handle = nullptr;
    const int status = api_.create_model(environment_.get(), bytes_.map().data(), bytes_.size(), &handle);
    if (status != 0 && find_attribute(model.vendor, "variable_tensors") != nullptr) {
      fail(
          "the model has variable tensors, as fused LSTM and SVDF operators do, which this LiteRT's C API rejects; "
          "export it with its state as inputs and outputs");
    }
    check_status(status, "read the model");
    model_ = {handle, api_.destroy_model};
  }

  /// LiteRT runs a signature, and lists its tensors in that signature's order. It gives a model that has none one for
  /// its first graph.
  void find_signature(const Model& model) {
    if (model.signatures.empty()) {
      signature_tensors_ = model_tensors_;
      return;
    }
    const auto main = std::ranges::find(model.signatures, 0, &Signature::graph_index);
    if (main == model.signatures.end())
      fail("no signature belongs to the model's first graph, and LiteRT runs only signatures; export it again");
    signature_index_ = main - model.signatures.begin();
    Handle signature = nullptr;
    check_status(api_.get_signature(model_.get(), signature_index_, &signature), "find the model's signature");
    for (const Side side : {kInputs, kOutputs}) {
      std::size_t count = 0;
      check_status(api_.get_count[side](signature, &count), "list the model's tensors");
      for (std::size_t position = 0; position < count; ++position) {
        const char* name = nullptr;
        check_status(api_.get_name[side](signature, position, &name), "list the model's tensors");
        signature_tensors_[side].push_back(&find_tensor(get_tensors(*main, side), name));
      }
      for (const Tensor* tensor : model_tensors_[side]) {
        if (std::ranges::count(signature_tensors_[side], tensor) == 0)
          fail("the signature '{}' leaves out {}; export the model again", main->name, describe(*tensor->desc));
      }
    }
  }

  /// A signature's name for a tensor is its alias, unless the two are equal.
  Tensor& find_tensor(const std::vector<TensorDesc>& signature_side, std::string_view name) {
    auto desc =
        std::ranges::find_if(signature_side, [&](auto& each) { return std::ranges::count(each.aliases, name) > 0; });
    if (desc == signature_side.end()) desc = std::ranges::find(signature_side, name, &TensorDesc::name);
    const auto tensor = desc == signature_side.end() ? tensors_.end() : tensors_.find(get_tensor_index(*desc));
    if (tensor == tensors_.end()) fail("the signature's tensor '{}' is no input or output of the graph", name);
    return tensor->second;
  }

  void compile_model(Kernels kernels) {
    compiled_.reset();
    kernels_ = kernels;
    options_ = create_handle(api_.destroy_options, "start", api_.create_options);
    check_status(api_.set_accelerators(options_.get(), kCpu), "start");
    cpu_options_ = kernels == Kernels::builtin ? "kernel_mode = \"builtin\"\n" : "";
    if (thread_count_ > 0) cpu_options_ += fmt::format("num_threads = {}\n", thread_count_);
    // The CPU's options are TOML text. Releases differ in the identifier that they look for.
    for (const char* identifier : {"cpu_options", "xnnpack"}) {
      if (cpu_options_.empty()) break;
      Handle opaque = nullptr;
      check_status(api_.create_opaque_options(identifier, cpu_options_.data(), [](void*) {}, &opaque), "start");
      check_status(api_.add_opaque_options(options_.get(), opaque), "start");
    }
    compiled_ = create_handle(api_.destroy_compiled, "prepare the model", [&](Handle* handle) {
      return api_.compile(environment_.get(), model_.get(), options_.get(), handle);
    });
    compiled_shapes_.clear();
    for (const Tensor* input : signature_tensors_[kInputs]) compiled_shapes_.push_back(get_default_shape(*input->desc));
  }

  /// Gives the compiled model the inputs' shapes, and the outputs buffers of the resulting sizes.
  void prepare_shapes() {
    if (!compiled_) compile_model(kernels_);
    for (std::size_t position = 0; position < compiled_shapes_.size(); ++position) {
      const Shape& shape = signature_tensors_[kInputs][position]->array.shape;
      if (shape == compiled_shapes_[position]) continue;
      const std::vector<int> extents(shape.begin(), shape.end());
      check_status(api_.resize(compiled_.get(), signature_index_, position, extents.data(), extents.size()),
                   "resize an input");
      compiled_shapes_[position] = shape;
    }
    resize_outputs(Layouts::recomputed);
    needs_preparation_ = false;
  }

  /// XNNPACK may accept a node and then fail to prepare it; the built-in kernels may still run the graph.
  void prepare_with_fallback() {
    try {
      prepare_shapes();
    } catch (const Error&) {
      if (kernels_ == Kernels::builtin) throw;
      try {
        compile_model(Kernels::builtin);
        prepare_shapes();
      } catch (const Error&) {
        // The shapes were at fault, so later runs keep the faster kernels.
        compiled_.reset();
        kernels_ = Kernels::xnnpack;
        throw;
      }
    }
  }

  void allocate_buffer(Tensor& tensor, const Shape& shape) const {
    const TensorDesc& desc = *tensor.desc;
    if (shape.size() > kMaximumRank)
      fail("{} has the rank {}, and LiteRT takes at most {}", describe(desc), shape.size(), kMaximumRank);
    TensorType type{get_element_code(desc), {static_cast<std::uint32_t>(shape.size()), 0, {}, {}}};
    std::ranges::copy(shape, type.layout.dimensions.begin());
    const std::int64_t bytes = TensorDesc::dense(shape, desc.dtype).layout().bytes;
    Value array = Value::allocate(DType::uint8, {bytes + kSpareBytes});
    array.dtype = desc.dtype;
    array.shape = shape;
    tensor.buffer = create_handle(api_.destroy_buffer, "create a buffer", [&](Handle* handle) {
      return api_.create_buffer(&type, array.data, bytes + kSpareBytes, nullptr, handle);
    });
    tensor.array = std::move(array);
  }

  /// Returns whether any output's shape changed.
  bool resize_outputs(Layouts which) {
    std::vector<Layout> layouts(signature_tensors_[kOutputs].size());
    check_status(api_.get_output_layouts(compiled_.get(), signature_index_, layouts.size(), layouts.data(),
                                         which == Layouts::recomputed),
                 "compute the outputs' shapes");
    bool has_changed = false;
    for (std::size_t position = 0; Tensor* output : signature_tensors_[kOutputs]) {
      const Layout& layout = layouts[position++];
      const auto extents = std::span(layout.dimensions).first(std::min<std::size_t>(layout.rank, kMaximumRank));
      if (output->buffer && std::ranges::equal(extents, output->array.shape)) continue;
      allocate_buffer(*output, {extents.begin(), extents.end()});
      has_changed = true;
    }
    return has_changed;
  }

  int invoke() {
    for (const Side side : {kInputs, kOutputs}) {
      handles_[side].clear();
      for (const Tensor* tensor : signature_tensors_[side]) handles_[side].push_back(tensor->buffer.get());
    }
    return api_.run(compiled_.get(), signature_index_, handles_[kInputs].size(), handles_[kInputs].data(),
                    handles_[kOutputs].size(), handles_[kOutputs].data());
  }

  Api api_;
  Source bytes_;
  int thread_count_;
  std::mutex mutex_;
  std::size_t signature_index_ = 0;
  Kernels kernels_ = Kernels::xnnpack;
  bool needs_preparation_ = true;       ///< an input's shape changed since the outputs were sized
  std::vector<Shape> compiled_shapes_;  ///< of the signature's inputs, as the compiled model has them
  std::string cpu_options_;
  // By Side.
  std::array<std::vector<Tensor*>, 2> model_tensors_;
  std::array<std::vector<Tensor*>, 2> signature_tensors_;
  std::array<std::vector<Handle>, 2> handles_;
  // Released from the last to the first.
  Owned environment_{nullptr, nullptr};
  Owned model_{nullptr, nullptr};
  Owned options_{nullptr, nullptr};
  std::map<std::int64_t, Tensor> tensors_;  ///< by index in the graph
  Owned compiled_{nullptr, nullptr};
};

}  // namespace
}  // namespace litert

std::shared_ptr<Backend> open_litert(const OpenArguments& arguments, const LibrarySpec& library) {
  const Library loaded_library(library, arguments.options.library);
  if (const Attribute* target = find_attribute(arguments.loaded.model.vendor, "target")) {
    fail(
        "this model is compiled for the {}, which npuio has no backend for; run the source model instead with twin= "
        "(--twin)",
        std::get<std::string>(*target));
  }
  return std::make_shared<litert::LiteRtBackend>(loaded_library, arguments);
}

}  // namespace npuio::backends

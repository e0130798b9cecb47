// Rockchip's runtimes: describing the tensors, and choosing how they reach the NPU.
#include "backends/rknn/backend.hpp"

#include <fmt/format.h>

#include <set>

#include "backends/entry_points.hpp"
#include "tensor/describe.hpp"

namespace npuio::backends {
namespace rknn {
namespace {

std::shared_ptr<Contexts> get_contexts(const std::shared_ptr<Backend>& backend) {
  const auto rknn_backend = std::dynamic_pointer_cast<RknnBackend>(backend);
  return rknn_backend ? rknn_backend->contexts : nullptr;
}

}  // namespace

RknnBackend::RknnBackend(const Library& library, const OpenArguments& arguments)
    : Backend({.owns_buffers = true}),
      contexts(std::make_shared<Contexts>(library, arguments, get_contexts(arguments.weight_owner))) {
  const Model& model = arguments.loaded.model;
  capabilities.has_vendor_conversion = contexts->kind != RuntimeKind::mini;
  worker_count = contexts->get_worker_count();
  library_path = library.path();
  shape_sets = model.shape_sets.empty() ? std::vector<Interface>{model} : model.shape_sets;
  attrs = contexts->query_tensors(shape_sets);
  runtime_version = contexts->query_version();
  for (std::size_t set = 0; set < shape_sets.size(); ++set) {
    for (const Side side : {kInputs, kOutputs}) {
      for (std::size_t index = 0; TensorDesc& desc : get_tensors(shape_sets[set], side))
        desc = apply_ordinary_attr(desc, attrs[set][side][index++].ordinary);
    }
  }

  // The choice precedes the first rknn_set_io_mem, since a bound tensor cannot use the copying calls.
  std::optional<std::string> obstacle;
  if (!arguments.options.vendor_conversion) obstacle = adopt_native_layouts(arguments.warnings);
  if (arguments.options.vendor_conversion || obstacle) {
    transport_ = Transport::converting;
  } else {
    obstacle = find_zero_copy_obstacle();
    if (obstacle) transport_ = contexts->kind == RuntimeKind::toolkit1 ? Transport::copying : Transport::converting;
  }
  if (obstacle && contexts->kind == RuntimeKind::mini)
    fail("{}, and this runtime has no copying calls; use the runtime of the toolkit's version", *obstacle);
  if (obstacle)
    arguments.warnings.push_back(fmt::format("{}; the runtime's copying calls are used, which are slower", *obstacle));
  uses_vendor_conversion = transport_ == Transport::converting;
  if (uses_vendor_conversion) file_inputs = read_model(arguments.loaded.files.bytes).model.inputs;
}

std::optional<std::string> RknnBackend::adopt_native_layouts(std::vector<std::string>& warnings) {
  std::vector<Interface> native_sets = shape_sets;
  std::vector<std::string> disagreements;
  for (std::size_t set = 0; set < shape_sets.size(); ++set) {
    for (const Side side : {kInputs, kOutputs}) {
      for (std::size_t index = 0; TensorDesc& desc : get_tensors(native_sets[set], side)) {
        const std::optional<TensorAttr>& attr = attrs[set][side][index++].native;
        const auto native =
            attr ? apply_native_attr(desc, *attr, contexts->kind, contexts->batch_factor) : std::nullopt;
        if (!native)
          return fmt::format("the runtime's native layout of {} is not one that npuio knows", describe(desc));
        if (!have_same_storage(*native, desc)) {
          disagreements.push_back(fmt::format(
              "the runtime's type, scale or strides for '{}' differ from the file's, and are used: {} in {} bytes, "
              "against {} in {}",
              desc.name, to_string(native->dtype), native->layout().bytes, to_string(desc.dtype), desc.layout().bytes));
        }
        desc = *native;
      }
    }
  }
  shape_sets = std::move(native_sets);
  warnings.insert(warnings.end(), disagreements.begin(), disagreements.end());
  return std::nullopt;
}

std::optional<std::string> RknnBackend::find_zero_copy_obstacle() const {
  if (!kIs64Bit && contexts->kind == RuntimeKind::full) {
    for (const auto& set_attrs : attrs) {
      for (const TensorAttrs& input : set_attrs[kInputs]) {
        if (crashes_32_bit_runtime(input.native.value(), contexts->batch_factor))
          return fmt::format("the 32-bit runtime cannot bind input {} in its native layout", input.ordinary.index);
      }
    }
  }

  // Toolkit 1's attributes do not say whether they are an input's, so rknn_set_io_mem has only the name to go by.
  if (contexts->kind == RuntimeKind::toolkit1) {
    std::set<std::string> names = {""};
    for (const Side side : {kInputs, kOutputs}) {
      for (const TensorAttrs& tensor : attrs[0][side]) {
        if (!names.insert(get_name(tensor.ordinary)).second) return "the runtime's tensors have no distinct names";
      }
    }
  }

  // Toolkit 1 exports rknn_create_mem even where it cannot work, so only a trial tells.
  Worker& worker = contexts->open_worker(0);
  const std::scoped_lock lock(worker.mutex);
  TensorMemory* trial = contexts->allocate(worker, attrs[0][kOutputs].empty() ? 1 : get_maximum_bytes(kOutputs, 0));
  if (trial == nullptr) return "the runtime has no zero-copy memory";
  contexts->api.destroy_mem(worker.context, trial);
  return std::nullopt;
}

std::unique_ptr<Bindings> RknnBackend::bind(int worker) {
  if (transport_ == Transport::zero_copy)
    return make_zero_copy_bindings(share_as<RknnBackend>(), contexts->open_worker(worker));
  return make_copying_bindings(share_as<RknnBackend>(), contexts->open_worker(worker), transport_);
}

}  // namespace rknn

std::shared_ptr<Backend> open_rknn(const OpenArguments& arguments, const LibrarySpec& library) {
  return std::make_shared<rknn::RknnBackend>(Library(library, arguments.options.library), arguments);
}

}  // namespace npuio::backends

// TIDLRT, for one subgraph. Tensors repeat the descriptor's own values, so the runtime takes them as they are.
#include <algorithm>
#include <deque>

#include "backends/entry_points.hpp"
#include "backends/tidl/abi.hpp"
#include "formats/tidl/sidecar_files.hpp"
#include "meaning/subgraph_chain.hpp"
#include "tensor/describe.hpp"
#include "tensor/limits.hpp"

namespace npuio::backends {
namespace {

using tidlrt::Api;

constexpr Limit kRuntimeBytes{0x7FFFFFFF, "the size in bytes of a network or buffer for TIDLRT"};

void check_status(std::int32_t status, std::string_view call) {
  if (status != 0)
    fail(
        "{} returned {}; check that the artifacts were compiled for this chip and SDK release, and that its firmware "
        "is running",
        call, status);
}

class TidlBackend final : public Backend {
 public:
  TidlBackend(const Library& library, const OpenArguments& arguments) : Backend({.owns_buffers = true}) {
    library_path = library.path();
    library.require("TIDLRT_setParamsDefault", api.set_parameter_defaults);
    library.require("TIDLRT_setTensorDefault", api.set_tensor_defaults);
    library.require("TIDLRT_create", api.create);
    library.require("TIDLRT_invoke", api.invoke);
    library.require("TIDLRT_deactivate", api.deactivate);
    library.require("TIDLRT_delete", api.destroy);
    library.find("TIDLRT_allocSharedMem", api.allocate_shared);
    if (api.allocate_shared != nullptr) library.require("TIDLRT_freeSharedMem", api.free_shared);

    const auto& [model, files] = arguments.loaded;
    const auto toolkit = attribute_or<std::string>(model.vendor, "toolkit", "");
    if (toolkit.ends_with("9.1"))
      fail("how SDK 9.1's runtime lays out a tensor is unknown; compile the model for 9.2 or later");
    has_six_dimensions_ = !toolkit.ends_with("8.6") && !toolkit.ends_with("9.0");
    const SubgraphChain chain = find_subgraph_chain(model, arguments.options.subgraph);
    shape_sets = {chain};
    const auto descriptor =
        attribute_or<std::string>(chain.parts.empty() ? model.vendor : chain.parts[0].vendor, "descriptor", files.file);
    const std::string network =
        tidl::is_descriptor_name(descriptor) ? tidl::Artifacts::get_network_path(descriptor) : "*_tidl_net.bin";
    if (!files.tree || !files.tree->has(network))
      fail("the artifact {} is missing; copy the whole artifacts directory", network);
    const auto read_file = [&](const std::string& file) {
      kRuntimeBytes.check(files.tree->get_size(file));
      return files.tree->open(file).read(0, files.tree->get_size(file));
    };
    network_ = read_file(network);
    descriptor_ = read_file(descriptor);

    const auto parameters = std::make_unique<tidlrt::Parameters>();
    check_status(api.set_parameter_defaults(parameters.get()), "TIDLRT_setParamsDefault");
    parameters->network = network_.data();
    parameters->descriptor = descriptor_.data();
    parameters->network_bytes = static_cast<std::int32_t>(network_.size());
    parameters->descriptor_bytes = static_cast<std::int32_t>(descriptor_.size());
    check_status(api.create(parameters.get(), &handle), "TIDLRT_create");
  }

  ~TidlBackend() override {
    api.deactivate(handle);
    api.destroy(handle);
  }

  std::unique_ptr<Bindings> bind(int worker) override;

  Api api{};
  void* handle = nullptr;
  std::mutex mutex;

 private:
  bool has_six_dimensions_ = true;
  std::string network_;
  std::string descriptor_;
};

template <std::size_t kRank>
class TidlBindings final : public Bindings {
 public:
  explicit TidlBindings(std::shared_ptr<TidlBackend> backend) : backend_(std::move(backend)) {
    for (const Side side : {kInputs, kOutputs}) {
      for (const TensorDesc& desc : get_tensors(backend_->shape_sets[0], side)) {
        const std::int64_t bytes = desc.layout().bytes;
        kRuntimeBytes.check(bytes);
        constexpr std::int32_t kAlignment = 128;
        const Api& api = backend_->api;
        void* shared = api.allocate_shared == nullptr
                           ? nullptr
                           : api.allocate_shared(kAlignment, static_cast<std::int32_t>(bytes));
        if (shared != nullptr) shared_.emplace_back(shared, api.free_shared);
        const std::span part =
            shared == nullptr ? allocate_on_host(bytes) : std::span(static_cast<std::byte*>(shared), bytes);
        std::ranges::fill(part, std::byte{0});
        memory[side].push_back({part});
        Tensor& tensor = tensors_.emplace_back(describe_tensor(desc));
        tensor.data = part.data();
        tensor.is_shared = shared == nullptr ? 0 : 1;
        pointers_[side].push_back(&tensor);
      }
    }
  }

  void import_memory(Side side, std::size_t index, ExternalMemory& external) override {
    Bindings::import_memory(side, index, external);
    auto& tensor = *static_cast<Tensor*>(pointers_[side][index]);
    tensor.data = external.mapping.data();
    tensor.is_shared = 0;
  }

  void run() override {
    const std::scoped_lock lock(backend_->mutex);
    check_status(backend_->api.invoke(backend_->handle, pointers_[kInputs].data(), pointers_[kOutputs].data()),
                 "TIDLRT_invoke");
  }

 private:
  using Tensor = tidlrt::Tensor<kRank>;

  [[nodiscard]] Tensor describe_tensor(const TensorDesc& desc) const {
    const auto get_field = [&](std::string_view key) {
      return static_cast<std::int32_t>(attribute_or<std::int64_t>(desc.vendor, key, 0));
    };
    Tensor tensor{};
    check_status(backend_->api.set_tensor_defaults(&tensor), "TIDLRT_setTensorDefault");
    attribute_or<std::string>(desc.vendor, "data_name", "").copy(tensor.name.data(), tensor.name.size() - 1);
    Shape extents = attribute_or<Shape>(desc.vendor, "dims", {});
    if (kRank == 4) extents.erase(extents.begin() + 1, extents.begin() + 3);
    std::ranges::copy(extents, tensor.extents.begin());
    tensor.element_type = get_field("element_type");
    tensor.rank = kRank;
    tensor.pads = {get_field("pad_left"), get_field("pad_right"), get_field("pad_top"), get_field("pad_bottom")};
    tensor.pitches[kRank - 2] = tensor.pads[0] + tensor.extents[kRank - 1] + tensor.pads[1];
    tensor.pitches[kRank - 3] = get_field("channel_pitch");
    for (std::size_t axis = kRank - 3; axis > 0; --axis)
      tensor.pitches[axis - 1] = static_cast<std::int32_t>(tensor.pitches[axis] * extents[axis]);
    tensor.data_offset = 0;
    tensor.layout = attribute_or<std::string>(desc.vendor, "layout", "") == "NHWC" ? 1 : 0;
    tensor.zero_point = get_field("zero_point");
    tensor.scale = static_cast<float>(attribute_or(desc.vendor, "tensor_scale", 1.0));
    tensor.buffer_elements = static_cast<std::int32_t>(desc.layout().bytes / size_of(desc.dtype));
    return tensor;
  }

  std::shared_ptr<TidlBackend> backend_;
  std::vector<std::unique_ptr<void, void (*)(void*)>> shared_;
  std::deque<Tensor> tensors_;
  std::array<std::vector<void*>, 2> pointers_;
};

std::unique_ptr<Bindings> TidlBackend::bind(int /*worker*/) {
  const auto self = share_as<TidlBackend>();
  if (has_six_dimensions_) return std::make_unique<TidlBindings<6>>(self);
  return std::make_unique<TidlBindings<4>>(self);
}

}  // namespace

std::shared_ptr<Backend> open_tidlrt(const OpenArguments& arguments, const LibrarySpec& library) {
  return std::make_shared<TidlBackend>(Library(library, arguments.options.library), arguments);
}

}  // namespace npuio::backends

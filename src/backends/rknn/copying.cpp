// rknn_inputs_set and rknn_outputs_get. The buffers hold stored values, as they do with zero copy, so a session behaves
// the same on every transport.
#include <cmath>

#include "backends/rknn/backend.hpp"
#include "formats/rknn/native_layout.hpp"
#include "npuio/convert.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"

namespace npuio::backends::rknn {
namespace {

/// The form in which one tensor crosses the copying calls.
struct Transfer {
  std::int32_t type = 0;
  std::int32_t format = 0;
  std::optional<Converter> converter;  ///< nothing if the buffer's bytes are passed through
  std::span<std::byte> staging;        ///< the converted data
};

/// The dense array that the runtime takes or gives for `desc`.
TensorDesc describe_dense_array(const TensorDesc& desc, const TensorAttr& ordinary, RuntimeKind kind, DType dtype) {
  if (ordinary.n_elems != checked_product(desc.fixed_shape())) {
    fail("the runtime gives {} elements for {}; update the runtime to match the toolkit", ordinary.n_elems,
         describe(desc));
  }
  TensorDesc array = TensorDesc::dense(desc.fixed_shape(), dtype, desc.axes);
  // Toolkit 1's `fmt` is unreliable, and its tensors are in the file's order.
  const Shape shape = desc.fixed_shape();
  if (kind != RuntimeKind::toolkit1 && ordinary.fmt == kNhwc && shape.size() == 4)
    array.memory = npuio::rknn::make_nhwc_layout(shape, shape[3], size_of(dtype));
  return array;
}

DType choose_transfer_dtype(const TensorDesc& desc) {
  return desc.quantization || is_float(desc.dtype) ? DType::float32 : desc.dtype;
}

/// From stored values to the values that the runtime turns back into exactly those. For k = 1 / (std * scale), it
/// computes stored = rint(x * k) + rint(zero_point - mean * k).
Normalization invert_runtime_conversion(const TensorDesc& desc, const TensorDesc& file_input) {
  const Normalization built_in = file_input.normalization.value_or(Normalization{{0}, {1}});
  const float scale = desc.quantization ? desc.quantization->scale[0] : 1;
  const auto zero_point = static_cast<float>(desc.quantization ? desc.quantization->zero_point[0] : 0);
  Normalization inverse;
  for (std::size_t channel = 0; channel < std::max(built_in.mean.size(), built_in.std.size()); ++channel) {
    const float factor = 1 / (built_in.std[channel % built_in.std.size()] * scale);
    // The reader shifts an int8 source's mean into pixel units; the runtime has the compiled one.
    const float mean = built_in.mean[channel % built_in.mean.size()] -
                       (file_input.normalization ? npuio::rknn::get_pixel_shift(file_input) : 0);
    const float offset = zero_point - (mean * factor);
    inverse.mean.push_back(desc.quantization ? std::nearbyint(offset) : offset);
    inverse.std.push_back(factor);
  }
  return inverse;
}

class CopyingBindings final : public Bindings {
 public:
  CopyingBindings(std::shared_ptr<RknnBackend> backend, Worker& worker, Transport transport)
      : backend_(std::move(backend)), worker_(worker), transport_(transport), transfers_(backend_->attrs.size()) {
    for (const Side side : {kInputs, kOutputs}) {
      for (std::size_t index = 0; index < backend_->attrs[0][side].size(); ++index)
        memory[side].push_back({allocate_on_host(backend_->get_maximum_bytes(side, index))});
    }
    inputs_.resize(memory[kInputs].size());
    outputs_.resize(memory[kOutputs].size());
    select_shape_set(0);
  }

  void select_shape_set(std::size_t index) override {
    if (!transfers_[index]) {
      std::array<std::vector<Transfer>, 2> transfers;
      for (const Side side : {kInputs, kOutputs}) {
        while (transfers[side].size() < memory[side].size())
          transfers[side].push_back(plan_transfer(index, side, transfers[side].size()));
      }
      transfers_[index] = std::move(transfers);
    }
    shape_set = index;
  }

  void run() override {
    const auto& transfers = transfers_[shape_set].value();
    for (std::uint32_t index = 0; index < inputs_.size(); ++index) {
      const Transfer& transfer = transfers[kInputs][index];
      if (transfer.converter) (*transfer.converter)(get_buffer(kInputs, index), transfer.staging);
      const std::span bytes = transfer.converter ? transfer.staging : get_buffer(kInputs, index);
      inputs_[index] = {.index = index,
                        .buf = bytes.data(),
                        .size = static_cast<std::uint32_t>(bytes.size()),
                        .pass_through = static_cast<std::uint8_t>(transfer.converter ? 0 : 1),
                        .type = transfer.type,
                        .fmt = transfer.format};
    }
    for (std::uint32_t index = 0; index < outputs_.size(); ++index) {
      const Transfer& transfer = transfers[kOutputs][index];
      const std::span bytes = transfer.converter ? transfer.staging : get_buffer(kOutputs, index);
      const bool is_float32 = transfer.converter && transfer.converter->source().dtype == DType::float32;
      outputs_[index] = {.want_float = static_cast<std::uint8_t>(is_float32 ? 1 : 0),
                         .is_prealloc = 1,
                         .index = index,
                         .buf = bytes.data(),
                         .size = static_cast<std::uint32_t>(bytes.size())};
    }
    invoke_runtime();
    for (std::size_t index = 0; const Transfer& transfer : transfers[kOutputs]) {
      if (transfer.converter) (*transfer.converter)(transfer.staging, get_buffer(kOutputs, index));
      ++index;
    }
  }

 private:
  [[nodiscard]] std::span<std::byte> get_buffer(Side side, std::size_t index) const {
    return memory[side][index][0].first(get_tensors(backend_->shape_sets[shape_set], side)[index].layout().bytes);
  }

  Transfer plan_transfer(std::size_t set, Side side, std::size_t index) {
    const TensorAttr& ordinary = backend_->attrs[set][side][index].ordinary;
    Transfer transfer{.type = ordinary.type, .format = ordinary.fmt};
    if (transport_ == Transport::copying) return transfer;

    const RuntimeKind kind = backend_->contexts->kind;
    TensorDesc desc = get_tensors(backend_->shape_sets[set], side)[index];
    const bool is_boolean_input = side == kInputs && get_dtype(ordinary) == DType::boolean;
    TensorDesc array =
        describe_dense_array(desc, ordinary, kind, is_boolean_input ? DType::boolean : choose_transfer_dtype(desc));
    kRuntimeBytes.check(array.layout().bytes);
    transfer.type = get_type_code(array.dtype);
    transfer.staging = allocate_on_host(array.layout().bytes);
    if (side == kOutputs) {
      transfer.converter.emplace(array, desc);
    } else if (array.dtype != DType::float32) {
      transfer.converter.emplace(desc, array);
    } else {
      const TensorDesc& file_input = backend_->file_inputs[index];
      if (kind == RuntimeKind::toolkit1 && desc.axes.size() == 4) transfer.format = desc.axes == "NHWC" ? kNhwc : kNchw;
      if (file_input.image && file_input.image->runtime_swaps_channels)
        reverse_axis(array.memory.value(), array.find_axis('C').value_or(0));
      array.normalization = invert_runtime_conversion(desc, file_input);
      desc.quantization.reset();
      transfer.converter.emplace(desc, array, ConvertOptions{.normalize = true});
    }
    return transfer;
  }

  void invoke_runtime() {
    const Api& api = backend_->contexts->api;
    const std::scoped_lock lock(worker_.mutex);
    backend_->contexts->select_shape_set(worker_, shape_set);
    const Context context = worker_.context;
    check_status(api.inputs_set(context, inputs_.size(), inputs_.data()), "rknn_inputs_set");
    check_status(api.run(context, nullptr), "rknn_run");
    check_status(api.outputs_get(context, outputs_.size(), outputs_.data(), nullptr), "rknn_outputs_get");
    check_status(api.outputs_release(context, outputs_.size(), outputs_.data()), "rknn_outputs_release");
  }

  std::shared_ptr<RknnBackend> backend_;
  Worker& worker_;
  Transport transport_;
  std::vector<std::optional<std::array<std::vector<Transfer>, 2>>> transfers_;  ///< by shape set, planned on first use
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace

std::unique_ptr<Bindings> make_copying_bindings(std::shared_ptr<RknnBackend> backend, Worker& worker,
                                                Transport transport) {
  return std::make_unique<CopyingBindings>(std::move(backend), worker, transport);
}

}  // namespace npuio::backends::rknn

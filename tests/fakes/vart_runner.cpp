// A runner that the real VART loads in place of the DPU's, and a graph of two DPU subgraphs for it.
// Each output is its runner's inputs, summed, plus the attr "bias". With "on_device", buffers have no host address.
#include <cstring>
#include <deque>
#include <stdexcept>
#include <vart/runner_ext.hpp>
#include <xir/attrs/attrs.hpp>
#include <xir/graph/graph.hpp>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

constexpr int kBatch = 2;
constexpr int kItemBytes = 6;

std::unique_ptr<xir::Tensor> batched(const xir::Tensor& tensor) {
  std::vector<int> shape = tensor.get_shape();
  shape[0] = kBatch;
  return xir::Tensor::create(tensor.get_name(), shape, tensor.get_data_type());
}

/// The two copies differ until they are synced.
class Buffer final : public vart::TensorBuffer {
 public:
  Buffer(std::unique_ptr<xir::Tensor> tensor, bool on_device)
      : TensorBuffer(tensor.get()), owned_(std::move(tensor)), on_device_(on_device) {}

  std::pair<std::uint64_t, std::size_t> data(const std::vector<std::int32_t> index) override {
    if (on_device_) throw std::logic_error("this buffer has no host address");
    return {reinterpret_cast<std::uint64_t>(host_.at(index.at(0)).data()), kItemBytes};
  }
  [[nodiscard]] location_t get_location() const override {
    return on_device_ ? location_t::DEVICE_0 : location_t::HOST_PHY;
  }
  void sync_for_read(std::uint64_t /*offset*/, std::size_t /*bytes*/) override { host_ = device; }
  void sync_for_write(std::uint64_t /*offset*/, std::size_t /*bytes*/) override { device = host_; }
  void copy_from_host(std::size_t item, const void* from, std::size_t bytes, std::size_t offset) override {
    std::memcpy(&device.at(item).at(offset), from, bytes);
  }
  void copy_to_host(std::size_t item, void* to, std::size_t bytes, std::size_t offset) override {
    std::memcpy(to, &device.at(item).at(offset), bytes);
  }

  using Items = std::array<std::array<std::int8_t, kItemBytes>, kBatch>;
  Items device{};

 private:
  std::unique_ptr<xir::Tensor> owned_;
  bool on_device_;
  Items host_{};
};

class Runner final : public vart::RunnerExt {
 public:
  Runner(const xir::Subgraph& subgraph, xir::Attrs& attrs) {
    const auto number = [&](const char* key) { return attrs.has_attr(key) ? attrs.get_attr<int>(key) : 0; };
    // Runners leave notes for each other in the attrs. This one shows as 10 more for each earlier runner.
    bias_ = number("bias") + (10 * number("runners"));
    attrs.set_attr<int>("runners", number("runners") + 1);
    const bool on_device = attrs.has_attr("on_device") && attrs.get_attr<bool>("on_device");
    for (const xir::Tensor* tensor : subgraph.get_input_tensors()) inputs_.emplace_front(batched(*tensor), on_device);
    for (const xir::Tensor* tensor : subgraph.get_output_tensors()) outputs_.emplace_front(batched(*tensor), on_device);
  }

  std::pair<std::uint32_t, int> execute_async(const std::vector<vart::TensorBuffer*>& inputs,
                                              const std::vector<vart::TensorBuffer*>& outputs) override {
    return {7, inputs == get_inputs() && outputs == get_outputs() ? 0 : -1};
  }

  int wait(int job, int /*timeout*/) override {
    for (int at = 0; at < kBatch * kItemBytes; ++at) {
      int sum = bias_;
      for (const Buffer& input : inputs_) sum += input.device[at / kItemBytes][at % kItemBytes];
      for (Buffer& output : outputs_) output.device[at / kItemBytes][at % kItemBytes] = static_cast<std::int8_t>(sum);
    }
    return job == 7 ? 0 : -1;
  }

  std::vector<vart::TensorBuffer*> get_inputs() override { return pointers(inputs_); }
  std::vector<vart::TensorBuffer*> get_outputs() override { return pointers(outputs_); }
  std::vector<const xir::Tensor*> get_input_tensors() override { return tensors(inputs_); }
  std::vector<const xir::Tensor*> get_output_tensors() override { return tensors(outputs_); }

 private:
  static std::vector<vart::TensorBuffer*> pointers(std::deque<Buffer>& buffers) {
    std::vector<vart::TensorBuffer*> list;
    for (Buffer& buffer : buffers) list.push_back(&buffer);
    return list;
  }
  static std::vector<const xir::Tensor*> tensors(const std::deque<Buffer>& buffers) {
    std::vector<const xir::Tensor*> list;
    for (const Buffer& buffer : buffers) list.push_back(buffer.get_tensor());
    return list;
  }

  std::deque<Buffer> inputs_;
  std::deque<Buffer> outputs_;
  int bias_;
};

}  // namespace

EXPORT vart::Runner* create_runner_with_attrs(const xir::Subgraph* subgraph, xir::Attrs* attrs) {
  return new Runner(*subgraph, *attrs);
}

/// "image" goes into both subgraphs, and "middle" from the first into the second, which gives "result".
EXPORT void fake_write_chain(const char* path) {
  const auto graph = xir::Graph::create("chain");
  auto data = xir::Attrs::create();
  data->set_attr<std::vector<int>>("shape", {1, kItemBytes});
  data->set_attr<std::string>("data_type", "XINT8");
  xir::Op* image = graph->add_op("image", "data-fix", std::move(data), {});
  xir::Op* middle = graph->add_op("middle", "add", xir::Attrs::create(), {{"input", {image, image}}});
  xir::Op* result = graph->add_op("result", "add", xir::Attrs::create(), {{"input", {middle, image}}});
  graph->get_root_subgraph()->create_children();
  for (xir::Op* op : {image, middle, result}) {
    op->get_output_tensor()->set_attr<int>("fix_point", 1);
    xir::Subgraph* part = graph->get_root_subgraph()->find_op(op);
    part->set_attr<std::string>("device", op == image ? "USER" : "DPU");
    // A library that the file names must never be loaded.
    part->set_attr<std::map<std::string, std::string>>("runner", {{"run", "libchosen-by-the-model.so"}});
  }
  graph->serialize(path);
}

// NCAPI v2. The FIFOs get FP16 in the graph's own strides, which the library sends untouched.
#include <fmt/format.h>

#include <condition_variable>

#include "backends/entry_points.hpp"
#include "backends/ncapi/api.hpp"
#include "npuio/convert.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::backends {
namespace ncapi {
namespace {

class NcapiBackend final : public Backend {
 public:
  NcapiBackend(const Library& library, const OpenArguments& arguments)
      : Backend({.owns_buffers = true, .has_vendor_conversion = true}) {
    // The FIFOs then take dense FP32 with channels last, which the library converts.
    uses_vendor_conversion = arguments.options.vendor_conversion;
    const auto& [model, files] = arguments.loaded;
    if (attribute_or<std::string>(model.vendor, "toolkit", "") == "NCSDK 1")
      fail("NCAPI v2 does not run NCSDK 1 graphs; compile the model with NCSDK 2, or use twin= (--twin)");
    library.require("ncFifoWriteElem", write_element_);
    library.require("ncGraphQueueInference", queue_inference_);
    library.require("ncFifoReadElem", read_element_);
    library_path = library.path();
    // Each worker has one request in the FIFOs, so the next is transferred while the device computes.
    worker_count = arguments.options.workers > 0 ? arguments.options.workers : 2;

    device_ = acquire_device(library, arguments.options.device);
    Handle graph = nullptr;
    call(library, "ncGraphCreate", "npuio", &graph);
    graph_ = take_ownership(library, graph, "ncGraphDestroy");
    const std::string bytes = files.bytes.read(0, files.bytes.size());
    call(library, "ncGraphAllocate", device_.get(), graph, bytes.data(), static_cast<unsigned>(bytes.size()));

    shape_sets = {model};
    for (const Side side : {kInputs, kOutputs}) open_fifo(library, side, arguments.warnings);
  }

  std::unique_ptr<Bindings> bind(int worker) override;

  /// Results come back in the order of the writes, so each caller waits for its turn to read.
  void run(std::span<const std::byte> input, std::span<std::byte> output) {
    std::unique_lock write_lock(write_mutex_);
    if (is_desynchronized_) fail("an earlier failure desynchronized the device's FIFOs; open the session again");
    std::array<Handle, 2> fifos = {fifos_[kInputs].get(), fifos_[kOutputs].get()};
    auto length = static_cast<unsigned>(input.size());
    check_status(write_element_(fifos[kInputs], input.data(), &length, nullptr), "ncFifoWriteElem");
    const int queue_status = queue_inference_(graph_.get(), &fifos[kInputs], 1, &fifos[kOutputs], 1);
    if (queue_status != 0) is_desynchronized_ = true;
    check_status(queue_status, "ncGraphQueueInference");
    const std::uint64_t sequence_number = write_count_++;
    write_lock.unlock();

    std::unique_lock read_lock(read_mutex_);
    read_finished_.wait(read_lock, [&] { return read_count_ == sequence_number; });
    length = static_cast<unsigned>(output.size());
    void* tag = nullptr;
    // After a failed read, the next element would be an earlier request's.
    const int status = has_read_failed_ ? kLinkError : read_element_(fifos[kOutputs], output.data(), &length, &tag);
    if (status != 0) {
      has_read_failed_ = true;
      is_desynchronized_ = true;
    }
    ++read_count_;
    read_finished_.notify_all();
    check_status(status, "ncFifoReadElem");
  }

 private:
  void open_fifo(const Library& library, Side side, std::vector<std::string>& warnings) {
    TensorDescriptor reported{};
    unsigned length = sizeof reported;
    call(library, "ncGraphGetOption", graph_.get(),
         int{side == kInputs ? kGraphInputDescriptors : kGraphOutputDescriptors}, &reported, &length);
    adopt_descriptor(reported, get_tensors(shape_sets[0], side)[0], warnings);

    Handle fifo = nullptr;
    call(library, "ncFifoCreate", side == kInputs ? "npuio_in" : "npuio_out",
         int{side == kInputs ? kHostWrites : kHostReads}, &fifo);
    fifos_[side] = take_ownership(library, fifo, "ncFifoDestroy");
    const int data_type = uses_vendor_conversion ? kFp32 : kFp16;
    call(library, "ncFifoSetOption", fifo, int{kFifoDataType}, &data_type, unsigned{sizeof data_type});
    call(library, "ncFifoAllocate", fifo, device_.get(), &reported, static_cast<unsigned>(worker_count));
    // The host descriptor is dense by default, yet the library copies FP16 with the graph's padding.
    if (!uses_vendor_conversion)
      call(library, "ncFifoSetOption", fifo, int{kFifoHostDescriptor}, &reported, unsigned{sizeof reported});
  }

  static void adopt_descriptor(const TensorDescriptor& reported, TensorDesc& desc, std::vector<std::string>& warnings) {
    const Shape shape = {reported.n, reported.h, reported.w, reported.c};
    if (desc.shape != to_extents(shape)) {
      warnings.push_back(
          fmt::format("the device reports the shape {} for {}, and that is used", to_string(shape), describe(desc)));
      desc.meaning.reset();
    }
    desc.shape = to_extents(shape);
    desc.memory = MemoryLayout{.bytes = reported.total_size,
                               .dims = {{0, reported.n, reported.total_size / std::max(reported.n, 1U)},
                                        {1, reported.h, reported.h_stride},
                                        {2, reported.w, reported.w_stride},
                                        {3, reported.c, reported.c_stride}}};
    desc.validate();
  }

  int (*write_element_)(Handle, const void*, unsigned*, void*) = nullptr;
  int (*queue_inference_)(Handle, Handle*, unsigned, Handle*, unsigned) = nullptr;
  int (*read_element_)(Handle, void*, unsigned*, void**) = nullptr;
  // Released from the last to the first.
  Owned device_;
  Owned graph_;
  std::array<Owned, 2> fifos_;

  std::mutex write_mutex_;
  std::mutex read_mutex_;
  std::condition_variable read_finished_;
  std::uint64_t write_count_ = 0;
  std::uint64_t read_count_ = 0;
  bool has_read_failed_ = false;
  std::atomic<bool> is_desynchronized_ = false;
};

class NcapiBindings final : public Bindings {
 public:
  explicit NcapiBindings(std::shared_ptr<NcapiBackend> backend) : backend_(std::move(backend)) {
    for (const Side side : {kInputs, kOutputs}) {
      const TensorDesc& desc = get_tensors(backend_->shape_sets[0], side)[0];
      memory[side] = {{allocate_on_host(desc.layout().bytes)}};
      if (!backend_->uses_vendor_conversion) continue;
      const TensorDesc dense = TensorDesc::dense(desc.fixed_shape(), DType::float32);
      staging_[side] = allocate_on_host(dense.layout().bytes);
      converters_.push_back(side == kInputs ? Converter(desc, dense) : Converter(dense, desc));
    }
  }

  void run() override {
    if (!backend_->uses_vendor_conversion) return backend_->run(memory[kInputs][0][0], memory[kOutputs][0][0]);
    converters_[kInputs](memory[kInputs][0][0], staging_[kInputs]);
    backend_->run(staging_[kInputs], staging_[kOutputs]);
    converters_[kOutputs](staging_[kOutputs], memory[kOutputs][0][0]);
  }

 private:
  std::shared_ptr<NcapiBackend> backend_;
  // By Side, for vendor conversion.
  std::array<std::span<std::byte>, 2> staging_;
  std::vector<Converter> converters_;
};

std::unique_ptr<Bindings> NcapiBackend::bind(int /*worker*/) {
  return std::make_unique<NcapiBindings>(share_as<NcapiBackend>());
}

}  // namespace
}  // namespace ncapi

std::shared_ptr<Backend> open_ncapi(const OpenArguments& arguments, const LibrarySpec& library) {
  return std::make_shared<ncapi::NcapiBackend>(Library(library, arguments.options.library), arguments);
}

}  // namespace npuio::backends

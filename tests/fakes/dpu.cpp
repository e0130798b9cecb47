// Fake hardware under VART's real DPU runner. Preload it.
// FAKE_TENSORS holds the batch and the fingerprint, then each tensor's side, register, address and bytes.
#include <cstring>
#include <xir/buffer_object.hpp>
#include <xir/dpu_controller.hpp>

#include "strict.hpp"

namespace {

/// The two copies differ until they are synced.
class Memory final : public xir::BufferObject {
 public:
  explicit Memory(std::size_t bytes) : host_(bytes, 0xCD), device_(bytes, 0xAB) {}
  std::size_t size() override { return host_.size(); }
  void* data_w() override { return host_.data(); }
  [[nodiscard]] const void* data_r() const override { return host_.data(); }
  std::uint64_t phy(std::size_t offset) override { return reinterpret_cast<std::uint64_t>(device_.data() + offset); }
  void sync_for_read(std::uint64_t offset, std::size_t bytes) override {
    std::memcpy(&host_[offset], &device_[offset], bytes);
  }
  void sync_for_write(std::uint64_t offset, std::size_t bytes) override {
    std::memcpy(&device_[offset], &host_[offset], bytes);
  }
  void copy_from_host(const void* data, std::size_t bytes, std::size_t offset) override {
    std::memcpy(&device_[offset], data, bytes);
  }
  void copy_to_host(void* data, std::size_t bytes, std::size_t offset) override {
    std::memcpy(data, &device_[offset], bytes);
  }

 private:
  strict::Bytes host_;
  strict::Bytes device_;
};

std::uint64_t leading_number(int index) {
  std::uint64_t number = 0;
  for (auto numbers = strict::read_setting("FAKE_TENSORS"); index >= 0; --index) numbers >> number;
  return number;
}

class Controller final : public xir::DpuController {
 public:
  [[nodiscard]] std::size_t get_num_of_dpus() const override { return 1; }
  [[nodiscard]] std::size_t get_device_id(std::size_t /*core*/) const override { return 0; }
  [[nodiscard]] std::size_t get_core_id(std::size_t /*core*/) const override { return 0; }
  [[nodiscard]] std::size_t get_batch_size(std::size_t /*core*/) const override { return leading_number(0); }
  [[nodiscard]] std::uint64_t get_fingerprint(std::size_t /*core*/) const override { return leading_number(1); }

  void run(std::size_t core, const std::uint64_t /*code*/, const std::vector<std::uint64_t>& registers) override {
    for (std::size_t item = 0; item < get_batch_size(core); ++item) {
      auto numbers = strict::read_setting("FAKE_TENSORS");
      std::uint64_t skipped = 0;
      numbers >> skipped >> skipped;
      strict::Bytes joined;
      for (std::size_t side = 0, id = 0, address = 0, bytes = 0, outputs = 0;
           numbers >> side >> id >> address >> bytes;) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const std::span data(reinterpret_cast<std::uint8_t*>(registers[(item * 8) + id] + address), bytes);
        if (side == 0) joined.insert(joined.end(), data.begin(), data.end());
        if (side == 1) strict::compute_fake_output(joined, outputs++, data);
      }
    }
  }
};

}  // namespace

std::unique_ptr<xir::BufferObject> xir::BufferObject::create(std::size_t size, std::size_t /*device*/,
                                                             const std::string& /*name*/) {
  return std::make_unique<Memory>(size);
}

std::shared_ptr<xir::DpuController> xir::DpuController::get_instance() { return std::make_shared<Controller>(); }

EXPORT unsigned xclProbe() { return 0; }

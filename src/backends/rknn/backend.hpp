// An RKNN model, and the three ways in which its tensors reach the NPU.
#pragma once

#include "backends/rknn/contexts.hpp"

namespace npuio::backends::rknn {

enum class Transport : std::uint8_t {
  zero_copy,   ///< the runtime's own memory, in the native layout
  copying,     ///< toolkit 1's rknn_inputs_set and rknn_outputs_get, with the native bytes passed through
  converting,  ///< the same calls with dense float32, which the runtime normalizes, quantizes and lays out
};

class RknnBackend final : public Backend {
 public:
  RknnBackend(const Library& library, const OpenArguments& arguments);

  std::unique_ptr<Bindings> bind(int worker) override;

  std::shared_ptr<Contexts> contexts;
  std::vector<std::array<std::vector<TensorAttrs>, 2>> attrs;  ///< by shape set and Side
  /// The inputs as the file describes them, whatever a spec says. Set for Transport::converting.
  std::vector<TensorDesc> file_inputs;

 private:
  /// Sets the native layouts and returns nothing, or returns why they cannot be used.
  std::optional<std::string> adopt_native_layouts(std::vector<std::string>& warnings);
  [[nodiscard]] std::optional<std::string> find_zero_copy_obstacle() const;

  Transport transport_ = Transport::zero_copy;
};

std::unique_ptr<Bindings> make_zero_copy_bindings(std::shared_ptr<RknnBackend> backend, Worker& worker);
std::unique_ptr<Bindings> make_copying_bindings(std::shared_ptr<RknnBackend> backend, Worker& worker,
                                                Transport transport);

}  // namespace npuio::backends::rknn

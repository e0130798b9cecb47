// A session of ONNX Runtime.
#pragma once

#include "backends/backend.hpp"
#include "backends/onnxruntime/api.hpp"

namespace npuio::backends::ort {

class OnnxRuntimeBackend : public Backend {
 public:
  OnnxRuntimeBackend(const Library& library, const SessionOptions& options);

  /// For appending providers before load().
  [[nodiscard]] OrtSessionOptions* get_session_options() const { return options_.get(); }
  [[nodiscard]] const Api& get_api() const { return api_; }

  /// A path lets ONNX Runtime find external weights. `described` adds what the runtime does not report.
  void load(const ModelFiles& files, const Interface& described);

  void run_arrays(std::span<const Value> inputs, std::span<const std::size_t> output_indices,
                  std::span<Value> outputs) override;

 protected:
  /// Copies a result into the caller's array, whose shape must be the same.
  void copy_result(std::size_t output_index, const Value& result, const Value& destination) const;

 private:
  struct Queries;
  void list_tensors(const Queries& queries, std::span<const TensorDesc> described, Side side);
  void apply_type_info(const OrtTypeInfo* type, TensorDesc& desc) const;
  void find_aliased_outputs();

  const Api& api_;
  Owned<OrtSessionOptions> options_{nullptr, nullptr};
  Owned<OrtSession> session_{nullptr, nullptr};
  std::array<std::vector<std::string>, 2> names_;  ///< by Side, as the runtime spells them
  std::vector<bool> is_aliased_output_;            ///< it is also an input, or another output
};

}  // namespace npuio::backends::ort

#pragma once

#include "session/import_cache.hpp"
#include "session/request.hpp"

namespace npuio::session {

/// A request with a fixed buffer for each tensor. It serves both the queue and InferRequest.
class BufferRequest final : public Request {
 public:
  BufferRequest(std::shared_ptr<SessionContext> context, int worker);

  void write_inputs(std::span<const Value> inputs) override;
  Placement write_frame(const FrameRequest& frame, const Preprocessor& preprocessor) override;
  void run() override;
  void read_outputs(std::span<const std::size_t> output_indices, std::span<Value> outputs) override;
  Found decode_outputs(const Decoder& decoder, const Placement& placement) override;

  /// In the ports' order. Each keeps its memory alive.
  [[nodiscard]] std::vector<Buffer> get_buffers(backends::Side side) const;
  void select_shape_set(std::size_t index);
  void import_buffer(backends::Side side, std::size_t port, int dma_buf, std::int64_t offset);

 private:
  /// A caller's decoder, bound to the device's layouts in one shape set.
  struct BoundDecoder {
    Decoder original;
    Decoder decoder;
    std::vector<std::size_t> ports;
    std::size_t shape_set;
  };

  [[nodiscard]] const backends::Parts& get_parts(backends::Side side, std::size_t port) const;
  /// Describes the first part of a tensor's memory.
  [[nodiscard]] TensorDesc describe_part(backends::Side side, std::size_t port, std::size_t shape_set) const;
  [[nodiscard]] std::size_t find_shape_set(std::span<const Value> inputs) const;

  std::shared_ptr<SessionContext> context_;
  std::shared_ptr<backends::Bindings> bindings_;
  ImportCache imports_;
  std::optional<BoundDecoder> bound_decoder_;
};

}  // namespace npuio::session

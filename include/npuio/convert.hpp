// Conversion of a tensor between two descriptors: dtype, quantization and layout.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio {

struct ConvertOptions {
  /// Treat the source as pixels, and apply the destination's normalization to them.
  bool normalize = false;
  /// Preserve the bytes between the destination's elements, as a view into a larger array needs.
  /// Otherwise they are padding, and are set to the zero point.
  bool keep_gaps = false;
};

/// Plans once; each call then converts type, quantization and layout in one pass, with no allocation.
/// Copies share the plan, and any number of threads may call it at once.
class Converter {
 public:
  /// The shapes must be equal, or hold the same extents under the same axis letters in another order.
  Converter(TensorDesc source, TensorDesc destination, const ConvertOptions& options = {});

  /// Buffers need no alignment. If they overlap, the source is copied first.
  void operator()(std::span<const std::byte> source, std::span<std::byte> destination) const;

  [[nodiscard]] const TensorDesc& source() const;
  [[nodiscard]] const TensorDesc& destination() const;
  [[nodiscard]] const ConvertOptions& options() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// The instruction sets that are compiled in and that this processor has, best first.
std::vector<std::string> instruction_sets();
/// The instruction set that new converters, pre-processors and decoders use.
std::string instruction_set();
/// For benchmarks and tests. Call it while no other thread is in npuio.
void use_instruction_set(std::string_view name);

}  // namespace npuio

// What the decoders of all heads have in common.
#pragma once

#include <memory>

#include "decode/table.hpp"
#include "npuio/decode.hpp"

namespace npuio::heads {

struct DecoderSetup {
  std::span<const TensorDesc> outputs;  ///< with fixed shapes and resolved meanings
  const HeadMeaning& head;              ///< resolved, with every default filled in
  std::optional<float> declared_threshold;
  bool is_score_kind_known = false;  ///< if not, `head.scores` is only a default
  std::optional<Size> input_size;
  int top_k = 1;
  std::optional<std::int64_t> batch_size;  ///< of the input

  /// The index of the first output that has one of `fields`. Throws if there is none.
  [[nodiscard]] std::size_t find_output(std::initializer_list<Field> fields) const;
};

class HeadDecoder {
 public:
  HeadDecoder() = default;
  HeadDecoder(const HeadDecoder&) = delete;
  HeadDecoder& operator=(const HeadDecoder&) = delete;
  virtual ~HeadDecoder() = default;

  /// The caller has checked the buffers' sizes and `item`.
  [[nodiscard]] virtual Found decode(decode::Buffers buffers, const std::optional<Placement>& placement,
                                     std::int64_t item) const = 0;

  /// The number of images that these buffers have results for.
  [[nodiscard]] virtual std::int64_t count_items(decode::Buffers /*buffers*/) const { return batch_size; }

  std::int64_t batch_size = 1;
  bool is_batch_open = false;  ///< one list holds the rows of an unknown number of images
};

}  // namespace npuio::heads

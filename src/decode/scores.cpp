#include "decode/scores.hpp"

#include "tensor/describe.hpp"
#include "tensor/fail.hpp"

namespace npuio::decode {

bool has_nan(std::span<const float> values) {
  int nan_count = 0;  // no early exit, so that the loop is vectorized
  for (const float value : values) nan_count += std::isnan(value) ? 1 : 0;
  return nan_count > 0;
}

void throw_not_finite(const TensorDesc& output) {
  fail("{} holds a NaN or an infinity; check the input's normalization, and whether the model overflows in float16",
       describe(output));
}

void check_probability(const TensorDesc& output, float score) {
  constexpr float kMaximumProbability = 1.05F;  // quantization may round 1 upward
  if (score > kMaximumProbability) {
    fail(
        "{} holds the score {}, which cannot be a probability; if the graph ends with no sigmoid or softmax, say that "
        "the scores are logits (--scores logits); if they reach 100, that they are percent (--scores percent); and "
        "otherwise check the head and the scale",
        describe(output), score);
  }
}

}  // namespace npuio::decode

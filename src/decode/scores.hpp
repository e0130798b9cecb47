// Conversions between kinds of scores, and the checks for impossible ones.
#pragma once

#include <cmath>
#include <span>

#include "npuio/tensor.hpp"

namespace npuio::decode {

inline float sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }
inline float to_logit(float probability) { return std::log(probability / (1 - probability)); }

/// The factor that turns scores of this kind into probabilities or logits.
inline float get_score_scale(ScoreKind kind) { return kind == ScoreKind::percent ? 0.01F : 1; }

/// A probability as a score of this kind.
inline float to_stored_score(float probability, ScoreKind kind) {
  return kind == ScoreKind::logits ? to_logit(probability) : probability / get_score_scale(kind);
}

bool has_nan(std::span<const float> values);
[[noreturn]] void throw_not_finite(const TensorDesc& output);

/// Throws if `score`, which `output` holds, is too large to be a probability.
void check_probability(const TensorDesc& output, float score);

}  // namespace npuio::decode

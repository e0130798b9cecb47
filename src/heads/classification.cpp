// One score for each class.
#include <algorithm>
#include <numeric>

#include "decode/scores.hpp"
#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"

namespace npuio::heads::classification {
namespace {

/// A reason to take a vector with no softmax for class scores; empty if there is none.
std::string find_convention(const HeadMatchContext& context, std::int64_t class_count) {
  const TensorDesc& desc = context.outputs[0];
  const OutputEvidence& evidence = context.evidence[0];
  const InputFacts& input = context.input;
  const bool is_opaque = evidence.last_operator == OperatorKind::unknown;
  const bool is_probability = is_opaque && evidence.is_probability();
  if (input.is_image && (class_count == 1000 || class_count == 1001))
    return "an image gives ImageNet's 1000 or 1001 values";
  const bool is_mnist_or_cifar = input.size == Size{28, 28} || input.size == Size{32, 32};
  if (is_mnist_or_cifar && class_count == 10) return "an image of MNIST's or CIFAR's size gives 10 values";
  // A network that is cut after its pooling keeps the name of the scope that it was in.
  const bool could_be_logits =
      evidence.whole.kind == ValueKind::linear || (is_opaque && evidence.range.value_or(RealRange{-1}).lowest < 0);
  if (could_be_logits && is_named_like(desc, {"logit", "classifier"}) &&
      !is_named_like(desc, {"pool", "embed", "feat"}))
    return "the output's name calls it logits or a classifier's";
  const bool could_be_probabilities = is_opaque && (is_probability || !evidence.range);
  if (could_be_probabilities && is_named_like(desc, {"softmax"})) return "the output's name calls it a softmax";
  if (is_probability && is_named_like(desc, {"prob", "predictions"})) return "the output is named as probabilities";
  // TFLite fixes this range for a softmax or a sigmoid. A sigmoid may also give coordinates, which come in pairs.
  const bool has_softmax_range =
      is_opaque && evidence.range && evidence.range->lowest == 0 && evidence.range->highest == 255.0 / 256;
  if (has_softmax_range && (class_count == 2 || class_count % 2 == 1 || !input.is_image))
    return "the output has the quantized range of a softmax";
  return "";
}

Evidence assess_vector(const HeadMatchContext& context, const NonUnitAxis& classes) {
  const TensorDesc& desc = context.outputs[0];
  const OutputEvidence& evidence = context.evidence[0];
  const bool is_normalized =
      evidence.whole.kind == ValueKind::distribution || evidence.last_operator == OperatorKind::log_softmax;
  if (classes.extent > 1 && is_normalized) return {EvidenceLevel::graph, "the output is one vector from a softmax"};
  constexpr std::int64_t kMaximumBatchSize = 64;
  const bool is_list = desc.shape->size() == 2 && (*desc.shape)[0].value > kMaximumBatchSize;
  if (classes.extent < 1 || is_list) return {};
  const std::string convention = classes.extent > 1 ? find_convention(context, classes.extent) : "";
  if (!convention.empty() && context.input.input_count == 1) return {EvidenceLevel::convention, convention};
  const bool is_declared = context.declared.get_class_count() > 0 || context.declared.has_task(Task::classification);
  return context.input.is_image || is_declared ? Evidence{EvidenceLevel::candidate} : Evidence{};
}

HeadMatches match_outputs(const HeadMatchContext& context) {
  const auto classes = find_vector_axis(context.outputs[0]);
  if (context.outputs.size() != 1 || !classes) return {};
  const std::int64_t class_count = std::max<std::int64_t>(classes->extent, 0);
  return {{Head::classification,
           assess_vector(context, *classes),
           {{0, make_meaning({{Field::scores, class_count}}, classes->axis)}},
           class_count}};
}

class Classifier final : public HeadDecoder {
 public:
  explicit Classifier(const DecoderSetup& setup)
      : output_index_(setup.find_output({Field::scores})),
        top_k_(setup.top_k),
        threshold_(setup.declared_threshold.value_or(-std::numeric_limits<float>::infinity())) {
    if (setup.is_score_kind_known) kind_ = stated_or(setup.head.scores, {});
    if (kind_) scale_ = decode::get_score_scale(*kind_);
    const TensorDesc& desc = setup.outputs[output_index_];
    const Shape shape = desc.fixed_shape();
    const std::optional<int> axis = desc.meaning->axis;
    if (!shape.empty() && axis.value_or(0) != 0) batch_size = shape[0];
    table_.emplace(desc, axis, batch_size > 1);
  }

  [[nodiscard]] Found decode(decode::Buffers buffers, const std::optional<Placement>& /*placement*/,
                             std::int64_t item) const override {
    std::vector<float> scores(table_->get_field_count());
    float minimum = 0;
    for (std::int32_t index = 0; index < std::ssize(scores); ++index) {
      scores[index] = table_->read_value(buffers[output_index_], item, 0, index) * scale_;
      if (std::isnan(scores[index])) decode::throw_not_finite(table_->get_desc());
      minimum = std::min(minimum, scores[index]);
    }
    Found found{.task = Task::classification, .classes = find_top_classes(scores)};
    const float maximum = found.classes.empty() ? 0 : scores[found.classes.front()];
    // Where the kind is unknown, values outside 0 to 1 prove that they are logits.
    constexpr float kTolerance = 0.01F;
    bool are_logits = kind_ ? kind_ == ScoreKind::logits : minimum < -kTolerance || maximum > 1 + kTolerance;
    if (!are_logits) decode::check_probability(table_->get_desc(), maximum);
    // A single logit is that of a binary classifier's positive class.
    if (are_logits && scores.size() == 1) {
      scores[0] = decode::sigmoid(scores[0]);
      are_logits = false;
    }
    const auto get_weight = [&](float score) {
      if (score == maximum) return 1.0F;  // even if it is infinite
      return score < maximum ? std::exp(score - maximum) : 0;
    };
    const double total =
        are_logits ? std::transform_reduce(scores.begin(), scores.end(), 0.0, std::plus{}, get_weight) : 1;
    for (const auto index : found.classes) {
      const auto score = static_cast<float>(are_logits ? get_weight(scores[index]) / total : scores[index]);
      if (score > threshold_) found.scores.push_back(score);
    }
    found.classes.resize(found.scores.size());
    return found;
  }

 private:
  /// An insertion sort. Few values enter it, so most cost one comparison.
  [[nodiscard]] std::vector<std::int32_t> find_top_classes(std::span<const float> scores) const {
    std::vector<std::int32_t> classes;
    const auto is_higher = [&](std::int32_t a, std::int32_t b) { return scores[a] > scores[b]; };
    for (std::int32_t index = 0; index < std::ssize(scores); ++index) {
      const bool is_full = std::ssize(classes) == top_k_;
      if (is_full && !is_higher(index, classes.back())) continue;
      if (is_full) classes.pop_back();
      classes.insert(std::ranges::upper_bound(classes, index, is_higher), index);
    }
    return classes;
  }

  std::size_t output_index_;
  int top_k_;
  float threshold_;
  float scale_ = 1;
  std::optional<ScoreKind> kind_;
  std::optional<decode::Table> table_;
};

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) { return std::make_unique<Classifier>(setup); }

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::classification,
          .aliases = {"classify", "classifier"},
          .task = Task::classification,
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::classification

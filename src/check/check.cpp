#include <algorithm>
#include <limits>
#include <map>

#include "check/findings.hpp"
#include "heads/common/output_evidence.hpp"
#include "heads/common/shapes.hpp"
#include "meaning/class_labels.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/graph_tail.hpp"
#include "tensor/input_conversion.hpp"
#include "tensor/text.hpp"

namespace npuio {
namespace {

using enum Severity;

void check_collapsed_scores(Report& report, const TensorDesc& output, bool could_detect) {
  // With a step this large, the default threshold of 0.25 is indistinguishable from 0.
  constexpr float kMaxStep = 0.25F;
  const bool is_fused =
      output.meaning ? output.meaning->role() == "detections" && output.meaning->stride == 0 : could_detect;
  const float step = output.quantization && !output.quantization->axis ? output.quantization->scale[0] : 0;
  const bool is_percent =
      output.meaning && output.meaning->scores && output.meaning->scores->value == ScoreKind::percent;
  if (!is_fused || step <= kMaxStep * (is_percent ? 100.0F : 1.0F)) return;
  add_finding(report, "collapsed-scores", error, output.name,
              "boxes in pixels and scores share one scale with the step {:.4g}, so a score of {:.2g} or less rounds to "
              "0; export with normalized boxes, "
              "keep boxes and scores in separate outputs, or leave this output in 16 bits",
              step, std::min(step / 2, 1.0F));
}

void check_scores(Report& report, TensorDesc output, const HeadMeaning& head) {
  const auto range = real_range(output);
  const bool is_feature_map = output.meaning && output.meaning->stride > 0 && output.meaning->scores;
  const bool has_scores =
      output.meaning && (output.meaning->role() == "scores" || stated_or(head.name, Head::boxes) == Head::yolov5);
  const bool is_declared_probability =
      head.scores && head.scores->origin != Origin::inferred && head.scores->value == ScoreKind::probabilities;
  if (!has_scores || (!is_feature_map && !is_declared_probability)) return;
  output.meaning.reset();
  if (heads::collect_evidence({&output, 1}, nullptr).front().get_score_kind() != ScoreKind::logits) return;
  const std::string evidence = range ? fmt::format("its range is {:.3g} to {:.3g}", range->lowest, range->highest)
                                     : "it comes from " + output.producer;
  if (stated_or(head.scores, ScoreKind::logits) == ScoreKind::probabilities) {
    add_finding(report, "logit-scores", error, output.name,
                "its scores are specified as probabilities, but {}; specify that they are logits", evidence);
  } else {
    add_finding(report, "logit-scores", note, output.name,
                "it holds logits ({}); npuio applies the sigmoid, but sample code that expects probabilities does not",
                evidence);
  }
}

void check_unknown_scale(Report& report, const TensorDesc& output) {
  const bool is_softmax = classify_operator(output.producer) == OperatorKind::softmax;
  if (output.quantization || !is_integer(output.dtype) || size_of(output.dtype) > 2 || !is_softmax) return;
  add_finding(report, "unknown-scale", warning, output.name,
              "it holds a softmax as {} with no scale, so the formula for its probabilities is unknown; compile it "
              "with a scale, or keep this output in floating point",
              to_string(output.dtype));
}

void check_input_range(Report& report, const TensorDesc& input) {
  const auto range = real_range(input);
  if (!input.image || !range) return;
  if (input.details.lacks_runtime_normalization) {
    add_finding(report, "input-range", warning, input.name,
                "it spans {:.4g} to {:.4g} and has no mean or std built in, so pixels given to the vendor's runtime "
                "saturate; normalize them first, or compile with mean and std",
                range->lowest, range->highest);
    return;
  }
  if (!input.normalization || get_buffer_values(input) == InputValues::pixels) return;
  const Normalization& normalization = *input.normalization;
  constexpr int kPixelValueCount = 256;
  int in_range_count = 0;
  const auto channels = static_cast<int>(std::max(normalization.mean.size(), normalization.std.size()));
  RealRange normalized_range{std::numeric_limits<double>::max(), std::numeric_limits<double>::lowest()};
  for (int channel = 0; channel < channels; ++channel) {
    for (int pixel = 0; pixel < kPixelValueCount; ++pixel) {
      const double real = (static_cast<float>(pixel) - normalization.mean[channel % normalization.mean.size()]) /
                          normalization.std[channel % normalization.std.size()];
      normalized_range = {std::min(normalized_range.lowest, real), std::max(normalized_range.highest, real)};
      if (real >= range->lowest && real <= range->highest) ++in_range_count;
    }
  }
  // Calibration images seldom contain both black and white, so some clipping is normal.
  constexpr double kMaxClippedFraction = 0.3;
  constexpr double kMinLevelCount = 32;  // an eighth of the pixel values
  const double clipped = 1 - (in_range_count / static_cast<double>(kPixelValueCount * channels));
  const double levels =
      (normalized_range.highest - normalized_range.lowest) / std::ranges::max(input.quantization->scale);
  if (clipped < kMaxClippedFraction && levels >= kMinLevelCount) return;
  add_finding(
      report, "input-range", warning, input.name,
      "{} gives {:.4g} to {:.4g}, but the input spans {:.4g} to {:.4g}, so {}; calibrate with the same normalization",
      format_formula(normalization), normalized_range.lowest, normalized_range.highest, range->lowest, range->highest,
      levels < kMinLevelCount ? fmt::format("pixels fall on {:.0f} levels", levels + 1)
                              : fmt::format("{:.0f}% of pixel values saturate", 100 * clipped));
}

void check_spatial_axis_of_three(Report& report, const TensorDesc& input) {
  // What the vendor's runtime calls the order, which npuio may have overridden.
  const std::string& order = input.details.runtime_axes.empty() ? input.axes : input.details.runtime_axes;
  const std::string inferred_order = infer_image_axes(input);
  const bool is_declared_order = input.axes == order || input.axes == inferred_order;
  if (!input.has_fixed_shape() || order.size() != 4 || inferred_order.size() != 4 || order == inferred_order ||
      !is_declared_order || input.fixed_shape()[inferred_order.find('C')] != 3)
    return;
  // A blob has its default order whatever the axes mean, so that label alone is no fault.
  const bool is_default_label = input.details.are_runtime_axes_default && input.axes != order;
  add_finding(report, "three-on-spatial-axis", is_default_label ? note : warning, input.name,
              "{} is labelled {}, which puts the 3 on a spatial axis; the data is probably {}, so feed it that "
              "way, or compile with that layout",
              to_string(input.shape), order, inferred_order);
}

void check_indistinguishable(Report& report, std::span<const TensorDesc> tensors) {
  std::map<std::string, std::vector<std::string>> groups;
  for (const auto& desc : tensors) {
    if (desc.name_origin == Origin::generated) groups[to_string(desc.shape)].push_back(desc.name);
  }
  for (const auto& [shape, names] : groups) {
    if (names.size() < 2) continue;
    add_finding(report, "indistinguishable", warning, names[0],
                "{} have no names of their own and the same shape {}; pair them by their values with `npuio verify "
                "--write-spec`",
                format_quoted_list(names), shape);
  }
}

void check_padding(Report& report, const TensorDesc& desc) {
  if (!desc.memory) return;
  const std::int64_t data_bytes = checked_product(desc.fixed_shape()) * size_of(desc.dtype);
  constexpr std::int64_t kMinPaddingRatio = 3;
  constexpr std::int64_t kMinReportedBytes = 4096;
  constexpr std::int64_t kMinWarningBytes = 1 << 20;
  const std::int64_t padding_bytes = desc.memory->bytes - data_bytes;
  if (padding_bytes < kMinPaddingRatio * data_bytes || padding_bytes < kMinReportedBytes) return;
  add_finding(report, "heavy-padding", padding_bytes >= kMinWarningBytes ? warning : note, desc.name,
              "its {} bytes of data take {} on the device; allocate the larger size, and reshape it in the "
              "source model if the traffic matters",
              data_bytes, desc.memory->bytes);
}

}  // namespace

Report check(const Model& model) {
  Report report;
  for (const auto& conflict : model.conflicts)
    add_finding(report, "side-file-mismatch", warning, "", "{}; check that the files belong together", conflict);
  for (const auto& input : model.inputs) {
    check_input_range(report, input);
    check_spatial_axis_of_three(report, input);
    check_padding(report, input);
  }
  const bool could_detect = model.outputs.size() == 1 && !model.head.questions.empty() &&
                            heads::get_non_unit_axes(model.outputs[0]).size() == 2;
  for (const auto& output : model.outputs) {
    check_collapsed_scores(report, output, could_detect);
    check_scores(report, output, model.head);
    check_unknown_scale(report, output);
    check_padding(report, output);
  }
  // An NPU's output is coarse even where the CPU then dequantizes it.
  for (const auto& subgraph : model.subgraphs) {
    for (TensorDesc output : subgraph.outputs) {
      const auto dequantized_output = std::ranges::find_if(
          model.outputs, [&](auto& desc) { return desc.details.layer.dequantized_tensor == output.name; });
      if (dequantized_output == model.outputs.end()) continue;
      output.meaning = dequantized_output->meaning;
      check_collapsed_scores(report, output, could_detect);
    }
  }
  check_indistinguishable(report, model.inputs);
  check_indistinguishable(report, model.outputs);
  try {
    labels_by_class(model.head);
  } catch (const Error& mismatch) {
    add_finding(report, "label-count", warning, "", "{}", mismatch.what());
  }
  sort_findings(report);
  return report;
}

}  // namespace npuio

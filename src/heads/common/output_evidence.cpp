#include "heads/common/output_evidence.hpp"

#include <algorithm>
#include <cmath>

#include "heads/common/value_flow.hpp"

namespace npuio::heads {
namespace {

constexpr std::size_t kMaximumGroupCount = 32;

class OutputAnalyzer {
 public:
  explicit OutputAnalyzer(const GraphTail& graph) : graph_(graph), values_(analyze_values(graph)) {}

  [[nodiscard]] OutputEvidence analyze(std::size_t output_node) const {
    OutputEvidence evidence{.whole = values_[output_node]};
    const std::size_t last = skip_data_movement(graph_, output_node);
    evidence.last_operator = graph_.nodes[last].kind;
    evidence.last_operator_type = graph_.nodes[last].type;
    evidence.has_levels_last = evidence.last_operator == OperatorKind::concat && !graph_.nodes[last].inputs.empty() &&
                               concatenates_levels(graph_, graph_.nodes[last]);
    for (std::size_t index = output_node; !evidence.range; index = graph_.nodes[index].inputs[0]) {
      evidence.range = graph_.nodes[index].range;
      if (index == last) break;
    }
    std::vector<Branch> branches;
    collect_branches(output_node, 1, branches);
    for (const Branch& branch : branches) {
      ColumnGroup& group = evidence.groups.emplace_back(values_[branch.node]);
      group.fraction = branch.fraction;
    }
    analyze_boxes(branches, evidence);
    analyze_upsampling(last, evidence);
    return evidence;
  }

 private:
  struct Branch {
    std::size_t node;
    double fraction;  ///< of the output's columns; 0 if unknown
  };

  /// Flattens concatenations of columns. Where strides are concatenated, it follows the first.
  void collect_branches(std::size_t index, double fraction,
                        std::vector<Branch>& branches) const {  // NOLINT(*-recursion)
    const GraphNode& node = graph_.nodes[skip_data_movement(graph_, index)];
    if (node.kind != OperatorKind::concat || node.inputs.empty() || branches.size() >= kMaximumGroupCount) {
      branches.push_back({index, fraction});
    } else if (concatenates_levels(graph_, node)) {
      collect_branches(node.inputs[0], fraction, branches);
    } else {
      const auto total = static_cast<double>(node.element_count);
      for (const std::size_t input : node.inputs) {
        const auto count = static_cast<double>(graph_.nodes[input].element_count);
        collect_branches(input, total > 0 ? fraction * count / total : 0, branches);
      }
    }
  }

  void analyze_boxes(std::span<const Branch> branches, OutputEvidence& evidence) const {
    const NodeValues& boxes = values_[branches[0].node];
    evidence.has_rotation = boxes.has_rotation;
    evidence.box_format = find_box_format(branches);
    if (!boxes.bound) return;
    evidence.box_bound = *boxes.bound;
    // The estimate of normalized boxes is a few units, since it multiplies the finest grid by the coarsest stride.
    constexpr double kMaximumNormalizedBound = 16;
    const bool is_decoded = boxes.kind == ValueKind::coordinate || boxes.has_grid;
    if (is_decoded && *boxes.bound > kMaximumNormalizedBound) {
      evidence.box_units = BoxUnits::pixels;
    } else if (boxes.kind == ValueKind::probability || (boxes.has_grid && !boxes.is_bound_partial)) {
      evidence.box_units = BoxUnits::normalized;
    }
  }

  /// Follows scaling and selection back from `index`.
  [[nodiscard]] const GraphNode& skip_scaling(std::size_t index) const {
    using enum OperatorKind;
    while (true) {
      const GraphNode& node = graph_.nodes[skip_data_movement(graph_, index)];
      const bool is_scaling = node.kind == multiply || node.kind == divide || node.kind == clip || node.kind == gather;
      if (!is_scaling || node.inputs.empty()) return node;
      index = values_[node.inputs.front()].kind == ValueKind::constant ? node.inputs.back() : node.inputs.front();
    }
  }

  /// A box is two pairs. A second corner is a sum; a size is a difference of corners, or has no sum at all.
  [[nodiscard]] std::optional<BoxFormat> find_box_format(std::span<const Branch> branches) const {
    using enum OperatorKind;
    std::vector<std::size_t> parts;
    for (const Branch& branch : branches) {
      if (values_[branch.node].kind != ValueKind::coordinate) break;
      parts.push_back(branch.node);
    }
    if (parts.size() == 1 && skip_scaling(parts[0]).kind == concat) parts = skip_scaling(parts[0]).inputs;
    if (parts.size() != 2 && parts.size() != 4) return std::nullopt;
    const GraphNode& first = skip_scaling(parts.front());
    const GraphNode& last = skip_scaling(parts.back());
    const auto is_negated = [&](std::size_t input) {
      return graph_.nodes[skip_data_movement(graph_, input)].kind == negate;
    };
    const bool is_difference = first.kind == subtract || std::ranges::any_of(first.inputs, is_negated);
    if (is_difference && last.kind == add) return BoxFormat::corners;
    if (first.kind == add && last.kind != add && last.kind != unknown) return BoxFormat::center_and_size;
    return std::nullopt;
  }

  void analyze_upsampling(std::size_t index, OutputEvidence& evidence) const {
    while (true) {
      const GraphNode& node = graph_.nodes[index];
      if (node.kind == OperatorKind::concat) evidence.pyramid_level_count = node.inputs.size();
      if (node.kind == OperatorKind::concat || node.inputs.empty()) return;
      if (node.kind == OperatorKind::transposed_convolution) ++evidence.upsampling_count;
      index = values_[node.inputs.front()].kind == ValueKind::constant ? node.inputs.back() : node.inputs.front();
    }
  }

  const GraphTail& graph_;
  std::vector<NodeValues> values_;
};

std::optional<std::size_t> find_output_node(const GraphTail& graph, const TensorDesc& desc) {
  // The graph has the file's names. A tensor that the user renamed keeps its own as the last alias.
  const bool is_renamed = desc.name_origin == Origin::user && !desc.aliases.empty();
  const auto& names = graph.output_names;
  auto found = std::ranges::find(names, is_renamed ? desc.aliases.back() : desc.name);
  if (found == names.end())
    found = std::ranges::find_if(names, [&](const std::string& name) { return desc.answers_to(name); });
  if (found == names.end()) return std::nullopt;
  return graph.output_nodes.at(found - names.begin());
}

/// Treats the descriptor's producer as a graph of one operator.
OutputEvidence analyze_producer(const TensorDesc& desc) {
  const GraphTail graph{.nodes = {{classify_operator(desc.producer), desc.producer}}};
  return OutputAnalyzer(graph).analyze(0);
}

std::optional<ScoreKind> get_score_kind_from_range(const RealRange& range) {
  constexpr double kTolerance = 0.05;
  if (range.lowest >= -kTolerance && range.highest <= 1 + kTolerance) return ScoreKind::probabilities;
  // A symmetric type reaches -1 even for probabilities, and -2 if 1 itself must be representable.
  if (range.lowest < -2 || range.highest > 2) return ScoreKind::logits;
  if (std::fabs(range.lowest + range.highest) < kTolerance / 2) return ScoreKind::probabilities;
  return std::nullopt;
}

}  // namespace

std::int64_t ColumnGroup::count_columns(std::int64_t column_count) const {
  if (fraction > 0 && fraction <= 1) return std::llround(fraction * static_cast<double>(column_count));
  return width <= column_count ? width : 0;
}

std::optional<ScoreKind> OutputEvidence::get_score_kind() const {
  switch (whole.kind) {
    case ValueKind::probability:
    case ValueKind::distribution: return ScoreKind::probabilities;
    case ValueKind::percent: return ScoreKind::percent;
    case ValueKind::linear: return ScoreKind::logits;
    default: return range ? get_score_kind_from_range(*range) : std::nullopt;
  }
}

std::optional<BoxUnits> OutputEvidence::get_box_units_from_range() const {
  constexpr double kMaximumNormalized = 4;  // boxes may extend beyond the image
  constexpr double kMinimumPixels = 32;     // distances in cells stay below this
  if (range && range->highest < kMaximumNormalized && range->lowest > -kMaximumNormalized) return BoxUnits::normalized;
  return range && range->highest > kMinimumPixels ? std::optional(BoxUnits::pixels) : std::nullopt;
}

bool OutputEvidence::has_background_logit_range() const {
  constexpr double kBackgroundLogit = -4;  // a probability of 2%
  constexpr double kAsymmetry = 1.5;
  return range && range->lowest < kBackgroundLogit && -range->lowest > kAsymmetry * range->highest;
}

std::vector<OutputEvidence> collect_evidence(std::span<const TensorDesc> outputs, const GraphTail* graph) {
  const auto analyzer = graph != nullptr ? std::optional<OutputAnalyzer>(*graph) : std::nullopt;
  std::vector<OutputEvidence> result;
  for (const TensorDesc& desc : outputs) {
    const auto node = graph != nullptr ? find_output_node(*graph, desc) : std::nullopt;
    OutputEvidence& evidence = result.emplace_back(node ? analyzer->analyze(*node) : analyze_producer(desc));
    if (const auto range = real_range(desc)) evidence.range = range;
  }
  return result;
}

bool holds_finished_scores(const ColumnGroup& group) {
  return group.kind == ValueKind::probability || group.kind == ValueKind::percent;
}

}  // namespace npuio::heads

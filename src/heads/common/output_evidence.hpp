// What the graph's last operators and the quantized range show about one output.
#pragma once

#include <span>

#include "tensor/graph_tail.hpp"

namespace npuio::heads {

enum class ValueKind : std::uint8_t {
  unknown,
  constant,
  linear,        ///< straight from a weighted layer: logits, offsets, or any regression
  features,      ///< rectified or pooled
  probability,   ///< from a sigmoid
  distribution,  ///< from a softmax
  percent,       ///< a probability times 100
  coordinate,    ///< from arithmetic on parts of a layer's result
  index,         ///< from an argmax or a top-k
  mixed,
};

/// Columns of an output that one branch of the graph computes.
struct ColumnGroup {
  ValueKind kind = ValueKind::unknown;
  std::int64_t width = 0;    ///< from the last layers' channel counts; 0 if unknown
  double fraction = 0;       ///< of the output's columns, from the inner tensors' shapes; 0 if unknown
  bool is_selected = false;  ///< rows were gathered, as a top-k or NMS does
  bool is_maximum = false;   ///< the best of several scores

  /// In an output of `column_count` columns; 0 if unknown.
  [[nodiscard]] std::int64_t count_columns(std::int64_t column_count) const;
};

enum class BoxFormat : std::uint8_t { corners, center_and_size };

struct OutputEvidence {
  ColumnGroup whole;
  std::vector<ColumnGroup> groups;  ///< in column order; just `whole` unless the output is a concatenation
  bool has_levels_last = false;     ///< the last concatenation joins strides
  /// The last operator that does more than move or convert values.
  OperatorKind last_operator = OperatorKind::unknown;
  std::string last_operator_type;
  std::optional<RealRange> range;  ///< of the output, or of the quantized tensor that it is converted from

  // Where the first columns are boxes:
  std::optional<BoxUnits> box_units;
  std::optional<BoxFormat> box_format;
  double box_bound = 0;       ///< an estimate of the largest coordinate
  bool has_rotation = false;  ///< a sine or a cosine is part of their arithmetic

  /// Transposed convolutions between the output and the last ordinary one.
  int upsampling_count = 0;
  /// Feature maps that are concatenated before that convolution.
  std::size_t pyramid_level_count = 0;

  /// From the graph, or else from the range. Nothing if neither shows it.
  [[nodiscard]] std::optional<ScoreKind> get_score_kind() const;
  [[nodiscard]] bool is_probability() const { return get_score_kind() == ScoreKind::probabilities; }
  /// Nothing if the range is neither that of normalized coordinates nor that of pixels.
  [[nodiscard]] std::optional<BoxUnits> get_box_units_from_range() const;
  /// Most cells of a detector are background, so its class logits reach far below zero and little above it.
  [[nodiscard]] bool has_background_logit_range() const;
};

/// `graph` may be null. An output that it does not name has only its descriptor's evidence.
std::vector<OutputEvidence> collect_evidence(std::span<const TensorDesc> outputs, const GraphTail* graph);

/// Whether an output concatenates several groups that all come straight from layers.
inline bool are_groups_linear(const OutputEvidence& evidence) {
  return evidence.groups.size() > 1 && evidence.whole.kind == ValueKind::linear;
}

/// Whether a group holds scores from 0 to 1, or to 100.
bool holds_finished_scores(const ColumnGroup& group);

}  // namespace npuio::heads

// One output that has a row of box and scores for every cell of every stride.
#pragma once

#include "heads/common/class_columns.hpp"

namespace npuio::heads {

struct FusedRows {
  std::size_t output_index;
  NonUnitAxis columns;
  std::int64_t row_count;  ///< -1 if dynamic
  bool are_columns_first;
  int rows_per_cell;  ///< 1 or 3; 0 if the row count matches no common set of strides
  std::optional<FeatureMap> prototypes;
  /// The graph's groups from the first with finished scores on, if it starts with other groups; else empty.
  std::span<const ColumnGroup> score_groups;
  ValueKind box_kind;  ///< of the first group
};

/// 1 or 3 if the rows are those of a common set of strides; else 0.
int count_rows_per_cell(std::int64_t row_count, const std::optional<Size>& input_size);

std::optional<FusedRows> find_fused_rows(const HeadMatchContext& context);

/// Rows of `leading_columns`, and then those that `facts` describes; its column count and prototypes are filled in.
/// No match's level is above `maximum_level`.
HeadMatches match_fused_rows(const HeadMatchContext& context, const FusedRows& rows, Head head,
                             const std::vector<Column>& leading_columns, ClassColumnFacts facts,
                             EvidenceLevel maximum_level);

}  // namespace npuio::heads

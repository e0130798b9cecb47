// The columns after a box: class scores, and perhaps an angle, key points or mask coefficients.
#pragma once

#include "heads/common/feature_maps.hpp"

namespace npuio::heads {

/// What is known about those columns.
struct ClassColumnFacts {
  std::int64_t column_count = 0;
  /// The graph's groups from the class scores on; empty if it does not show where the scores are.
  std::span<const ColumnGroup> groups;
  std::int64_t class_count = 0;  ///< the width of the first group; 0 if unknown
  bool has_rotation = false;
  /// The fewest extra columns that this family's variants have.
  std::int64_t minimum_extra_count = 1;
  std::optional<FeatureMap> prototypes;
};

struct ClassColumns {
  std::vector<Column> columns;
  HeadMatch match;  ///< with its evidence, counts, task and prototypes
};

/// Every way to divide the columns that the facts allow.
std::vector<ClassColumns> divide_class_columns(const HeadMatchContext& context, Head head,
                                               const ClassColumnFacts& facts);

}  // namespace npuio::heads

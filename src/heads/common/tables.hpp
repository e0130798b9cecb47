// Outputs whose role follows from their width alone, as the heads of face detectors have.
#pragma once

#include "heads/common/shapes.hpp"

namespace npuio::heads {

struct TableBinding {
  std::map<std::size_t, OutputMeaning> outputs;
  std::size_t level_count = 0;  ///< outputs for each role
  std::int64_t row_count = 0;   ///< of all levels together; -1 if dynamic
};

/// Gives every output one of `roles`, and each role equally many outputs with the same row counts. Roles of one width
/// are taken in the outputs' order. An output may also be a feature map with `rows_per_cell` rows in its channels.
std::optional<TableBinding> bind_tables(const HeadMatchContext& context, const std::vector<std::vector<Column>>& roles,
                                        int rows_per_cell);

/// One table of 4 box columns and one of class scores, each with its columns on either side.
struct BoxAndScoreTables {
  std::size_t box_index;
  std::size_t score_index;
  int box_axis;
  NonUnitAxis scores;
  std::int64_t row_count;  ///< -1 if dynamic

  [[nodiscard]] HeadMatch make_match(Head head, Evidence evidence, std::vector<Column> box_columns) const;
};
std::optional<BoxAndScoreTables> find_box_and_score_tables(const HeadMatchContext& context);

/// False if a table of boxes holds offsets or distances in cells, which still need their grid.
bool could_be_coordinates(const OutputEvidence& evidence);

/// A list whose boxes, scores, classes and perhaps count are separate outputs.
struct SplitList {
  std::size_t box_index;
  std::size_t score_index;
  std::size_t class_index;
  std::optional<std::size_t> count_index;
  std::int64_t row_count;  ///< -1 if dynamic

  [[nodiscard]] HeadMatch make_match(const HeadMatchContext& context, Head head, Evidence evidence,
                                     std::vector<Column> box_columns) const;
};
/// Nothing unless dtypes, the graph or names tell the scores from the classes.
std::optional<SplitList> find_split_list(const HeadMatchContext& context);

}  // namespace npuio::heads

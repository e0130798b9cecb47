#include "heads/common/fused_rows.hpp"

#include <algorithm>

#include "decode/cell_grid.hpp"

namespace npuio::heads {

int count_rows_per_cell(std::int64_t row_count, const std::optional<Size>& input_size) {
  for (const int count : {1, 3}) {
    if (input_size && row_count % count == 0 && !decode::find_strides(row_count / count, *input_size).empty())
      return count;
  }
  return 0;
}

std::optional<FusedRows> find_fused_rows(const HeadMatchContext& context) {
  const auto is_table = [](const TensorDesc& desc) { return get_non_unit_axes(desc).size() == 2; };
  if (context.outputs.size() > 2 || std::ranges::count_if(context.outputs, is_table) != 1) return std::nullopt;
  const std::size_t index = is_table(context.outputs[0]) ? 0 : 1;
  const auto axes = get_non_unit_axes(context.outputs[index]);
  const auto could_be_rows = [&](const NonUnitAxis& axis) {
    return axis.extent < 0 || count_rows_per_cell(axis.extent, context.input.size) > 0;
  };
  bool are_columns_first = axes[0].extent < axes[1].extent;
  if (could_be_rows(axes[0]) != could_be_rows(axes[1])) are_columns_first = could_be_rows(axes[1]);
  const std::int64_t row_count = axes[are_columns_first ? 1 : 0].extent;
  FusedRows rows{index, axes[are_columns_first ? 0 : 1], row_count, are_columns_first,
                 count_rows_per_cell(row_count, context.input.size)};
  if (context.outputs.size() == 2) rows.prototypes = find_prototypes(context, 1 - index);
  const std::span<const ColumnGroup> groups = context.evidence[index].groups;
  const auto scores = std::ranges::find_if(groups, holds_finished_scores);
  if (scores != groups.begin()) rows.score_groups = {scores, groups.end()};
  rows.box_kind = groups[0].kind;
  return rows;
}

HeadMatches match_fused_rows(const HeadMatchContext& context, const FusedRows& rows, Head head,
                             const std::vector<Column>& leading_columns, ClassColumnFacts facts,
                             EvidenceLevel maximum_level) {
  if (rows.columns.extent < 0) {
    const auto columns = join_columns(leading_columns, {{Field::scores, 0}});
    return {{head, {}, {{rows.output_index, make_meaning(columns, rows.columns.axis)}}}};
  }
  // A second output that is not understood may change what the first means.
  if (context.outputs.size() == 2 && !rows.prototypes)
    maximum_level = std::min(maximum_level, EvidenceLevel::candidate);
  facts.column_count = rows.columns.extent - count_columns(leading_columns);
  facts.prototypes = rows.prototypes;
  HeadMatches matches;
  for (auto& [columns, match] : divide_class_columns(context, head, facts)) {
    match.evidence.level = std::min(match.evidence.level, maximum_level);
    match.outputs[rows.output_index] = make_meaning(join_columns(leading_columns, columns), rows.columns.axis);
    matches.push_back(std::move(match));
  }
  return matches;
}

}  // namespace npuio::heads

#include "heads/common/tables.hpp"

#include <algorithm>
#include <functional>

#include "decode/cell_grid.hpp"

namespace npuio::heads {
namespace {

enum class TableLayout : std::uint8_t { rows, channels_last, channels_first };

struct TableShape {
  int axis;
  std::int64_t width;
  std::int64_t row_count;
};

std::optional<TableShape> get_table_shape(const TensorDesc& desc, TableLayout layout, int rows_per_cell) {
  if (!desc.shape || desc.shape->size() < 2 || !is_convertible(desc.dtype)) return std::nullopt;
  const int repeats = layout == TableLayout::rows ? 1 : rows_per_cell;
  if (layout != TableLayout::rows && desc.shape->size() != 4) return std::nullopt;
  const int axis = layout == TableLayout::channels_first ? 1 : get_last_axis(desc);
  const std::int64_t extent = (*desc.shape)[axis].value;
  if (extent < 1 || extent % repeats != 0) return std::nullopt;
  constexpr std::int64_t kMaximumRowCount = 1 << 30;
  std::int64_t row_count = repeats;
  for (const NonUnitAxis& other : get_non_unit_axes(desc)) {
    if (other.axis == axis) continue;
    if (other.extent < 0) return TableShape{axis, extent / repeats, -1};
    if (other.extent > kMaximumRowCount) return std::nullopt;
    row_count *= other.extent;
    if (row_count > kMaximumRowCount) return std::nullopt;
  }
  return TableShape{axis, extent / repeats, row_count};
}

/// 0 if the input size is unknown, or if the rows are not those of one stride.
int find_table_stride(const HeadMatchContext& context, std::int64_t row_count, int rows_per_cell) {
  for (const int stride : {4, 8, 16, 32, 64, 128}) {
    if (context.input.size && decode::count_cells(*context.input.size, stride) * rows_per_cell == row_count)
      return stride;
  }
  return 0;
}

std::optional<TableBinding> bind_in_layout(const HeadMatchContext& context,
                                           const std::vector<std::vector<Column>>& roles, int rows_per_cell,
                                           TableLayout layout) {
  TableBinding binding{.level_count = context.outputs.size() / roles.size()};
  std::vector<Shape> row_counts(roles.size());
  for (std::size_t index = 0; index < context.outputs.size(); ++index) {
    const auto table = get_table_shape(context.outputs[index], layout, rows_per_cell);
    if (!table) return std::nullopt;
    const auto is_open = [&](std::size_t role) {
      const bool has_level = table->row_count >= 0 && std::ranges::count(row_counts[role], table->row_count) > 0;
      return count_columns(roles[role]) == table->width && row_counts[role].size() < binding.level_count && !has_level;
    };
    std::size_t role = 0;
    while (role < roles.size() && !is_open(role)) ++role;
    if (role == roles.size()) return std::nullopt;
    row_counts[role].push_back(table->row_count);
    OutputMeaning& meaning = binding.outputs[index] =
        make_meaning(roles[role], table->axis, find_table_stride(context, table->row_count, rows_per_cell));
    if (layout != TableLayout::rows) meaning.repeats = rows_per_cell;
  }
  for (const Shape& counts : row_counts) {
    if (!std::ranges::is_permutation(counts, row_counts[0])) return std::nullopt;
  }
  for (const std::int64_t count : row_counts[0]) binding.row_count += count;
  if (std::ranges::min(row_counts[0]) < 0) binding.row_count = -1;
  return binding;
}

/// The axis of `desc` that is not the one with `row_count` rows. A table of one column has none of its own.
std::optional<NonUnitAxis> find_column_axis(const TensorDesc& desc, std::int64_t row_count) {
  const auto axes = get_non_unit_axes(desc);
  if (axes.empty() || axes.size() > 2 || desc.shape->size() < 3) return std::nullopt;
  if (axes.size() == 1 && axes[0].extent == row_count)
    return NonUnitAxis{axes[0].axis == get_last_axis(desc) ? axes[0].axis - 1 : get_last_axis(desc), 1};
  if (axes.size() == 2 && axes[0].extent == row_count) return axes[1];
  if (axes.size() == 2 && axes[1].extent == row_count) return axes[0];
  return std::nullopt;
}

bool is_count_output(const TensorDesc& desc) {
  return desc.shape && (get_non_unit_axes(desc).empty() || is_named_like(desc, {"num", "count", "valid"}));
}

}  // namespace

std::optional<TableBinding> bind_tables(const HeadMatchContext& context, const std::vector<std::vector<Column>>& roles,
                                        int rows_per_cell) {
  constexpr std::size_t kMaximumLevelCount = 6;
  const std::size_t count = context.outputs.size();
  if (count % roles.size() != 0 || count > kMaximumLevelCount * roles.size()) return std::nullopt;
  for (const auto layout : {TableLayout::rows, TableLayout::channels_last, TableLayout::channels_first}) {
    if (auto binding = bind_in_layout(context, roles, rows_per_cell, layout)) return binding;
  }
  return std::nullopt;
}

HeadMatch BoxAndScoreTables::make_match(Head head, Evidence evidence, std::vector<Column> box_columns) const {
  return {head,
          std::move(evidence),
          {{box_index, make_meaning(std::move(box_columns), box_axis)},
           {score_index, make_meaning({{Field::scores, scores.extent}}, scores.axis)}},
          scores.extent};
}

std::optional<BoxAndScoreTables> find_box_and_score_tables(const HeadMatchContext& context) {
  if (context.outputs.size() != 2) return std::nullopt;
  std::vector<BoxAndScoreTables> options;
  for (const std::size_t box_index : {0, 1}) {
    const auto axes = get_non_unit_axes(context.outputs[box_index]);
    if (axes.size() != 2 || (axes[0].extent != 4 && axes[1].extent != 4)) continue;
    const bool are_columns_last = axes[1].extent == 4;
    const std::int64_t row_count = axes[are_columns_last ? 0 : 1].extent;
    const auto scores = find_column_axis(context.outputs[1 - box_index], row_count);
    if (scores && scores->extent > 0 && !holds_integers(context.outputs[1 - box_index]))
      options.push_back({box_index, 1 - box_index, axes[are_columns_last ? 1 : 0].axis, *scores, row_count});
  }
  // With four classes, both tables have one shape.
  const auto has_evidence = [&](const BoxAndScoreTables& option) {
    const ValueKind box_kind = context.evidence[option.box_index].whole.kind;
    const ValueKind score_kind = context.evidence[option.score_index].whole.kind;
    return box_kind == ValueKind::coordinate ||
           (box_kind == ValueKind::probability && score_kind == ValueKind::linear) ||
           is_named_like(context.outputs[option.box_index], {"box", "dets"});
  };
  if (options.size() == 2) std::erase_if(options, std::not_fn(has_evidence));
  return options.size() == 1 ? std::optional(options[0]) : std::nullopt;
}

bool could_be_coordinates(const OutputEvidence& evidence) {
  if (evidence.whole.kind == ValueKind::linear || evidence.whole.kind == ValueKind::features) return false;
  if (evidence.whole.kind != ValueKind::unknown || !evidence.range) return true;
  return evidence.get_box_units_from_range().has_value();
}

HeadMatch SplitList::make_match(const HeadMatchContext& context, Head head, Evidence evidence,
                                std::vector<Column> box_columns) const {
  HeadMatch match{head, std::move(evidence)};
  match.outputs[box_index] = make_meaning(std::move(box_columns), get_last_axis(context.outputs[box_index]));
  match.outputs[score_index] = make_meaning({{Field::score}});
  match.outputs[class_index] = make_meaning({{Field::class_id}});
  if (count_index) match.outputs[*count_index] = make_meaning({{Field::count}});
  return match;
}

std::optional<SplitList> find_split_list(const HeadMatchContext& context) {
  const auto outputs = context.outputs;
  if (outputs.size() != 3 && outputs.size() != 4) return std::nullopt;
  std::vector<std::size_t> boxes;
  std::vector<std::size_t> counts;
  std::vector<std::size_t> vectors;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (get_last_extent(outputs[index]) == 4 && get_non_unit_axes(outputs[index]).size() == 2) {
      boxes.push_back(index);
    } else {
      (is_count_output(outputs[index]) ? counts : vectors).push_back(index);
    }
  }
  if (boxes.size() != 1 || vectors.size() != 2) return std::nullopt;
  const std::int64_t row_count = get_non_unit_axes(outputs[boxes[0]])[0].extent;
  const auto holds_classes = [&](std::size_t index) {
    if (is_named_like(outputs[index], {"score", "conf"})) return false;
    return holds_integers(outputs[index]) || context.evidence[index].whole.kind == ValueKind::index ||
           is_named_like(outputs[index], {"class", "label"});
  };
  for (const std::size_t index : vectors) {
    const auto axes = get_non_unit_axes(outputs[index]);
    const bool has_batch = axes.size() == 2 && axes[0].axis == 0;
    if (axes.size() != (has_batch ? 2 : 1) || axes.back().extent != row_count) return std::nullopt;
  }
  if (holds_classes(vectors[0]) == holds_classes(vectors[1])) return std::nullopt;
  if (holds_classes(vectors[0])) std::swap(vectors[0], vectors[1]);
  return SplitList{boxes[0], vectors[0], vectors[1], counts.empty() ? std::nullopt : std::optional(counts[0]),
                   row_count};
}

}  // namespace npuio::heads

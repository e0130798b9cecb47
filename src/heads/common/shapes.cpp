#include "heads/common/shapes.hpp"

#include <algorithm>

#include "tensor/text.hpp"

namespace npuio::heads {

std::vector<NonUnitAxis> get_non_unit_axes(const TensorDesc& desc) {
  std::vector<NonUnitAxis> axes;
  if (!desc.shape || !is_convertible(desc.dtype)) return axes;
  for (int axis = desc.shape->size() >= 3 ? 1 : 0; axis < std::ssize(*desc.shape); ++axis) {
    if ((*desc.shape)[axis].value != 1) axes.push_back({axis, (*desc.shape)[axis].value});
  }
  return axes;
}

std::optional<NonUnitAxis> find_vector_axis(const TensorDesc& desc) {
  if (!desc.shape || desc.shape->empty() || !is_convertible(desc.dtype)) return std::nullopt;
  auto axes = get_non_unit_axes(desc);
  const bool has_batch = desc.shape->size() == 2 && !axes.empty() && axes[0].axis == 0;
  if (has_batch) axes.erase(axes.begin());
  if (axes.size() > 1) return std::nullopt;
  return axes.empty() ? NonUnitAxis{get_last_axis(desc), 1} : axes[0];
}

std::int64_t get_last_extent(const TensorDesc& desc) {
  return desc.shape && !desc.shape->empty() ? desc.shape->back().value : -1;
}

int get_last_axis(const TensorDesc& desc) { return desc.shape ? static_cast<int>(desc.shape->size()) - 1 : 0; }

bool is_named_like(const TensorDesc& desc, std::initializer_list<std::string_view> words) {
  const auto contains_word = [&](const std::string& name) {
    return std::ranges::any_of(words,
                               [text = to_lowercase(name)](auto word) { return text.find(word) != std::string::npos; });
  };
  return contains_word(desc.name) || std::ranges::any_of(desc.aliases, contains_word);
}

std::vector<Column> join_columns(std::vector<Column> columns, const std::vector<Column>& others) {
  columns.insert(columns.end(), others.begin(), others.end());
  return columns;
}

std::int64_t count_columns(const std::vector<Column>& columns) {
  std::int64_t total = 0;
  for (const Column& column : columns) total += column.count;
  return total;
}

std::vector<Column> make_corner_columns(const std::vector<Column>& others) {
  return join_columns({{Field::x1}, {Field::y1}, {Field::x2}, {Field::y2}}, others);
}

std::vector<Column> make_center_columns(const std::vector<Column>& others) {
  return join_columns({{Field::cx}, {Field::cy}, {Field::w}, {Field::h}}, others);
}

std::vector<Column> make_distance_columns(std::int64_t bin_count) {
  return {{Field::left, bin_count}, {Field::top, bin_count}, {Field::right, bin_count}, {Field::bottom, bin_count}};
}

}  // namespace npuio::heads

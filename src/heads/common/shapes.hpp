// Shapes, names and columns of single outputs.
#pragma once

#include "heads/head_match.hpp"

namespace npuio::heads {

/// An axis that is neither the batch nor of extent 1.
struct NonUnitAxis {
  int axis;
  std::int64_t extent;  ///< -1 if dynamic
};
std::vector<NonUnitAxis> get_non_unit_axes(const TensorDesc& desc);

/// The one axis of an output that is a vector for each batch item.
std::optional<NonUnitAxis> find_vector_axis(const TensorDesc& desc);

/// -1 if it is dynamic, or if there is none.
std::int64_t get_last_extent(const TensorDesc& desc);
int get_last_axis(const TensorDesc& desc);

/// Whether the output's name, or an alias, contains one of the lower-case `words`, in any case.
bool is_named_like(const TensorDesc& desc, std::initializer_list<std::string_view> words);

/// Whether an output holds integers that are not quantized values.
inline bool holds_integers(const TensorDesc& desc) {
  return (is_integer(desc.dtype) && !desc.quantization) || desc.source_dtype == DType::int64;
}

inline OutputMeaning make_meaning(std::vector<Column> columns, std::optional<int> axis = {}, int stride = 0) {
  return {.columns = std::move(columns), .origin = Origin::inferred, .axis = axis, .stride = stride};
}

std::vector<Column> join_columns(std::vector<Column> columns, const std::vector<Column>& others);
std::int64_t count_columns(const std::vector<Column>& columns);
/// x1, y1, x2, y2, followed by `others`.
std::vector<Column> make_corner_columns(const std::vector<Column>& others = {});
/// cx, cy, w, h, followed by `others`.
std::vector<Column> make_center_columns(const std::vector<Column>& others = {});
/// left, top, right and bottom, each of `bin_count` DFL bins.
std::vector<Column> make_distance_columns(std::int64_t bin_count);

}  // namespace npuio::heads

// One forward pass over a graph's tail, which works out what kind of values each node gives.
#pragma once

#include "heads/common/output_evidence.hpp"

namespace npuio::heads {

struct NodeValues : ColumnGroup {
  /// An estimate of the largest magnitude, in which a layer's or a sigmoid's result counts as 1.
  std::optional<double> bound;
  bool is_bound_partial = false;  ///< a term of a sum is unknown, so the true bound may be higher
  bool is_sliced = false;
  bool has_grid = false;  ///< a table of cell positions or priors was added
  bool has_rotation = false;
};

std::vector<NodeValues> analyze_values(const GraphTail& graph);

/// The first node from `index` back that is neither a conversion nor a reshape.
std::size_t skip_data_movement(const GraphTail& graph, std::size_t index);

/// Whether a concatenation joins the rows of several strides, as opposed to groups of columns.
bool concatenates_levels(const GraphTail& graph, const GraphNode& concat);

}  // namespace npuio::heads

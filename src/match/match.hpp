// Pairing one model's tensors with another's.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "npuio/model.hpp"

namespace npuio::match {

enum class Basis : std::uint8_t { name, decorated_name, layer, shape, position };

struct Pair {
  std::size_t source;
  std::size_t compiled;
  Basis basis;  ///< `position` is only a guess, among ambiguous tensors
  /// For each of the compiled tensor's axes, the source's; empty unless the compiler transposed it.
  std::vector<int> permutation;
};

struct Side {
  std::vector<Pair> pairs;           ///< in the compiled model's order
  std::vector<std::size_t> missing;  ///< in the source only
  std::vector<std::size_t> added;    ///< in the compiled model only
};

struct Pairing {
  Side inputs;
  Side outputs;
};

Pairing pair_tensors(const Interface& source, const Interface& compiled);

/// Whether the source could have the compiled tensor's shape, reordered by `permutation`.
bool shapes_agree(const TensorDesc& source, const TensorDesc& compiled, std::span<const int> permutation = {});

std::string_view to_string(Basis basis);

/// The shape that the source's tensor has when the compiled one has `shape`.
Shape to_source_shape(const TensorDesc& source, const Shape& shape, const Pair& pair);

/// Dense memory of the source's tensor, described with the compiled tensor's logical shape.
TensorDesc describe_as_compiled(const TensorDesc& source, const Shape& shape, const Pair& pair);

}  // namespace npuio::match

#include "match/match.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <map>
#include <utility>

#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/layout.hpp"

namespace npuio::match {
namespace {

using Tensors = std::span<const TensorDesc>;
using Keys = std::vector<std::string>;
using KeyFunction = std::function<Keys(const TensorDesc&)>;

Keys get_names_and_aliases(const TensorDesc& desc) {
  Keys names = desc.aliases;
  if (desc.name_origin != Origin::generated) names.push_back(desc.name);
  return names;
}

/// Compilers replace punctuation, so all of it becomes '_'.
std::string normalize_name(std::string_view name) {
  for (const std::string_view prefix : {"serving_default_", "attach_", "/"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name.ends_with(":0")) name.remove_suffix(2);
  std::string result(name.substr(0, name.rfind("/out")));
  std::ranges::replace_if(
      result, [](unsigned char character) { return character <= 127 && std::isalnum(character) == 0; }, '_');
  return result;
}

Keys get_normalized_names(const TensorDesc& desc) {
  Keys names = get_names_and_aliases(desc);
  std::ranges::transform(names, names.begin(), normalize_name);
  return names;
}

/// RKNN toolkit 1 appends one or two layer numbers.
KeyFunction make_suffix_stripper(int count) {
  return [count](const TensorDesc& desc) {
    Keys names = get_normalized_names(desc);
    for (std::string& name : names) {
      for (int step = 0; step < count; ++step) {
        const auto last = name.find_last_not_of("0123456789");
        name.resize(last != std::string::npos && last + 1 < name.size() && name[last] == '_' ? last : 0);
      }
    }
    return names;
  };
}

Keys get_layer_names(const TensorDesc& desc) {
  const ProducerLayer& layer = desc.details.layer;
  return {normalize_name(layer.name), normalize_name(layer.name.empty() ? "" : layer.type + "_" + layer.name)};
}

/// The extents other than 1; a dynamic one counts as a batch of 1.
Shape get_non_unit_extents(const TensorDesc& desc) {
  Shape extents;
  for (const Extent& extent : desc.shape.value_or(std::vector<Extent>{})) {
    if (extent.value > 1) extents.push_back(extent.value);
  }
  return extents;
}

Keys make_shape_key(const TensorDesc& desc) { return {npuio::to_string(get_non_unit_extents(desc))}; }

Keys make_unordered_shape_key(const TensorDesc& desc) {
  Shape extents = get_non_unit_extents(desc);
  std::ranges::sort(extents);
  return {npuio::to_string(extents)};
}

Keys make_size_key(const TensorDesc& desc) { return {std::to_string(checked_product(get_non_unit_extents(desc)))}; }

/// What happens if several tensors on one side have the same key.
enum class OnTie : std::uint8_t { skip, pair_by_position };

class Matcher {
 public:
  Matcher(Tensors source, Tensors compiled)
      : source_(source), compiled_(compiled), is_source_paired_(source.size()), pairs_by_compiled_(compiled.size()) {}

  /// Pairs the unpaired tensors that have the same key.
  void pair_by(Basis basis, const KeyFunction& source_keys, const KeyFunction& compiled_keys,
               OnTie on_tie = OnTie::skip) {
    struct Group {
      std::vector<std::size_t> source;
      std::vector<std::size_t> compiled;
    };
    std::map<std::string, Group> groups;
    const auto add = [&](std::vector<std::size_t> Group::* side, std::size_t index, const Keys& keys) {
      for (const auto& key : keys) {
        auto& members = groups[key].*side;
        if (!key.empty() && (members.empty() || members.back() != index)) members.push_back(index);
      }
    };
    for (std::size_t index = 0; index < source_.size(); ++index) {
      if (!is_source_paired_[index]) add(&Group::source, index, source_keys(source_[index]));
    }
    for (std::size_t index = 0; index < compiled_.size(); ++index) {
      if (!pairs_by_compiled_[index]) add(&Group::compiled, index, compiled_keys(compiled_[index]));
    }
    for (const auto& [key, group] : groups) {
      const bool is_unique = group.source.size() == 1 && group.compiled.size() == 1;
      if (!is_unique && on_tie == OnTie::skip) continue;
      for (std::size_t index = 0; index < std::min(group.source.size(), group.compiled.size()); ++index) {
        const Pair pair{group.source[index], group.compiled[index], is_unique ? basis : Basis::position};
        if (is_source_paired_[pair.source] || pairs_by_compiled_[pair.compiled]) continue;
        is_source_paired_[pair.source] = true;
        pairs_by_compiled_[pair.compiled] = pair;
      }
    }
  }

  [[nodiscard]] Side get_result() const {
    Side side;
    for (std::size_t index = 0; index < compiled_.size(); ++index) {
      if (const auto& pair = pairs_by_compiled_[index]) {
        side.pairs.push_back(*pair);
      } else {
        side.added.push_back(index);
      }
    }
    for (std::size_t index = 0; index < source_.size(); ++index) {
      if (!is_source_paired_[index]) side.missing.push_back(index);
    }
    return side;
  }

 private:
  Tensors source_;
  Tensors compiled_;
  std::vector<bool> is_source_paired_;
  std::vector<std::optional<Pair>> pairs_by_compiled_;
};

Side pair_side(Tensors source, Tensors compiled) {
  Matcher matcher(source, compiled);
  const auto get_declared_name = [](const TensorDesc& desc) {
    return desc.name_origin == Origin::generated ? Keys{} : Keys{desc.name};
  };
  matcher.pair_by(Basis::name, get_declared_name, get_declared_name);
  matcher.pair_by(Basis::decorated_name, get_names_and_aliases, get_names_and_aliases);
  for (const auto& [basis, keys] :
       {std::pair<Basis, KeyFunction>(Basis::decorated_name, get_normalized_names), {Basis::layer, get_layer_names}}) {
    for (const int numbers : {0, 1, 2}) matcher.pair_by(basis, keys, make_suffix_stripper(numbers));
  }
  for (const OnTie on_tie : {OnTie::skip, OnTie::pair_by_position}) {
    for (const auto key : {make_shape_key, make_unordered_shape_key, make_size_key})
      matcher.pair_by(Basis::shape, key, key, on_tie);
  }
  // A single tensor whose shape is dynamic or unknown in one model can only be the other's.
  if (source.size() == 1 && compiled.size() == 1 && !(source[0].has_fixed_shape() && compiled[0].has_fixed_shape())) {
    const auto make_constant_key = [](const TensorDesc& /*desc*/) { return Keys{"any"}; };
    matcher.pair_by(Basis::shape, make_constant_key, make_constant_key);
  }
  return matcher.get_result();
}

/// `input_permutation` is the one that the compiler applied to the inputs. It is preferred where several match.
std::vector<int> find_permutation(const TensorDesc& source, const TensorDesc& compiled,
                                  const std::vector<int>& input_permutation) {
  if (!source.shape || !compiled.shape || source.shape->size() != 4 || compiled.shape->size() != 4) return {};
  const std::vector to_channels_last = {0, 2, 3, 1};
  const std::vector to_channels_first = {0, 3, 1, 2};
  std::vector<std::vector<int>> candidates = {input_permutation, {}, to_channels_last, to_channels_first};
  if (!source.axes.empty() && std::ranges::is_permutation(source.axes, compiled.axes)) {
    std::vector<int> by_letters;
    for (const char character : compiled.axes) by_letters.push_back(static_cast<int>(source.axes.find(character)));
    candidates.insert(candidates.begin(), source.axes == compiled.axes ? std::vector<int>{} : by_letters);
  }
  const auto matching_order =
      std::ranges::find_if(candidates, [&](const auto& order) { return shapes_agree(source, compiled, order); });
  return matching_order == candidates.end() ? std::vector<int>{} : *matching_order;
}

}  // namespace

bool shapes_agree(const TensorDesc& source, const TensorDesc& compiled, std::span<const int> permutation) {
  if (!source.shape || !compiled.shape) return true;
  if (source.shape->size() != compiled.shape->size()) return false;
  for (std::size_t axis = 0; axis < compiled.shape->size(); ++axis) {
    const Extent& from = (*source.shape)[permutation.empty() ? axis : permutation[axis]];
    const Extent& to = (*compiled.shape)[axis];
    if (from.is_fixed() && to.is_fixed() && from.value != to.value) return false;
  }
  return true;
}

Pairing pair_tensors(const Interface& source, const Interface& compiled) {
  Pairing pairing{pair_side(source.inputs, compiled.inputs), pair_side(source.outputs, compiled.outputs)};
  std::vector<int> input_permutation;
  for (Pair& pair : pairing.inputs.pairs) {
    pair.permutation = find_permutation(source.inputs[pair.source], compiled.inputs[pair.compiled], {});
    // A compiler that records an input's original order transposes only that input.
    if (input_permutation.empty() && compiled.inputs[pair.compiled].details.source.axes.empty())
      input_permutation = pair.permutation;
  }
  for (Pair& pair : pairing.outputs.pairs)
    pair.permutation =
        find_permutation(source.outputs[pair.source], compiled.outputs[pair.compiled], input_permutation);
  return pairing;
}

Shape to_source_shape(const TensorDesc& source, const Shape& shape, const Pair& pair) {
  Shape result = shape;
  for (std::size_t axis = 0; axis < pair.permutation.size(); ++axis) result[pair.permutation[axis]] = shape[axis];
  if (allows_shape(source, result) || !source.shape) return result;
  // Another rank: the first dynamic extent takes the elements that the fixed ones leave.
  result.clear();
  std::int64_t remaining_count =
      checked_product(shape) / std::max<std::int64_t>(checked_product(get_non_unit_extents(source)), 1);
  for (const Extent& extent : *source.shape)
    result.push_back(extent.is_fixed() ? extent.value : std::exchange(remaining_count, 1));
  return result;
}

TensorDesc describe_as_compiled(const TensorDesc& source, const Shape& shape, const Pair& pair) {
  TensorDesc desc = TensorDesc::dense(shape, source.dtype);
  desc.name = source.name;
  desc.quantization = source.quantization;
  if (pair.permutation.empty()) return desc;
  const auto to_compiled_axis = [&](int source_axis) {
    return static_cast<int>(std::ranges::find(pair.permutation, source_axis) - pair.permutation.begin());
  };
  std::vector<MemoryDim> dims;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    dims.push_back({to_compiled_axis(axis), shape[to_compiled_axis(axis)]});
  desc.memory = make_packed_layout(std::move(dims), size_of(source.dtype));
  if (desc.quantization && desc.quantization->axis)
    desc.quantization->axis = to_compiled_axis(*desc.quantization->axis);
  return desc;
}

std::string_view to_string(Basis basis) {
  // These differ from the enumerators, since a report shows them.
  switch (basis) {
    case Basis::name: return "name";
    case Basis::decorated_name: return "decorated name";
    case Basis::layer: return "producing layer";
    case Basis::shape: return "shape";
    case Basis::position: break;
  }
  return "position";
}

}  // namespace npuio::match

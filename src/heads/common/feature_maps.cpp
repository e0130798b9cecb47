#include "heads/common/feature_maps.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "decode/cell_grid.hpp"
#include "tensor/checked.hpp"

namespace npuio::heads {
namespace {

enum class ChannelPosition : std::uint8_t { first, last, either };
constexpr std::array kStrides = {4, 8, 16, 32, 64, 128};
constexpr std::int64_t kMaximumChannelCount = 1 << 24;

struct LocatedMap {
  int stride;
  FeatureMap map;
};

/// An output that still has a height and a width.
std::optional<LocatedMap> locate_map(const TensorDesc& desc, std::size_t index, Size input, ChannelPosition position) {
  const auto rank = static_cast<int>(desc.shape->size());
  if (rank != 4 && rank != 5) return std::nullopt;
  const auto get_extent = [&](int axis) { return (*desc.shape)[axis].value; };
  const int channel_axis = position == ChannelPosition::last ? rank - 1 : rank - 3;
  const int height_axis = position == ChannelPosition::last ? rank - 3 : rank - 2;
  for (const int stride : kStrides) {
    if (ceil_div(input.height, stride) == get_extent(height_axis) &&
        ceil_div(input.width, stride) == get_extent(height_axis + 1))
      return LocatedMap{stride, {index, channel_axis, get_extent(channel_axis), rank == 5 ? get_extent(1) : 1}};
  }
  return std::nullopt;
}

/// 0 for the cells of all strides.
std::optional<int> find_stride_of_rows(std::int64_t row_count, Size input) {
  for (const int stride : kStrides) {
    if (decode::count_cells(input, stride) == row_count) return stride;
  }
  return decode::find_strides(row_count, input).empty() ? std::nullopt : std::optional(0);
}

/// An output whose cells run along one axis.
std::optional<LocatedMap> locate_table(const TensorDesc& desc, std::size_t index, Size input,
                                       ChannelPosition position) {
  const auto axes = get_non_unit_axes(desc);
  if (axes.empty() || desc.shape->size() < 3) return std::nullopt;
  const bool are_rows_first = position == ChannelPosition::last;
  const NonUnitAxis& rows = are_rows_first ? axes.front() : axes.back();
  const auto stride = find_stride_of_rows(rows.extent, input);
  // Key points may have an axis for their coordinates, but only in a table of all strides.
  if (!stride || axes.size() > (stride == 0 ? 3 : 2)) return std::nullopt;
  FeatureMap map{index, rows.axis == get_last_axis(desc) ? rows.axis - 1 : get_last_axis(desc), 1};
  for (const NonUnitAxis& axis : axes) {
    if (axis.axis == rows.axis) continue;
    map.channel_axis = axis.axis;
    map.channel_count *= std::clamp<std::int64_t>(axis.extent, 0, kMaximumChannelCount + 1);
  }
  return LocatedMap{*stride, map};
}

std::optional<LocatedMap> locate(const TensorDesc& desc, std::size_t index, Size input, ChannelPosition position) {
  if (!desc.shape || !is_convertible(desc.dtype)) return std::nullopt;
  if (position == ChannelPosition::either) {
    const auto located = locate_table(desc, index, input, ChannelPosition::first);
    return located ? located : locate_table(desc, index, input, ChannelPosition::last);
  }
  auto located = locate_map(desc, index, input, position);
  if (!located) located = locate_table(desc, index, input, position);
  // A table of all strides need not have its channels where the maps do.
  if (!located) located = locate(desc, index, input, ChannelPosition::either);  // NOLINT(misc-no-recursion)
  return located;
}

Shape get_sorted_channel_counts(const std::vector<FeatureMap>& maps) {
  Shape counts;
  for (const FeatureMap& map : maps) counts.push_back(map.channel_count);
  std::ranges::sort(counts);
  return counts;
}

bool have_equal_channel_counts(const std::map<int, std::vector<FeatureMap>>& by_stride) {
  return std::ranges::all_of(by_stride, [&](const auto& level) {
    return get_sorted_channel_counts(level.second) == get_sorted_channel_counts(by_stride.begin()->second);
  });
}

FeatureLevels group_by_stride(const HeadMatchContext& context, ChannelPosition position) {
  FeatureLevels levels;
  for (std::size_t index = 0; index < context.outputs.size(); ++index) {
    const auto located = locate(context.outputs[index], index, *context.input.size, position);
    if (!located || located->map.channel_count < 1 || located->map.channel_count > kMaximumChannelCount) return {};
    levels.by_stride[located->stride].push_back(located->map);
  }
  auto& by_stride = levels.by_stride;
  const auto finest = by_stride.find(kStrides[0]);
  if (finest != by_stride.end() && finest->second.size() == 1 && !have_equal_channel_counts(by_stride)) {
    levels.prototypes = find_prototypes(context, finest->second[0].output_index);
    if (levels.prototypes) by_stride.erase(finest);
  }
  if (by_stride.size() > 1 && by_stride.contains(0)) levels.shared = by_stride.extract(0).mapped();
  return have_equal_channel_counts(by_stride) ? levels : FeatureLevels{};
}

}  // namespace

std::span<const FeatureMap> FeatureLevels::get_finest() const {
  if (by_stride.empty()) return {};
  return by_stride.begin()->second;
}

FeatureLevels find_feature_levels(const HeadMatchContext& context) {
  constexpr std::size_t kMaximumOutputCount = 5 * kStrides.size();
  if (!context.input.size || context.outputs.size() > kMaximumOutputCount) return {};
  std::array positions = {ChannelPosition::first, ChannelPosition::last};
  if (context.outputs[0].axes == "NHWC") std::ranges::reverse(positions);
  FeatureLevels best;
  for (const ChannelPosition position : positions) {
    // In the wrong orientation, a channel count may pass for one stride's cell count.
    FeatureLevels levels = group_by_stride(context, position);
    if (levels.has_several_strides()) return levels;
    if (best.by_stride.empty()) best = std::move(levels);
  }
  return best;
}

std::optional<FeatureMap> find_prototypes(const HeadMatchContext& context, std::size_t output_index) {
  const TensorDesc& desc = context.outputs[output_index];
  if (!desc.shape || desc.shape->size() != 4 || context.evidence[output_index].is_probability()) return std::nullopt;
  constexpr std::int64_t kMinimumPrototypeCount = 8;
  for (const int channel_axis : {1, 3}) {
    const std::int64_t channel_count = (*desc.shape)[channel_axis].value;
    const std::int64_t height = (*desc.shape)[channel_axis == 1 ? 2 : 1].value;
    const std::int64_t width = (*desc.shape)[channel_axis == 1 ? 3 : 2].value;
    const auto& input = context.input.size;
    const bool is_dynamic = height < 0 && width < 0;
    const bool has_stride_4 = input && height == ceil_div(input->height, 4) && width == ceil_div(input->width, 4);
    if (channel_count >= kMinimumPrototypeCount && channel_count <= kMaximumChannelCount &&
        (is_dynamic || has_stride_4))
      return FeatureMap{output_index, channel_axis, channel_count};
  }
  return std::nullopt;
}

void add_prototypes(const FeatureMap& prototypes, HeadMatch& match) {
  match.task = Task::instance_segmentation;
  match.outputs[prototypes.output_index] =
      make_meaning({{Field::mask_prototypes, prototypes.channel_count}}, prototypes.channel_axis);
}

std::optional<HeadMatch> bind_roles(const HeadMatchContext& context, const FeatureLevels& levels,
                                    std::span<const MapRole> roles, HeadMatch match) {
  if (levels.get_finest().size() != roles.size()) return std::nullopt;
  if (!levels.has_several_strides()) match.evidence.level = EvidenceLevel::none;
  for (const auto& [stride, maps] : levels.by_stride) {
    const auto can_take = [&](std::size_t map_index, const MapRole& role) {
      const FeatureMap& map = maps[map_index];
      return map.channel_count == role.repeats * count_columns(role.columns) &&
             role.accepts(context.evidence[map.output_index]);
    };
    std::vector<std::size_t> order(maps.size());
    std::iota(order.begin(), order.end(), 0);
    int solution_count = 0;
    do {
      if (!std::ranges::equal(order, roles, can_take) || ++solution_count > 1) continue;
      for (std::size_t role = 0; role < roles.size(); ++role) {
        const FeatureMap& map = maps[order[role]];
        match.outputs[map.output_index] = make_meaning(roles[role].columns, map.channel_axis, stride);
        match.outputs[map.output_index].repeats = roles[role].repeats;
      }
    } while (std::ranges::next_permutation(order).found);
    if (solution_count == 0) return std::nullopt;
    if (solution_count > 1) {
      match.ambiguity =
          Question{"two feature maps of each stride have the same shape",
                   {"they come in the order boxes, scores, others", "they come in another order"},
                   "name the head (--head) for the first, or specify each output's columns in a spec file",
                   {{"head: " + std::string(to_string(match.head))}, {}}};
    }
  }
  return match;
}

std::optional<HeadMatch> bind_anchor_maps(const HeadMatchContext& context, const FeatureLevels& levels, Head head) {
  const auto maps = levels.get_finest();
  if (levels.by_stride.contains(0) || !levels.shared.empty() || maps.size() != (levels.prototypes ? 2 : 1))
    return std::nullopt;
  // Where anchors have no axis of their own, the declared ones give their number.
  const auto& anchors = context.declared.values.anchors;
  int repeats = anchors && !anchors->value.empty() ? static_cast<int>(anchors->value[0].size() / 2) : 3;
  if (maps[0].anchor_count != 1) repeats = 1;
  if (repeats < 1) return std::nullopt;
  std::int64_t channel_count = maps[0].channel_count;
  std::vector<MapRole> roles(1);
  HeadMatch match{head};
  if (levels.prototypes) {
    roles.push_back({{{Field::mask_coefficients, levels.prototypes->channel_count}}, repeats});
    channel_count += maps[1].channel_count - (repeats * levels.prototypes->channel_count);
    add_prototypes(*levels.prototypes, match);
  }
  match.class_count = (channel_count / repeats) - 5;
  if (match.class_count < 1) return std::nullopt;
  roles[0] = {make_center_columns({{Field::objectness}, {Field::scores, match.class_count}}), repeats};
  return bind_roles(context, levels, roles, std::move(match));
}

bool could_be_boxes(const OutputEvidence& evidence) {
  return !evidence.is_probability() && !evidence.has_background_logit_range();
}

bool could_be_class_scores(const OutputEvidence& evidence) {
  if (is_score_sum(evidence) || evidence.whole.kind == ValueKind::coordinate) return false;
  constexpr double kLowScoreLogit = -3;  // every detector scores some cell lower
  return holds_finished_scores(evidence.whole) || evidence.is_probability() || !evidence.range ||
         evidence.range->lowest < kLowScoreLogit;
}

bool is_score_sum(const OutputEvidence& evidence) {
  using enum OperatorKind;
  return evidence.last_operator == clip || evidence.last_operator == reduce_sum || evidence.last_operator == reduce_max;
}

}  // namespace npuio::heads

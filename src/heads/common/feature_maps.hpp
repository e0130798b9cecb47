// Outputs that have one row for each cell of a stride: feature maps, flattened or not.
#pragma once

#include <functional>

#include "heads/common/shapes.hpp"

namespace npuio::heads {

struct FeatureMap {
  std::size_t output_index;
  int channel_axis;
  std::int64_t channel_count;
  std::int64_t anchor_count = 1;  ///< 1 unless anchors have an axis of their own
};

struct FeatureLevels {
  /// Every stride has maps of the same channel counts. The stride 0 stands for the cells of all strides together.
  std::map<int, std::vector<FeatureMap>> by_stride;
  /// Tables of all strides' cells, beside maps that are split by stride.
  std::vector<FeatureMap> shared;
  std::optional<FeatureMap> prototypes;

  /// The first stride's maps; empty if the outputs are not feature maps.
  [[nodiscard]] std::span<const FeatureMap> get_finest() const;
  /// Detectors have several strides, and one map alone could be anything.
  [[nodiscard]] bool has_several_strides() const { return by_stride.size() > 1 || by_stride.contains(0); }
  [[nodiscard]] bool has_only_maps() const { return shared.empty() && !prototypes; }
};

FeatureLevels find_feature_levels(const HeadMatchContext& context);

/// The mask prototypes of an instance segmenter, if this output has their shape.
std::optional<FeatureMap> find_prototypes(const HeadMatchContext& context, std::size_t output_index);
/// Binds them, and makes the match an instance segmenter.
void add_prototypes(const FeatureMap& prototypes, HeadMatch& match);

/// What one map of each stride holds.
struct MapRole {
  std::vector<Column> columns;
  int repeats = 1;
  /// False if the evidence contradicts this role.
  std::function<bool(const OutputEvidence&)> accepts = [](const OutputEvidence&) { return true; };
};

/// Gives each stride's maps these roles. Nothing if that is not possible. Where only their order tells two maps apart,
/// the match has an ambiguity.
std::optional<HeadMatch> bind_roles(const HeadMatchContext& context, const FeatureLevels& levels,
                                    std::span<const MapRole> roles, HeadMatch match);

/// Maps that hold a box, objectness and class scores for each anchor; the match's evidence is left to the caller.
std::optional<HeadMatch> bind_anchor_maps(const HeadMatchContext& context, const FeatureLevels& levels, Head head);

bool could_be_boxes(const OutputEvidence& evidence);
bool could_be_class_scores(const OutputEvidence& evidence);
/// Whether a map is the clipped sum, or the maximum, of a map of class scores.
bool is_score_sum(const OutputEvidence& evidence);

}  // namespace npuio::heads

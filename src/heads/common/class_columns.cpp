#include "heads/common/class_columns.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace npuio::heads {
namespace {

class ClassColumnDivider {
 public:
  ClassColumnDivider(const HeadMatchContext& context, Head head, const ClassColumnFacts& facts)
      : declared_(context.declared.values), head_(head), facts_(facts), total_(facts.column_count) {}

  std::vector<ClassColumns> divide() {
    if (facts_.prototypes) {
      add_masks();
    } else if (facts_.has_rotation) {
      add_angle({EvidenceLevel::graph, "the boxes' arithmetic has a cosine, so the last column is an angle"});
    } else if (facts_.groups.size() == 1) {
      add_detection({EvidenceLevel::graph, "the graph concatenates boxes and one group of scores"});
    } else if (!facts_.groups.empty()) {
      divide_by_graph();
    } else {
      divide_by_count();
    }
    return std::move(results_);
  }

 private:
  ClassColumns* add(Evidence evidence, Field extra_field, std::int64_t extra_count, Task task) {
    if (extra_count < 0 || extra_count >= total_) return nullptr;
    ClassColumns& result = results_.emplace_back(ClassColumns{.match = {head_, std::move(evidence)}});
    result.match.task = task;
    result.match.class_count = total_ - extra_count;
    result.columns = {{Field::scores, result.match.class_count}};
    if (extra_count > 0) result.columns.push_back({extra_field, extra_count});
    return &result;
  }

  void add_detection(Evidence evidence) { add(std::move(evidence), Field::ignore, 0, Task::detection); }
  void add_angle(Evidence evidence) { add(std::move(evidence), Field::angle, 1, Task::rotated_detection); }

  void add_keypoints(Evidence evidence, std::int64_t column_count, std::int64_t keypoint_count) {
    if (column_count < 1) return;
    if (ClassColumns* result = add(std::move(evidence), Field::keypoints, column_count, Task::pose))
      result->match.keypoint_count = keypoint_count;
  }

  void add_masks() {
    const std::int64_t count = facts_.prototypes->channel_count;
    const Evidence evidence{EvidenceLevel::shape, fmt::format("another output has {} mask prototypes", count)};
    if (ClassColumns* result = add(evidence, Field::mask_coefficients, count, Task::instance_segmentation))
      add_prototypes(*facts_.prototypes, result->match);
  }

  /// A point has two columns, or three with its score. 0 if both are possible.
  [[nodiscard]] std::int64_t count_keypoints(std::int64_t column_count) const {
    if (declared_.keypoint_count) return declared_.keypoint_count->value;
    const auto extra_groups = facts_.groups.subspan(1);
    const bool has_scores = std::ranges::any_of(extra_groups, holds_finished_scores);
    const bool has_only_coordinates = extra_groups.size() == 1 && extra_groups[0].kind == ValueKind::coordinate;
    const bool could_be_triples = column_count % 3 == 0;
    const bool could_be_pairs = column_count % 2 == 0 && !has_scores;
    if (could_be_pairs && (has_only_coordinates || !could_be_triples)) return column_count / 2;
    return could_be_triples && !could_be_pairs ? column_count / 3 : 0;
  }

  /// The graph shows further columns after the scores.
  void divide_by_graph() {
    const std::int64_t class_count = facts_.class_count > 0 ? facts_.class_count : stated_or(declared_.classes, 0);
    const std::int64_t extra_count = total_ - class_count;
    if (class_count <= 0) return add_candidates();
    const std::string text =
        fmt::format("the graph concatenates boxes, scores of width {} and {} more columns", class_count, extra_count);
    if (extra_count == 1) return add_angle({EvidenceLevel::convention, text});
    // Undecoded values could also be mask coefficients or an embedding, whose counts are multiples of 16.
    const bool is_pose =
        facts_.groups[1].kind == ValueKind::coordinate || (extra_count % 3 == 0 && extra_count % 16 != 0);
    add_keypoints({is_pose ? EvidenceLevel::graph : EvidenceLevel::candidate, text}, extra_count,
                  count_keypoints(extra_count));
    if (!is_pose) add({EvidenceLevel::candidate, text}, Field::ignore, extra_count, Task::detection);
  }

  /// Only the number of columns is known.
  void divide_by_count() {
    constexpr std::int64_t kCocoClassCount = 80;
    if (total_ <= facts_.minimum_extra_count) {
      add_detection({EvidenceLevel::shape, "there are too few columns for anything but class scores"});
    } else if (total_ == kCocoClassCount) {
      add_detection({EvidenceLevel::convention, "80 columns follow each box, as for COCO's classes"});
    } else {
      add_detection({EvidenceLevel::candidate});
    }
    add_candidates();
  }

  void add_candidates() {
    const Evidence evidence{EvidenceLevel::candidate};
    const std::int64_t class_count = stated_or(declared_.classes, 0);
    const std::int64_t keypoint_count = stated_or(declared_.keypoint_count, 0);
    const std::int64_t extra_count = class_count > 0 ? total_ - class_count : 0;
    if (extra_count > 0) add(evidence, Field::ignore, extra_count, Task::detection);
    if (facts_.minimum_extra_count == 1) add_angle(evidence);
    if (keypoint_count > 0 && keypoint_count < total_) {
      add_keypoints(evidence, class_count > 0 ? extra_count : 3 * keypoint_count, keypoint_count);
    } else if (extra_count > 1) {
      add_keypoints(evidence, extra_count, extra_count % 3 == 0 && extra_count % 2 != 0 ? extra_count / 3 : 0);
    } else if (class_count == 0 && total_ % 3 == 1) {
      add_keypoints(evidence, total_ - 1, (total_ - 1) / 3);  // most pose models have one class
    }
  }

  const HeadMeaning& declared_;
  Head head_;
  const ClassColumnFacts& facts_;
  std::int64_t total_;
  std::vector<ClassColumns> results_;
};

}  // namespace

std::vector<ClassColumns> divide_class_columns(const HeadMatchContext& context, Head head,
                                               const ClassColumnFacts& facts) {
  return ClassColumnDivider(context, head, facts).divide();
}

}  // namespace npuio::heads

#pragma once

#include <array>
#include <span>
#include <tuple>
#include <vector>

#include "npuio/decode.hpp"

namespace npuio::decode {

struct Candidate {
  Box box;  ///< finite
  float score;
  std::int32_t class_index;
  /// The row's index over all levels, so it identifies the level and the row. It breaks ties between equal scores.
  std::uint32_t order;
};

/// Boxes laid out for vectors. Those not in use are empty, and overlap nothing.
struct BoxGroup {
  static constexpr int kSize = 16;
  std::array<float, kSize> x1{}, y1{}, x2{}, y2{};
};

/// Whether `box` has an intersection over union above `iou` with any of them.
bool overlaps_any(std::span<const BoxGroup> groups, const Box& box, float iou);

class BoxList {
 public:
  void add(const Box& box) {
    const std::size_t at = count_++ % BoxGroup::kSize;
    BoxGroup& group = at == 0 ? groups_.emplace_back() : groups_.back();
    std::tie(group.x1[at], group.y1[at], group.x2[at], group.y2[at]) = std::tie(box.x1, box.y1, box.x2, box.y2);
  }
  void clear() {
    groups_.clear();
    count_ = 0;
  }
  [[nodiscard]] bool has_overlap(const Box& box, float iou) const { return overlaps_any(groups_, box, iou); }
  [[nodiscard]] std::size_t get_group_count() const { return groups_.size(); }

 private:
  std::vector<BoxGroup> groups_;
  std::size_t count_ = 0;
};

/// Best first.
void sort_by_score(std::vector<Candidate>& candidates);

/// Greedy non-maximum suppression within each class: drops boxes that overlap a better one by more than `iou`.
/// The rest come out best first.
void suppress_overlaps(std::vector<Candidate>& candidates, float iou);

}  // namespace npuio::decode

#include "decode/nms.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "decode/size_class_index.hpp"

namespace npuio::decode {
namespace {

/// Up to this many kept boxes of a class are all compared; more are found through a grid.
constexpr std::size_t kMaximumLinearCount = 128;

bool is_better(const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score > b.score : a.order < b.order;
}

/// Lists each kept box in every cell that it touches. Cells are about as large as the median box.
class Grid {
 public:
  explicit Grid(std::span<const Candidate> all)
      : x_axis_(all, &Box::x1, &Box::x2), y_axis_(all, &Box::y1, &Box::y2), cells_(x_axis_.count * y_axis_.count) {}

  void add(const Box& box) {
    visit_cells(box, [&](BoxList& cell) {
      cell.add(box);
      ++cost_;
      return false;
    });
  }

  bool has_overlap(const Box& box, float iou) {
    // Such an overlap spans more than `iou` of the box's width and of its height, so it reaches this middle part.
    const float margin = 0.9F * std::min(iou, 0.5F);
    const float x_margin = margin * box.x2 - margin * box.x1;
    const float y_margin = margin * box.y2 - margin * box.y1;
    return visit_cells({box.x1 + x_margin, box.y1 + y_margin, box.x2 - x_margin, box.y2 - y_margin},
                       [&](const BoxList& cell) {
                         cost_ += 1 + cell.get_group_count();
                         return cell.has_overlap(box, iou);
                       });
  }

  /// The cells and the groups of boxes that have been visited.
  [[nodiscard]] std::size_t get_cost() const { return cost_; }

 private:
  struct Axis {
    Axis(std::span<const Candidate> all, float Box::* low, float Box::* high) {
      std::vector<float> starts;
      std::vector<float> lengths;
      constexpr std::size_t kSamples = 128;
      for (std::size_t index = 0; index < all.size(); index += (all.size() / kSamples) + 1) {
        starts.push_back(all[index].box.*low);
        lengths.push_back(all[index].box.*high - all[index].box.*low);
      }
      // Percentiles, so that a scratch outliers do not stretch the grid.
      const auto percentile = [](std::vector<float>& values, std::size_t percent) {
        const auto nth = values.begin() + static_cast<std::ptrdiff_t>(values.size() * percent / 100);
        std::ranges::nth_element(values, nth);
        return double{*nth};
      };
      origin = percentile(starts, 1);
      const double extent = std::max(percentile(starts, 99) - origin, 1e-6);
      count = static_cast<std::size_t>(std::clamp(extent / std::max(percentile(lengths, 50), 1e-6), 1.0,
                                                  std::sqrt(static_cast<double>(all.size()))));
      per_unit = static_cast<double>(count) / extent;
    }
    [[nodiscard]] std::size_t cell(float position) const {
      return static_cast<std::size_t>(std::clamp((position - origin) * per_unit, 0.0, static_cast<double>(count - 1)));
    }

    double origin;
    double per_unit;
    std::size_t count;
  };

  template <class Visit>
  bool visit_cells(const Box& box, const Visit& visit) {
    const std::size_t left = x_axis_.cell(box.x1);
    const std::size_t right = x_axis_.cell(box.x2);
    for (std::size_t y = y_axis_.cell(box.y1), bottom = y_axis_.cell(box.y2); y <= bottom; ++y) {
      for (std::size_t x = left; x <= right; ++x) {
        if (visit(cells_[(y * x_axis_.count) + x])) return true;
      }
    }
    return false;
  }

  Axis x_axis_;
  Axis y_axis_;
  std::vector<BoxList> cells_;
  std::size_t cost_ = 0;
};

/// Continues with `remaining` after the boxes from `kept[first]` on.
void suppress_by_size_class(std::span<const Candidate> remaining, float iou, std::size_t first,
                            std::vector<Candidate>& kept) {
  SizeClassIndex index;
  for (const Candidate& earlier : std::span(kept).subspan(first)) index.add(earlier.box);
  for (const Candidate& candidate : remaining) {
    if (index.has_overlap(candidate.box, iou)) continue;
    kept.push_back(candidate);
    index.add(candidate.box);
  }
}

/// Appends the survivors of one class, which is sorted.
void suppress_in_class(std::span<const Candidate> group, float iou, BoxList& scratch, std::vector<Candidate>& kept) {
  const std::size_t first = kept.size();
  std::optional<Grid> grid;
  scratch.clear();
  for (const Candidate& candidate : group) {
    // Boxes of very different shapes crowd the grid's cells, which would take quadratic time.
    constexpr std::size_t kMaximumCostPerBox = 32;
    if (grid && grid->get_cost() > kMaximumCostPerBox * group.size())
      return suppress_by_size_class(group.subspan(&candidate - group.data()), iou, first, kept);
    if (grid ? grid->has_overlap(candidate.box, iou) : scratch.has_overlap(candidate.box, iou)) continue;
    kept.push_back(candidate);
    if (grid) {
      grid->add(candidate.box);
    } else if (kept.size() - first <= kMaximumLinearCount) {
      scratch.add(candidate.box);
    } else {
      grid.emplace(group);
      for (const Candidate& earlier : std::span(kept).subspan(first)) grid->add(earlier.box);
    }
  }
}

}  // namespace

void sort_by_score(std::vector<Candidate>& candidates) {
  std::ranges::sort(candidates, [](const Candidate& a, const Candidate& b) { return is_better(a, b); });
}

void suppress_overlaps(std::vector<Candidate>& candidates, float iou) {
  // Scanning planes finds classes in order, and then only each class's own scratch boxes need sorting.
  if (!std::ranges::is_sorted(candidates, {}, &Candidate::class_index))
    std::ranges::sort(candidates, {}, &Candidate::class_index);
  std::vector<Candidate> kept;
  kept.reserve(candidates.size());
  BoxList scratch;
  for (auto first = candidates.begin(); first != candidates.end();) {
    const auto end = std::find_if(first, candidates.end(),
                                  [&](const Candidate& other) { return other.class_index != first->class_index; });
    std::sort(first, end, [](const Candidate& a, const Candidate& b) { return is_better(a, b); });
    suppress_in_class({first, end}, iou, scratch, kept);
    first = end;
  }
  sort_by_score(kept);
  candidates = std::move(kept);
}

}  // namespace npuio::decode

#include "heads/common/detector.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "decode/scores.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/limits.hpp"

namespace npuio::heads {
namespace {

using decode::Candidate;

const TensorDesc& get_box_output(const DecoderSetup& setup) {
  return setup.outputs[setup.find_output({Field::x1, Field::cx, Field::left, Field::records})];
}

/// In [batch, groups, columns, rows], the groups may be classes, which the rows would lose.
void check_single_list(const TensorDesc& desc) {
  const OutputMeaning& meaning = *desc.meaning;
  const Shape shape = desc.fixed_shape();
  const bool has_groups = shape.size() == 4 && meaning.axis == 2 && shape[1] > 1 && shape[3] > 1;
  if (has_groups && meaning.has(Field::score) && !meaning.has(Field::class_id))
    fail("{} has a list for each index of axis 1; if those are classes, use the head boxes_by_class", describe(desc));
}

class LevelDetector final : public Detector {
 public:
  LevelDetector(const DecoderSetup& setup, BoxCoderFactory create_box_coder) : Detector(setup) {
    const decode::ScoreFilter filter{stated_or(setup.head.scores, {}), stated_or(setup.head.threshold, 0)};
    std::uint32_t first_order = 0;
    std::size_t stride_count = 0;
    for (const auto& [key, fields] : locate_fields(setup)) {
      const auto [stride, anchor] = key;
      if (anchor == 0) ++stride_count;
      const LevelSetup level{setup, fields, stride, stride_count - 1, anchor};
      levels_.emplace_back(fields, filter, create_box_coder(level), first_order);
      first_order += static_cast<std::uint32_t>(levels_.back().get_row_count());
    }
    if (batch_size == 1 && levels_.front().has_image_column()) {
      batch_size = setup.batch_size.value_or(1);
      is_batch_open = !setup.batch_size;
    }
  }

  [[nodiscard]] std::int64_t count_items(decode::Buffers buffers) const override {
    if (!is_batch_open) return batch_size;
    constexpr Limit kImageCount{4096, "the number of images in a list's image column"};
    const std::int64_t count = levels_.front().count_images(buffers);
    kImageCount.check(count);
    return std::max(count, batch_size);
  }

 private:
  using FieldsByStrideAndAnchor = std::map<std::pair<int, int>, decode::FieldLocations>;

  FieldsByStrideAndAnchor locate_fields(const DecoderSetup& setup) {
    FieldsByStrideAndAnchor locations;
    for (std::size_t index = 0; index < setup.outputs.size(); ++index) {
      const TensorDesc& desc = setup.outputs[index];
      if (!desc.meaning) continue;
      const Shape shape = desc.fixed_shape();
      const bool has_batch = batch_size > 1 && !shape.empty() && shape[0] == batch_size;
      const decode::Table& table = tables_.emplace_back(desc, desc.meaning->axis, has_batch);
      check_single_list(desc);
      std::int64_t column = 0;
      for (int anchor = 0; anchor < desc.meaning->repeats; ++anchor) {
        for (const auto& [field, count] : desc.meaning->columns) {
          locations[{desc.meaning->stride, anchor}][field] = {&table, index, column, count};
          column = checked_add(column, count);
        }
      }
      if (column != table.get_field_count())
        fail("{} has {} columns, not {}", describe(desc), table.get_field_count(), column);
    }
    return locations;
  }

  void collect(decode::Buffers buffers, std::int64_t item, std::vector<Candidate>& candidates) const override {
    for (const decode::Level& level : levels_) level.collect(buffers, item, candidates);
  }

  std::deque<decode::Table> tables_;
  std::deque<decode::Level> levels_;
};

class CoordinateCoder final : public decode::BoxCoder {
 public:
  /// `unit` is the input pixels per unit of a coordinate.
  CoordinateCoder(Fields box_fields, Size unit)
      : BoxCoder(box_fields), x_scale_(static_cast<float>(unit.width)), y_scale_(static_cast<float>(unit.height)) {}

  void decode(const std::array<decode::GroupValues, 4>& values, std::span<const decode::RowMaximum> /*group*/,
              std::span<Candidate> candidates) const override {
    const bool is_centered = fields[0] == Field::cx;
    const bool has_size = fields[2] == Field::w;
    for (std::size_t row = 0; row < candidates.size(); ++row) {
      const float x = values[0][row] * x_scale_;
      const float y = values[1][row] * y_scale_;
      const float right_or_width = values[2][row] * x_scale_;
      const float bottom_or_height = values[3][row] * y_scale_;
      if (is_centered) {
        candidates[row].box = decode::make_centered_box(x, y, right_or_width, bottom_or_height);
      } else if (has_size) {
        candidates[row].box = {x, y, x + right_or_width, y + bottom_or_height};
      } else {
        candidates[row].box = {x, y, right_or_width, bottom_or_height};
      }
    }
  }

 private:
  float x_scale_;
  float y_scale_;
};

}  // namespace

Detector::Detector(const DecoderSetup& setup)
    : input_size_(setup.input_size),
      box_output_(get_box_output(setup)),
      box_units_(stated_or(setup.head.box_units, {})) {
  if (stated_or(setup.head.nms, false)) iou_ = stated_or(setup.head.iou, 0);
  if (box_units_ == BoxUnits::normalized) require_input_size(setup);
  const Shape shape = box_output_.fixed_shape();
  if (shape.size() >= 3) batch_size = shape[0];
}

void Detector::check_boxes(std::span<const Candidate> candidates) const {
  for (const Candidate& candidate : candidates) {
    const Box& box = candidate.box;
    if (!std::isfinite(box.x1 + box.y1 + box.x2 + box.y2 + candidate.score)) decode::throw_not_finite(box_output_);
  }
  // Feature maps have no units of their own.
  if (candidates.empty() || box_output_.meaning->stride > 0) return;
  const auto is_under_a_pixel = [](const Candidate& candidate) {
    constexpr float kMaximumNormalized = 2;  // boxes may extend beyond the image
    const Box& box = candidate.box;
    return box.x2 < kMaximumNormalized && box.y2 < kMaximumNormalized && box.x1 > -kMaximumNormalized &&
           box.x2 > box.x1;
  };
  if (box_units_ == BoxUnits::pixels && std::ranges::all_of(candidates, is_under_a_pixel)) {
    fail(
        "every box in {} is within the input's first pixel, so its coordinates are not pixels; set box_units to "
        "normalized (--box-units)",
        describe(box_output_));
  }
  if (!input_size_) return;
  const auto is_far_outside = [width = static_cast<float>(input_size_->width),
                               height = static_cast<float>(input_size_->height)](const Candidate& candidate) {
    const Box& box = candidate.box;
    const bool starts_far_outside = box.x1 > 2 * width || box.y1 > 2 * height || box.x2 < -width || box.y2 < -height;
    constexpr float kMaximumExtent = 8;  // in input sizes
    return starts_far_outside || box.x2 > kMaximumExtent * width || box.y2 > kMaximumExtent * height;
  };
  if (std::ranges::all_of(candidates, is_far_outside)) {
    fail(
        "every box in {} is far outside the {}x{} input with box_units {}; check box_units (--box-units) and "
        "input_size",
        describe(box_output_), input_size_->width, input_size_->height, to_string(box_units_));
  }
}

Found Detector::decode(decode::Buffers buffers, const std::optional<Placement>& placement, std::int64_t item) const {
  std::vector<Candidate> candidates;
  collect(buffers, item, candidates);
  check_boxes(candidates);
  if (iou_) {
    decode::suppress_overlaps(candidates, *iou_);
  } else {
    decode::sort_by_score(candidates);
  }
  Found found{Task::detection, std::vector<Box>(candidates.size()), std::vector<float>(candidates.size()),
              std::vector<std::int32_t>(candidates.size())};
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    found.boxes[index] = to_frame(candidates[index].box, placement);
    found.scores[index] = candidates[index].score;
    found.classes[index] = candidates[index].class_index;
  }
  return found;
}

inline Box Detector::to_frame(const Box& box, const std::optional<Placement>& placement) const {
  if (!placement && !input_size_) return box;
  const Size size = placement ? placement->frame : *input_size_;
  const auto map_x = [&](float x) {
    return static_cast<float>(std::clamp<double>(placement ? placement->frame_x(x) : x, 0, size.width));
  };
  const auto map_y = [&](float y) {
    return static_cast<float>(std::clamp<double>(placement ? placement->frame_y(y) : y, 0, size.height));
  };
  return {map_x(box.x1), map_y(box.y1), map_x(box.x2), map_y(box.y2)};
}

std::unique_ptr<HeadDecoder> create_detector(const DecoderSetup& setup, BoxCoderFactory create_box_coder) {
  return std::make_unique<LevelDetector>(setup, create_box_coder);
}

std::unique_ptr<decode::BoxCoder> create_coordinate_coder(const LevelSetup& level) {
  using enum Field;
  const decode::FieldLocations& has = level.fields;
  decode::BoxCoder::Fields fields = {x1, y1, w, h};
  if (has[x2] && has[y2]) fields = {x1, y1, x2, y2};
  if (has[cx] && has[cy] && has[w] && has[h]) fields = {cx, cy, w, h};
  const bool is_normalized = stated_or(level.decoder.head.box_units, {}) == BoxUnits::normalized;
  return std::make_unique<CoordinateCoder>(fields, is_normalized ? require_input_size(level.decoder) : Size{1, 1});
}

std::unique_ptr<HeadDecoder> create_coordinate_detector(const DecoderSetup& setup) {
  return create_detector(setup, create_coordinate_coder);
}

Size require_input_size(const DecoderSetup& setup) {
  if (!setup.input_size) {
    fail("the boxes in {} are relative to the input's size, which is unknown; give input_size",
         describe(get_box_output(setup)));
  }
  return *setup.input_size;
}

}  // namespace npuio::heads

// Hailo's NMS: for each class, a list of normalized y1, x1, y2, x2 and score. It is either [1, classes, 5, rows], or
// one flat buffer in which each class has its row count and then that many rows.
#include <cmath>

#include "decode/scores.hpp"
#include "heads/common/detector.hpp"
#include "heads/common/shapes.hpp"
#include "heads/head_descriptor.hpp"
#include "tensor/describe.hpp"
#include "tensor/numeric.hpp"

namespace npuio::heads::boxes_by_class {
namespace {

enum RowValue : std::uint8_t { kY1, kX1, kY2, kX2, kScore, kRowLength };
constexpr std::int64_t kDefaultRowCount = 100;

HeadMatches match_outputs(const HeadMatchContext& context) {
  const TensorDesc& desc = context.outputs[0];
  if (context.outputs.size() != 1 || !desc.has_fixed_shape() || !is_convertible(desc.dtype)) return {};
  const Shape shape = desc.fixed_shape();
  const bool is_plausible = context.input.is_image && context.evidence[0].whole.kind == ValueKind::unknown;
  const Evidence evidence{is_plausible ? EvidenceLevel::candidate : EvidenceLevel::none};
  if (shape.size() == 4 && shape[2] == kRowLength) {
    const std::vector<Column> columns = {{Field::y1}, {Field::x1}, {Field::y2}, {Field::x2}, {Field::score}};
    return {{Head::boxes_by_class, evidence, {{0, make_meaning(columns, 2)}}, shape[1]}};
  }
  const auto values = find_vector_axis(desc);
  if (!values || !is_float(desc.dtype)) return {};
  constexpr std::int64_t kDefaultClassLength = 1 + (kDefaultRowCount * kRowLength);
  const std::int64_t class_count = stated_or(context.declared.values.classes, values->extent / kDefaultClassLength);
  if (class_count < 1 || values->extent % class_count != 0) return {};
  const std::int64_t class_length = values->extent / class_count;
  if (class_length <= kRowLength || class_length % kRowLength != 1) return {};
  return {{Head::boxes_by_class,
           class_length == kDefaultClassLength ? evidence : Evidence{},
           {{0, make_meaning({{Field::records}})}},
           class_count}};
}

class ByClassDetector final : public Detector {
 public:
  explicit ByClassDetector(const DecoderSetup& setup)
      : Detector(setup),
        output_index_(setup.find_output({Field::records, Field::x1})),
        class_count_(stated_or(setup.head.classes, 0)),
        threshold_(stated_or(setup.head.threshold, 0)),
        unit_(stated_or(setup.head.box_units, {}) == BoxUnits::normalized ? require_input_size(setup) : Size{1, 1}) {
    const TensorDesc& desc = setup.outputs[output_index_];
    const Shape shape = desc.fixed_shape();
    is_flat_ = desc.meaning->has(Field::records);
    if (!is_flat_ && (shape.size() != 4 || shape[2] != kRowLength || desc.meaning->axis != 2))
      fail("{} is not [batch, classes, 5, rows]; name another head", describe(desc));
    if (!is_flat_) class_count_ = shape[1];
    if (shape.size() >= 2) batch_size = shape[0];
    table_.emplace(desc, std::nullopt, batch_size > 1);
  }

 private:
  void collect(decode::Buffers buffers, std::int64_t item, std::vector<decode::Candidate>& candidates) const override {
    const auto read = [&](std::int64_t index) { return table_->read_value(buffers[output_index_], item, index); };
    const std::int64_t value_count = table_->get_row_count();
    std::int64_t start = 0;
    for (std::int32_t class_index = 0; class_index < class_count_; ++class_index) {
      std::int64_t row_count = value_count / class_count_ / kRowLength;
      if (is_flat_) {
        const float count = start < value_count ? read(start++) : -1;
        row_count = numeric_cast<std::int32_t>(count);
        if (!(count >= 0) || std::trunc(count) != count || start + (row_count * kRowLength) > value_count) {
          fail("{} has the row count {} for class {}; check `classes`, and that the output is grouped by class",
               describe(table_->get_desc()), count, class_index);
        }
      }
      const std::int64_t row_step = is_flat_ ? std::int64_t{kRowLength} : 1;
      const std::int64_t value_step = is_flat_ ? 1 : row_count;
      for (std::int64_t row = 0; row < row_count; ++row) {
        const auto read_value = [&](RowValue value) { return read(start + (row * row_step) + (value * value_step)); };
        if (read_value(kScore) <= threshold_) continue;
        decode::check_probability(table_->get_desc(), read_value(kScore));
        const auto width = static_cast<float>(unit_.width);
        const auto height = static_cast<float>(unit_.height);
        const Box box{read_value(kX1) * width, read_value(kY1) * height, read_value(kX2) * width,
                      read_value(kY2) * height};
        candidates.push_back({box, read_value(kScore), class_index, static_cast<std::uint32_t>(candidates.size())});
      }
      start += row_count * kRowLength;
    }
  }

  std::size_t output_index_;
  std::int64_t class_count_;
  float threshold_;
  Size unit_;
  bool is_flat_ = false;
  std::optional<decode::Table> table_;
};

std::unique_ptr<HeadDecoder> create_decoder(const DecoderSetup& setup) {
  return std::make_unique<ByClassDetector>(setup);
}

}  // namespace

HeadDescriptor make_descriptor() {
  return {.head = Head::boxes_by_class,
          .task = Task::detection,
          .defaults = {.box_units = BoxUnits::normalized},
          .match_outputs = match_outputs,
          .create_decoder = create_decoder};
}

}  // namespace npuio::heads::boxes_by_class

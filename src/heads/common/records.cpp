#include "heads/common/records.hpp"

#include <cmath>

#include "decode/scores.hpp"
#include "heads/common/detector.hpp"
#include "heads/common/shapes.hpp"
#include "tensor/describe.hpp"
#include "tensor/numeric.hpp"

namespace npuio::heads {
namespace {

enum RecordValue : std::uint8_t { kId, kClass, kScore, kX1, kY1, kX2, kY2 };

class RecordDetector final : public Detector {
 public:
  RecordDetector(const DecoderSetup& setup, RecordLayoutReader read_layout)
      : Detector(setup),
        output_index_(setup.find_output({Field::records, Field::x1})),
        table_(setup.outputs[output_index_], std::nullopt, batch_size > 1),
        unit_(setup.input_size.value_or(Size{1, 1})),
        threshold_(stated_or(setup.head.threshold, 0)),
        read_layout_(read_layout) {}

 private:
  void collect(decode::Buffers buffers, std::int64_t item, std::vector<decode::Candidate>& candidates) const override {
    const std::span<const std::byte> buffer = buffers[output_index_];
    const std::int64_t value_count = table_.get_row_count();
    if (value_count < kRecordLength) fail("{} is too short to hold detections", describe(table_.get_desc()));
    if (std::isnan(table_.read_value(buffer, item, 0))) decode::throw_not_finite(table_.get_desc());
    const std::int64_t record_count = numeric_cast<std::int32_t>(table_.read_value(buffer, item, 0));
    if (record_count <= 0) return;
    const RecordLayout layout = read_layout_(table_, buffer, item);
    const auto width = static_cast<float>(unit_.width);
    const auto height = static_cast<float>(unit_.height);
    for (std::int64_t record = 0; record < record_count; ++record) {
      const std::int64_t start = layout.first + (record * layout.step);
      if (start + kRecordLength > value_count) break;
      const auto read = [&](RecordValue value) { return table_.read_value(buffer, item, start + value); };
      const Box box{read(kX1) * width, read(kY1) * height, read(kX2) * width, read(kY2) * height};
      // NCSDK counts some records that are not finite, and documents that they are to be skipped.
      if (!std::isfinite(read(kId) + read(kClass) + read(kScore) + box.x1 + box.y1 + box.x2 + box.y2)) continue;
      if (read(kScore) <= threshold_) continue;
      candidates.push_back(
          {box, read(kScore), numeric_cast<std::int32_t>(read(kClass)), static_cast<std::uint32_t>(record)});
    }
  }

  std::size_t output_index_;
  decode::Table table_;
  Size unit_;
  float threshold_;
  RecordLayoutReader read_layout_;
};

}  // namespace

HeadMatches match_records(const HeadMatchContext& context, Head head, Evidence evidence) {
  const TensorDesc& desc = context.outputs[0];
  if (context.outputs.size() != 1 || get_non_unit_axes(desc).empty() || !is_float(desc.dtype)) return {};
  return {{head, std::move(evidence), {{0, make_meaning({{Field::records}})}}}};
}

std::unique_ptr<HeadDecoder> create_record_detector(const DecoderSetup& setup, RecordLayoutReader read_layout) {
  return std::make_unique<RecordDetector>(setup, read_layout);
}

}  // namespace npuio::heads

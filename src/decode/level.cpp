#include "decode/level.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "decode/scores.hpp"
#include "tensor/describe.hpp"
#include "tensor/numeric.hpp"

namespace npuio::decode {
namespace {

bool is_distance(Field field) {
  return field == Field::left || field == Field::top || field == Field::right || field == Field::bottom;
}

}  // namespace

GroupValues RowReader::read(Field field, std::int64_t column) {
  const FieldLocation& location = fields_[field];
  if (std::exchange(table_, location.table) != location.table) {
    std::ranges::transform(group_, rows_.begin(),
                           [&](const RowMaximum& entry) { return table_->locate_row(item_, entry.row); });
  }
  GroupValues values{};
  table_->read(table_->get_item_start(buffers_[location.output_index], item_), std::span(rows_).first(group_.size()),
               location.first_column + column, values.data());
  return values;
}

RowReader::Maxima RowReader::find_maxima(Field field) {
  GroupValues maxima = read(field);
  std::array<std::int32_t, kGroupRowCount> columns{};
  for (std::int32_t column = 1; column < fields_[field].column_count; ++column) {
    const GroupValues values = read(field, column);
    for (std::size_t row = 0; row < kGroupRowCount; ++row) {
      columns[row] = std::max(columns[row], values[row] > maxima[row] ? column : 0);
      maxima[row] = std::max(maxima[row], values[row]);
    }
  }
  return {maxima, columns};
}

// Inlining `read` saves a copy of the group for each bin.
[[gnu::flatten]] GroupValues RowReader::read_expectation(Field field) {
  const std::int64_t bin_count = fields_[field].column_count;
  if (bin_count == 1) return read(field);
  const GroupValues maxima = find_maxima(field).values;
  GroupValues total{};
  GroupValues moment{};
  for (std::int64_t bin = 0; bin < bin_count; ++bin) {
    const GroupValues logits = read(field, bin);
    for (std::size_t row = 0; row < group_.size(); ++row) {
      const float weight = std::exp(logits[row] - maxima[row]);
      total[row] += weight;
      moment[row] += weight * static_cast<float>(bin);
    }
  }
  for (std::size_t row = 0; row < group_.size(); ++row) moment[row] /= total[row];
  return moment;
}

Level::Level(const FieldLocations& fields, ScoreFilter filter, std::unique_ptr<const BoxCoder> box_coder,
             std::uint32_t first_order)
    : fields_(fields), filter_(filter), box_coder_(std::move(box_coder)), first_order_(first_order) {
  for (const Field field : {Field::scores, Field::score, Field::objectness}) {
    if (fields_[field]) prefilter_field_ = fields_[field];
  }
  check_fields();
  // Keeps rounding from losing a row; the score itself is checked later.
  constexpr float kScoreMargin = 1e-3F;
  const float margin = filter.kind == ScoreKind::probabilities ? 0 : kScoreMargin;
  scanner_.emplace(*prefilter_field_.table, prefilter_field_.first_column, prefilter_field_.column_count,
                   to_stored_score(filter.threshold, filter.kind) - margin);
}

void Level::check_fields() const {
  const bool has_box = std::ranges::all_of(box_coder_->fields, [&](Field field) { return bool(fields_[field]); });
  if (!prefilter_field_ || !has_box) {
    fail(
        "the specified columns give no {}; a list needs x1, y1, x2, y2 (or x1, y1, w, h, or cx, cy, w, h), and score "
        "or scores",
        prefilter_field_ ? "whole box" : "score");
  }
  for (std::size_t index = 0; index < kFieldCount; ++index) {
    const auto field = static_cast<Field>(index);
    const FieldLocation& location = fields_[field];
    if (!location || field == Field::ignore) continue;
    const std::int64_t maximum_count = is_distance(field) ? kMaximumBinCount : 1;
    if (location.column_count < 1 || (field != Field::scores && location.column_count > maximum_count))
      fail("the column {} cannot have {} values", to_string(field), location.column_count);
    const std::int64_t row_count = location.table->get_row_count();
    if (field == Field::count ? row_count < 1 : row_count != get_row_count()) {
      fail("{} has {} rows and {} has {}; their columns cannot belong to one list",
           describe(location.table->get_desc()), row_count, describe(prefilter_field_.table->get_desc()),
           get_row_count());
    }
  }
}

void Level::convert_to_probabilities(std::span<float> scores) const {
  if (filter_.kind == ScoreKind::logits) {
    std::ranges::transform(scores, scores.begin(), sigmoid);
    return;
  }
  if (filter_.kind == ScoreKind::percent) {
    for (float& score : scores) score *= get_score_scale(ScoreKind::percent);
  }
  float maximum = 0;
  for (const float score : scores) maximum = std::max(maximum, score);
  check_probability(prefilter_field_.table->get_desc(), maximum);
}

float Level::read_value(Field field, Buffers buffers, std::int64_t item, std::int64_t row) const {
  const FieldLocation& location = fields_[field];
  return location.table->read_value(buffers[location.output_index], item, row, location.first_column);
}

/// Rows after a list's end may hold anything, and a list may be shared by the whole batch.
void Level::remove_invalid_rows(Buffers buffers, std::int64_t item, std::vector<RowMaximum>& rows) const {
  std::int64_t end = 0;
  if (fields_[Field::count]) {
    const float count = read_value(Field::count, buffers, item, 0);
    if (std::isnan(count)) throw_not_finite(fields_[Field::count].table->get_desc());
    end = numeric_cast<std::int64_t>(count);
  } else {
    while (end < get_row_count() && !(read_value(Field::image, buffers, item, end) < 0)) ++end;
  }
  std::erase_if(rows, [&](const RowMaximum& entry) {
    if (entry.row >= end) return true;
    return fields_[Field::image] &&
           numeric_cast<std::int64_t>(read_value(Field::image, buffers, item, entry.row)) != item;
  });
}

std::int64_t Level::count_images(Buffers buffers) const {
  std::int64_t count = 0;
  for (std::int64_t row = 0; row < get_row_count(); ++row) {
    const float image = read_value(Field::image, buffers, 0, row);
    if (image < 0) break;
    count = std::max<std::int64_t>(count, numeric_cast<std::int32_t>(image) + std::int64_t{1});
  }
  return count;
}

void Level::collect_group(RowReader& reader, std::vector<Candidate>& candidates) const {
  const std::span<const RowMaximum> group = reader.get_group();
  const std::size_t first = candidates.size();
  candidates.resize(first + group.size());
  const auto added = std::span(candidates).subspan(first);
  GroupValues scores{};
  std::ranges::transform(group, scores.begin(), &RowMaximum::value);
  convert_to_probabilities(std::span(scores).first(group.size()));
  for (std::size_t row = 0; row < group.size(); ++row)
    added[row] = {{}, scores[row], group[row].field, first_order_ + group[row].row};

  const Field class_field = fields_[Field::scores] ? Field::scores : Field::score;
  if (fields_[Field::objectness] && fields_[class_field]) {
    auto [class_scores, classes] = reader.find_maxima(class_field);
    convert_to_probabilities(std::span(class_scores).first(group.size()));
    for (std::size_t row = 0; row < group.size(); ++row) {
      added[row].score *= class_scores[row];
      added[row].class_index = classes[row];
    }
  }
  if (fields_[Field::class_id]) {
    const GroupValues classes = reader.read(Field::class_id);
    for (std::size_t row = 0; row < group.size(); ++row)
      added[row].class_index = numeric_cast<std::int32_t>(classes[row]);
  }
  const BoxCoder::Fields& box = box_coder_->fields;
  box_coder_->decode({reader.read_expectation(box[0]), reader.read_expectation(box[1]), reader.read_expectation(box[2]),
                      reader.read_expectation(box[3])},
                     group, added);
  const auto is_rejected = [&](const Candidate& candidate) {
    // A NaN stays, for the detector to report.
    return candidate.score <= filter_.threshold || candidate.class_index < 0;
  };
  candidates.resize(first + (std::ranges::remove_if(added, is_rejected).begin() - added.begin()));
}

void Level::collect(Buffers buffers, std::int64_t item, std::vector<Candidate>& candidates) const {
  thread_local std::vector<RowMaximum> scratch;
  std::vector<RowMaximum>& rows = scratch;
  rows.clear();
  (*scanner_)(buffers[prefilter_field_.output_index], item, rows);
  if (fields_[Field::image] || fields_[Field::count]) remove_invalid_rows(buffers, item, rows);
  candidates.reserve(candidates.size() + rows.size());
  for (std::size_t first = 0; first < rows.size(); first += kGroupRowCount) {
    const std::size_t count = std::min(kGroupRowCount, rows.size() - first);
    RowReader reader(fields_, buffers, item, std::span(rows).subspan(first, count));
    collect_group(reader, candidates);
  }
}

}  // namespace npuio::decode

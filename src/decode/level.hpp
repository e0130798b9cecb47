// A set of rows that give boxes: a list, a fused output, or the feature maps of one stride and anchor.
#pragma once

#include <array>
#include <memory>

#include "decode/nms.hpp"
#include "decode/scan.hpp"

namespace npuio::decode {

/// The columns of an output that hold one field.
struct FieldLocation {
  const Table* table = nullptr;
  std::size_t output_index = 0;
  std::int64_t first_column = 0;
  std::int64_t column_count = 0;

  explicit operator bool() const { return table != nullptr; }
};

constexpr std::size_t kFieldCount = static_cast<std::size_t>(Field::ignore) + 1;

class FieldLocations {
 public:
  FieldLocation& operator[](Field field) { return locations_[static_cast<std::size_t>(field)]; }
  const FieldLocation& operator[](Field field) const { return locations_[static_cast<std::size_t>(field)]; }

 private:
  std::array<FieldLocation, kFieldCount> locations_;
};

/// Of the DFL bins of one distance.
constexpr std::int64_t kMaximumBinCount = 64;

/// Rows are read in groups that stay in L1 while one field after another is taken from them.
constexpr std::size_t kGroupRowCount = 64;
/// One value for each row of a group.
using GroupValues = std::array<float, kGroupRowCount>;

/// Reads fields from a group of rows. They are mostly in one tensor, where the rows are then located once.
class RowReader {
 public:
  struct Maxima {
    GroupValues values;
    std::array<std::int32_t, kGroupRowCount> columns;  ///< the first that holds the value
  };

  // NOLINTNEXTLINE(*-member-init)
  RowReader(const FieldLocations& fields, Buffers buffers, std::int64_t item, std::span<const RowMaximum> group)
      : fields_(fields), buffers_(buffers), item_(item), group_(group) {}

  [[nodiscard]] std::span<const RowMaximum> get_group() const { return group_; }
  GroupValues read(Field field, std::int64_t column = 0);
  Maxima find_maxima(Field field);
  /// A field of one column as it is. Several columns are DFL bins, and give the mean bin under their softmax.
  GroupValues read_expectation(Field field);

 private:
  const FieldLocations& fields_;
  Buffers buffers_;
  std::int64_t item_;
  std::span<const RowMaximum> group_;
  const Table* table_ = nullptr;
  std::array<Table::Row, kGroupRowCount> rows_;
};

inline Box make_centered_box(float x, float y, float width, float height) {
  return {x - (width / 2), y - (height / 2), x + (width / 2), y + (height / 2)};
}

/// Turns four fields of a row into a box in input pixels.
class BoxCoder {
 public:
  using Fields = std::array<Field, 4>;

  explicit BoxCoder(Fields box_fields) : fields(box_fields) {}
  BoxCoder(const BoxCoder&) = delete;
  BoxCoder& operator=(const BoxCoder&) = delete;
  virtual ~BoxCoder() = default;

  /// `values` holds `fields`. `group` and `candidates` have one entry for each row.
  virtual void decode(const std::array<GroupValues, 4>& values, std::span<const RowMaximum> group,
                      std::span<Candidate> candidates) const = 0;

  const Fields fields;
};

struct ScoreFilter {
  ScoreKind kind = ScoreKind::probabilities;
  float threshold = 0;  ///< a probability
};

class Level {
 public:
  /// A candidate's `order` is `first_order` plus its row.
  Level(const FieldLocations& fields, ScoreFilter filter, std::unique_ptr<const BoxCoder> box_coder,
        std::uint32_t first_order);

  [[nodiscard]] std::int64_t get_row_count() const { return prefilter_field_.table->get_row_count(); }
  [[nodiscard]] bool has_image_column() const { return bool(fields_[Field::image]); }
  /// One more than the highest index in the image column.
  [[nodiscard]] std::int64_t count_images(Buffers buffers) const;
  /// Appends the boxes that score above the threshold, in input pixels.
  void collect(Buffers buffers, std::int64_t item, std::vector<Candidate>& candidates) const;

 private:
  void check_fields() const;
  void convert_to_probabilities(std::span<float> scores) const;
  [[nodiscard]] float read_value(Field field, Buffers buffers, std::int64_t item, std::int64_t row) const;
  void remove_invalid_rows(Buffers buffers, std::int64_t item, std::vector<RowMaximum>& rows) const;
  void collect_group(RowReader& reader, std::vector<Candidate>& candidates) const;

  FieldLocations fields_;
  ScoreFilter filter_;
  std::unique_ptr<const BoxCoder> box_coder_;
  std::uint32_t first_order_;
  FieldLocation prefilter_field_;  ///< scanned first: a row can only score above the threshold if this field does
  std::optional<Scanner> scanner_;
};

}  // namespace npuio::decode

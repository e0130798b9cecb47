// Finding the few scores above a threshold, by comparing stored values in the order that they are stored in.
#pragma once

#include <cstdint>
#include <vector>

#include "convert/nest.hpp"
#include "decode/table.hpp"

namespace npuio::decode {

/// A run of memory is `lines` sequences of `length` elements.
struct Run {
  std::int64_t lines = 1;
  std::int64_t line_stride = 0;  ///< bytes
  std::int64_t length = 1;
};

struct Hit {
  std::int32_t line;
  std::int32_t position;
  float stored;
};

/// Writes the positions of values above `threshold` to `hits`, which has capacity for all of the run, and returns their
/// number. It also reports NaNs, and may report values equal to `threshold`.
using ScanKernel = std::int64_t (*)(const std::byte* start, const Run& run, double threshold, Hit* hits);
ScanKernel find_scan_kernel(DType dtype);

/// The best field of a row, among those that were scanned.
struct RowMaximum {
  std::int32_t row;
  std::int32_t field;  ///< counted from the first scanned
  float value;
};

class Scanner {
 public:
  /// Scans `count` fields from `first` on, for real values above `threshold`. `table` must outlive it.
  Scanner(const Table& table, std::int64_t first, std::int64_t count, float threshold);

  /// Appends one maximum for each row that has such a value. Of equal values, the first field wins.
  /// A row that holds a NaN has that as its maximum.
  void operator()(std::span<const std::byte> buffer, std::int64_t item, std::vector<RowMaximum>& maxima) const;

 private:
  /// The strides of its loops are in bytes, rows and fields.
  struct Part {
    Run run;
    convert::Loop line;
    std::vector<convert::Loop> within;  ///< the loops inside a line, innermost first
    std::vector<convert::Position> starts;
  };
  void add_part(convert::Nest nest);

  const Table* table_;
  std::int64_t first_;
  float threshold_;
  double stored_threshold_;
  ScanKernel kernel_;
  std::vector<Part> parts_;
  std::int64_t maximum_run_length_ = 0;
};

}  // namespace npuio::decode

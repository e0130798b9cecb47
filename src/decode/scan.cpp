#include "decode/scan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tensor/checked.hpp"

namespace npuio::decode {
namespace {

using convert::advance_position;
using convert::Loop;
using convert::Nest;
using convert::Position;

enum : std::uint8_t { kBytes, kRow, kField };
/// Bounds the list of hits, so that it stays in the cache.
constexpr std::int64_t kMaximumRunLength = 16384;

/// Indices `first` to `end` of one axis as nests: the rest of a block, whole blocks, and the start of one more.
std::vector<Nest> split_axis(const AxisAddress& address, std::int64_t first, std::int64_t end, const Position& unit) {
  std::vector<Nest> nests;
  const std::int64_t block = address.block == 0 ? end + 1 : address.block;
  for (std::int64_t index = first; index < end;) {
    const std::int64_t blocks = index % block == 0 ? (end - index) / block : 0;
    const std::int64_t length = blocks > 0 ? block : std::min(end - index, block - (index % block));
    nests.push_back({advance_position({address.offset(index)}, unit, index - first),
                     {{length, advance_position({address.stride}, unit)},
                      {std::max<std::int64_t>(blocks, 1), advance_position({address.block_stride}, unit, block)}}});
    index += length * std::max<std::int64_t>(blocks, 1);
  }
  return nests;
}

/// A stored value that every value above the threshold exceeds, whichever channel it is in.
double to_stored_threshold(const TensorDesc& desc, float threshold) {
  if (!desc.quantization) return threshold;
  double minimum = std::numeric_limits<double>::infinity();
  for (std::size_t index = 0; index < desc.quantization->scale.size(); ++index) {
    constexpr double kRoundingMargin = 0.01;
    minimum = std::min(minimum, (double{threshold} / desc.quantization->scale[index]) +
                                    static_cast<double>(desc.quantization->zero_point[index]) - kRoundingMargin);
  }
  return minimum;
}

}  // namespace

Scanner::Scanner(const Table& table, std::int64_t first, std::int64_t count, float threshold)
    : table_(&table),
      first_(first),
      threshold_(threshold),
      stored_threshold_(to_stored_threshold(table.get_desc(), threshold)),
      kernel_(find_scan_kernel(table.get_desc().dtype)) {
  std::vector<Nest> nests = split_axis(table.get_field_address(), first, first + count, {0, 0, 1});
  for (const auto& axis : table.get_row_axes()) {
    nests = convert::multiply_nests(nests, split_axis(axis.address, 0, axis.extent, {0, axis.step}));
  }
  for (Nest& nest : nests) add_part(std::move(nest));
}

void Scanner::add_part(Nest nest) {  // NOLINT(misc-no-recursion): each remainder is shorter than a run
  convert::merge_loops(nest.loops, convert::kSource);
  auto& loops = nest.loops;
  // Takes as much of the innermost loop as `capacity` allows, and leaves the rest to outer loops and another part.
  const auto take = [&](std::vector<Loop>& taken, std::int64_t capacity) {
    Loop loop = loops.front();
    loops.erase(loops.begin());
    const std::int64_t taken_extent = std::min(loop.extent, capacity);
    if (const std::int64_t left = loop.extent % taken_extent; left != 0) {
      Nest rest{advance_position(nest.start, loop.strides, loop.extent - left), loops};
      rest.loops.insert(rest.loops.end(), taken.begin(), taken.end());
      rest.loops.push_back({left, loop.strides});
      add_part(std::move(rest));
    }
    if (loop.extent / taken_extent > 1)
      loops.push_back({loop.extent / taken_extent, advance_position({}, loop.strides, taken_extent)});
    taken.push_back({taken_extent, loop.strides});
    return taken_extent;
  };
  Part part;
  while (!loops.empty() && part.run.length < kMaximumRunLength / 2 &&
         loops.front().strides[kBytes] == part.run.length * size_of(table_->get_desc().dtype)) {
    part.run.length *= take(part.within, kMaximumRunLength / part.run.length);
  }
  if (!loops.empty() && part.run.length < kMaximumRunLength / 2) {
    part.run.lines = take(part.within, kMaximumRunLength / part.run.length);
    part.line = part.within.back();
    part.run.line_stride = part.line.strides[kBytes];
    part.within.pop_back();
  }
  part.starts = {nest.start};
  for (const Loop& loop : loops) {
    const std::size_t inner = part.starts.size();
    for (std::size_t index = inner; index < inner * loop.extent; ++index)
      part.starts.push_back(advance_position(part.starts[index - inner], loop.strides));
  }
  maximum_run_length_ = std::max(maximum_run_length_, part.run.lines * part.run.length);
  parts_.push_back(std::move(part));
}

void Scanner::operator()(std::span<const std::byte> buffer, std::int64_t item, std::vector<RowMaximum>& maxima) const {
  // For each row, where its maximum may be in `maxima`. An entry counts only if that maximum points back, so none is
  // cleared.
  thread_local std::vector<std::uint32_t> index_scratch;
  thread_local std::vector<Hit> hit_scratch;
  std::vector<std::uint32_t>& indices = index_scratch;
  if (std::ssize(indices) < table_->get_row_count()) indices.resize(table_->get_row_count());
  if (std::ssize(hit_scratch) < maximum_run_length_) hit_scratch.resize(maximum_run_length_);
  Hit* hits = hit_scratch.data();
  const std::size_t first_maximum = maxima.size();
  const std::byte* start = table_->get_item_start(buffer, item);

  for (const Part& part : parts_) {
    for (const Position& at : part.starts) {
      for (const Hit& hit : std::span(hits, kernel_(start + at[kBytes], part.run, stored_threshold_, hits))) {
        std::int64_t row = at[kRow] + (hit.line * part.line.strides[kRow]);
        std::int64_t field = at[kField] + (hit.line * part.line.strides[kField]);
        auto rest = static_cast<std::uint32_t>(hit.position);
        for (const Loop& loop : part.within) {
          const auto extent = static_cast<std::uint32_t>(loop.extent);
          const std::uint32_t outer = rest < extent ? 0 : rest / extent;
          row += (rest - (outer * extent)) * loop.strides[kRow];
          field += (rest - (outer * extent)) * loop.strides[kField];
          rest = outer;
        }
        const RowMaximum maximum{static_cast<std::int32_t>(row), static_cast<std::int32_t>(field),
                                 table_->dequantize(hit.stored, item, row, first_ + field)};
        if (maximum.value <= threshold_) continue;
        const std::size_t index = indices[row];
        if (index < first_maximum || index >= maxima.size() || maxima[index].row != row) {
          indices[row] = static_cast<std::uint32_t>(maxima.size());
          maxima.push_back(maximum);
        } else if (std::isnan(maximum.value) ||
                   std::pair(maximum.value, -maximum.field) > std::pair(maxima[index].value, -maxima[index].field)) {
          maxima[index] = maximum;
        }
      }
    }
  }
}

}  // namespace npuio::decode

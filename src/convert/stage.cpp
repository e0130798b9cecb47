// Choosing the kernel that moves a tile.
#include "convert/stage.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "tensor/checked.hpp"

namespace npuio::convert {
namespace {

using Loops = std::vector<Loop>;

Loop extract_loop(Loops& loops, Loops::iterator loop) {
  const Loop extracted = *loop;
  loops.erase(loop);
  return extracted;
}

void reverse_loop(Loop& loop, Position& start) {
  start = advance_position(start, loop.strides, loop.extent - 1);
  loop.strides = advance_position({}, loop.strides, -1);
}

bool has_runs(const Loops& loops, std::int64_t element_bytes) {
  return !loops.empty() && loops[0].strides == Position{element_bytes, element_bytes};
}

Block make_block(const Loop& rows, std::int64_t length) {
  return {rows.extent, length, rows.strides[kSource], rows.strides[kDestination]};
}

/// Makes the kernel pad each destination row, if `row_bytes` and the row stride match `gaps`.
void add_padding(Block& block, std::int64_t row_bytes, const GapPolicy& gaps) {
  if (row_bytes != gaps.used_bytes || block.destination_stride != gaps.block_bytes) return;
  block.padding_bytes = gaps.block_bytes - gaps.used_bytes;
  block.padding = gaps.padding;
}

/// The fewest windows that hold the bytes of `rows` rows. `offsets` has the source of each byte of a row.
std::vector<Shuffle::Window> find_windows(const Shape& offsets, const Block& block, std::int64_t rows,
                                          std::int64_t window_bytes) {
  std::vector<std::pair<std::int64_t, std::int64_t>> lanes_by_source;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t index = 0; index < block.length; ++index)
      lanes_by_source.emplace_back((row * block.source_stride) + offsets[index],
                                   (row * block.destination_stride) + index);
  }
  std::ranges::sort(lanes_by_source);
  std::vector<Shuffle::Window> windows;
  for (const auto& [source, lane] : lanes_by_source) {
    if (windows.empty() || source >= windows.back().start + window_bytes)
      windows.emplace_back(Shuffle::Window{source, {}}).indices.fill(Shuffle::kUnused);
    windows.back().indices[lane] = static_cast<std::uint8_t>(source - windows.back().start);
  }
  return windows;
}

std::optional<Shuffle> make_shuffle(const Shape& offsets, const Block& block, std::int64_t vector_bytes) {
  if (block.destination_stride < block.length) return std::nullopt;
  const std::int64_t row_bytes = block.length + block.padding_bytes;
  std::int64_t rows =
      std::min(1 + (std::max<std::int64_t>(vector_bytes - row_bytes, 0) / block.destination_stride), block.rows);
  Shuffle shuffle;
  for (; rows > 0; rows /= 2) {
    shuffle = {find_windows(offsets, block, rows, vector_bytes), rows};
    if (shuffle.windows.size() <= Shuffle::kMaxWindows) break;
  }
  if (rows == 0) return std::nullopt;

  shuffle.source_end =
      std::max<std::int64_t>((block.rows - 1) * block.source_stride, 0) + std::ranges::max(offsets) + 1;
  const std::int64_t slack_bytes = shuffle.source_end - shuffle.windows.back().start - vector_bytes;
  shuffle.safe_last = block.rows - std::max(rows, 1 + ceil_div(std::max<std::int64_t>(vector_bytes - row_bytes, 0),
                                                               block.destination_stride));
  if (slack_bytes < 0 && block.source_stride < 0) {
    shuffle.safe_first = std::min(round_up(ceil_div(-slack_bytes, -block.source_stride), rows), block.rows);
  } else if (slack_bytes < 0) {
    shuffle.safe_last = -1;
  } else if (block.source_stride > 0) {
    shuffle.safe_last = std::min(shuffle.safe_last, slack_bytes / block.source_stride);
  }
  return shuffle;
}

/// For short groups of elements: swapped channels, dropped alpha, every second column, a few planes.
std::optional<Stage> try_shuffle(Stage stage, std::int64_t element_bytes, const GapPolicy& gaps) {
  const MoveKernels kernels = find_move_kernels();
  Loops& loops = stage.outer_nest.loops;
  Shape offsets(element_bytes);
  std::iota(offsets.begin(), offsets.end(), 0);
  while (loops.size() > 1 && loops[0].strides[kDestination] == std::ssize(offsets) &&
         loops[0].extent <= kernels.shuffle_bytes / std::ssize(offsets)) {
    const Loop inner = extract_loop(loops, loops.begin());
    const std::size_t group = offsets.size();
    for (std::size_t index = group; index < group * inner.extent; ++index)
      offsets.push_back(offsets[index - group] + inner.strides[kSource]);
  }
  if (loops.empty()) return std::nullopt;
  Block& block = stage.block = make_block(extract_loop(loops, loops.begin()), std::ssize(offsets));
  add_padding(block, block.length, gaps);
  const bool has_gaps = block.destination_stride != block.length + block.padding_bytes;
  const bool is_run = std::ranges::is_sorted(offsets) && offsets.back() == block.length - 1;
  // These rows join up into one longer run, which is a plain copy.
  if (is_run && block.destination_stride == block.length && block.source_stride == block.length) return std::nullopt;
  auto shuffle = has_gaps && !gaps.may_rewrite ? std::nullopt : make_shuffle(offsets, block, kernels.shuffle_bytes);
  // Plain copies are as fast unless a window holds several runs.
  if (!shuffle || (is_run && block.padding_bytes == 0 && shuffle->rows_per_step < 2 * std::ssize(shuffle->windows)))
    return std::nullopt;
  const auto constants = std::make_shared<const Shuffle>(std::move(*shuffle));
  stage.kernel = kernels.shuffles[constants->windows.size() - 1];
  block.shuffle = constants.get();
  stage.constants = constants;
  return stage;
}

std::optional<Stage> try_transpose(Stage stage, std::int64_t element_bytes, const GapPolicy& gaps) {
  Loops& loops = stage.outer_nest.loops;
  // A short run moves as one larger element.
  if (has_runs(loops, element_bytes)) element_bytes *= extract_loop(loops, loops.begin()).extent;
  if (element_bytes > kMaxTransposeElementBytes || !std::has_single_bit(static_cast<std::uint64_t>(element_bytes)) ||
      loops.empty() || loops[0].strides[kDestination] != element_bytes)
    return std::nullopt;
  const auto along_source = std::find_if(loops.begin() + 1, loops.end(), [&](const Loop& loop) {
    return std::abs(loop.strides[kSource]) == element_bytes;
  });
  if (along_source == loops.end()) return std::nullopt;
  Loop columns = extract_loop(loops, along_source);
  const Loop rows = extract_loop(loops, loops.begin());
  if (columns.strides[kSource] < 0) reverse_loop(columns, stage.outer_nest.start);
  stage.kernel = find_transpose_kernel(element_bytes);
  stage.block = {rows.extent, columns.extent, rows.strides[kSource], columns.strides[kDestination]};
  if (gaps.block_bytes % element_bytes == 0) add_padding(stage.block, rows.extent * element_bytes, gaps);
  return stage;
}

/// Whether a transposition fills the vectors that it works on, or has a specialized kernel for this plane count.
bool is_transpose_efficient(const Block& block) {
  const bool to_planes = block.rows >= block.length && block.padding_bytes == 0;
  const std::int64_t planes = to_planes ? block.length : block.rows;
  const std::int64_t pixel_stride = to_planes ? block.source_stride : block.destination_stride;
  const bool is_dense =
      pixel_stride % planes == 0 && std::has_single_bit(static_cast<std::uint64_t>(pixel_stride / planes));
  if (std::max(block.rows, block.length) < kSubvectorBytes) return false;
  constexpr std::int64_t kHalfSubvectorPlanes = kSubvectorBytes / 2;  // with fewer, most byte lanes are unused
  constexpr std::int64_t kMaxInterleavedPlanes = 4;
  if (planes >= kHalfSubvectorPlanes || block.padding_bytes > 0) return true;
  if (planes <= kMaxInterleavedPlanes && is_dense) return true;
  return to_planes && std::has_single_bit(static_cast<std::uint64_t>(pixel_stride));
}

}  // namespace

Loop extract_row_loop(Loops& loops) {
  if (loops.empty()) return {};
  // The innermost loop keeps memory access local, unless it is too short to amortize the call.
  constexpr std::int64_t kMinRowCount = 8;
  const bool prefers_next = loops.size() > 1 && loops[0].extent < kMinRowCount && loops[1].extent > loops[0].extent;
  return extract_loop(loops, loops.begin() + (prefers_next ? 1 : 0));
}

Stage plan_move(Loops loops, std::int64_t element_bytes, const GapPolicy& gaps) {
  Stage stage;
  for (Loop& loop : loops) {
    loop.strides = {loop.strides[kSource], loop.strides[kDestination]};
    if (loop.strides[kDestination] < 0) reverse_loop(loop, stage.outer_nest.start);
  }
  merge_loops(loops, kDestination);
  stage.outer_nest.loops = loops;
  const auto transposed = try_transpose(stage, element_bytes, gaps);
  if (transposed && is_transpose_efficient(transposed->block)) return *transposed;
  if (auto shuffled = try_shuffle(stage, element_bytes, gaps)) return *shuffled;
  if (transposed) return *transposed;
  const std::int64_t run = has_runs(loops, element_bytes) ? extract_loop(loops, loops.begin()).extent : 1;
  stage.kernel = find_move_kernels().copy;
  stage.block = make_block(extract_row_loop(loops), run * element_bytes);
  stage.outer_nest.loops = std::move(loops);
  return stage;
}

}  // namespace npuio::convert

// Values are converted in contiguous runs on the side with the wider elements. If the other side is in another
// order, elements are moved while they are narrow, through a scratch buffer that holds one tile.
#include "convert/plan.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "convert/padding.hpp"
#include "convert/steps.hpp"
#include "tensor/checked.hpp"

namespace npuio::convert {
namespace {

using Loops = std::vector<Loop>;

/// Shorter runs are gathered into longer ones before their values are converted.
constexpr std::int64_t kMinRunLength = 48;
constexpr std::int64_t kCacheLineBytes = 64;
/// Per-channel parameters of up to this many channels are repeated along a row, instead of ending the row.
constexpr std::int64_t kMaxParameterPeriod = 256;

std::int64_t count_elements(std::span<const Loop> loops) {
  return std::accumulate(loops.begin(), loops.end(), std::int64_t{1},
                         [](auto product, auto& loop) { return product * loop.extent; });
}

/// How many of the first loops are contiguous at `stride_index`.
std::size_t count_contiguous_loops(const Loops& loops, StrideIndex stride_index, std::int64_t element_bytes) {
  std::size_t count = 0;
  for (std::int64_t next = element_bytes; count < loops.size() && loops[count].strides[stride_index] == next; ++count)
    next *= loops[count].extent;
  return count;
}

/// A nest's loop order, and which of its sides are reordered through a scratch buffer.
struct TilingStrategy {
  Loops order;                  ///< innermost first; scratch buffers are dense in this order
  std::size_t run = 0;          ///< the number of loops that a value kernel's row spans
  std::array<bool, 2> moved{};  ///< by StrideIndex: whether that side goes through a move
};

class Planner {
 public:
  explicit Planner(const Arithmetic& arithmetic)
      : steps_(plan_steps(arithmetic)),
        bytes_{size_of(arithmetic.from), size_of(arithmetic.to)},
        wide_(bytes_[kSource] > bytes_[kDestination] ? kSource : kDestination),
        narrow_(wide_ == kSource ? kDestination : kSource) {}

  void add_tile_loops(Nest nest, const GapPolicy& gaps, std::vector<TileLoop>& tile_loops) const {
    for (std::vector<Nest> pending = {std::move(nest)}; !pending.empty();) {
      Nest next = std::move(pending.back());
      pending.pop_back();
      tile_loops.push_back(plan_tile_loop(std::move(next), gaps, pending));
    }
  }

 private:
  /// Plans the whole tiles of `nest`, and appends the partial tiles at its edges to `remainders`.
  TileLoop plan_tile_loop(Nest nest, const GapPolicy& gaps, std::vector<Nest>& remainders) const {
    merge_loops(nest.loops, wide_);
    TilingStrategy strategy = choose_strategy(nest.loops);
    const std::vector<std::int64_t> tile = choose_tile(strategy);
    TileLoop tile_loop{{nest.start, {}}, {}};
    Loops whole_tile_loops = strategy.order;
    for (std::size_t index = 0; index < tile.size(); ++index) {
      Loop& loop = whole_tile_loops[index];
      if (const std::int64_t remainder = loop.extent % tile[index]; remainder != 0) {
        remainders.push_back({advance_position(nest.start, loop.strides, loop.extent - remainder), whole_tile_loops});
        remainders.back().loops[index].extent = remainder;
        loop.extent -= remainder;
      }
      tile_loop.tiles.loops.push_back({loop.extent / tile[index], advance_position({}, loop.strides, tile[index])});
      strategy.order[index].extent = tile[index];
    }
    // The next tile is the one nearest in either buffer, so that cache lines which two tiles share are still cached.
    merge_loops(tile_loop.tiles.loops, wide_);
    std::ranges::stable_sort(tile_loop.tiles.loops, {}, [](const Loop& loop) {
      return std::min(std::abs(loop.strides[kSource]), std::abs(loop.strides[kDestination]));
    });
    tile_loop.stages = steps_.empty() ? std::vector{plan_move(strategy.order, bytes_[kSource], gaps)}
                                      : plan_stages(strategy, nest.start, gaps);
    return tile_loop;
  }

  static int get_stride_index(const Step& step) { return kFirstParameter + int{step.indexed_by}; }

  /// How many of the first loops one row of `step` can span.
  static std::size_t count_spannable_loops(const Loops& loops, const Step& step) {
    const auto varies = [&](const Loop& loop) { return step.varies && loop.strides[get_stride_index(step)] != 0; };
    if (loops.empty() || !varies(loops[0])) return std::ranges::find_if(loops, varies) - loops.begin();
    if (step.kernel.per_element == nullptr || loops[0].strides[get_stride_index(step)] != 1) return 0;
    return is_periodic(loops, step) ? loops.size() : 1;
  }

  /// Whether the parameters vary along the first loop only, and that is short enough never to be split.
  static bool is_periodic(const Loops& loops, const Step& step) {
    return loops[0].extent <= kMaxParameterPeriod && std::all_of(loops.begin() + 1, loops.end(), [&](const Loop& loop) {
             return loop.strides[get_stride_index(step)] == 0;
           });
  }

  [[nodiscard]] TilingStrategy make_strategy(const Loops& order, std::initializer_list<StrideIndex> moved_sides) const {
    TilingStrategy strategy{order, order.size()};
    for (const StrideIndex side : moved_sides) strategy.moved[side] = true;
    for (const Step& step : steps_) strategy.run = std::min(strategy.run, count_spannable_loops(order, step));
    for (const StrideIndex side : {kSource, kDestination}) {
      if (!strategy.moved[side])
        strategy.run = std::min(strategy.run, count_contiguous_loops(order, side, bytes_[side]));
    }
    return strategy;
  }

  /// The first strategy with long runs, from the fewest moves to the most; failing that, the one with the longest.
  [[nodiscard]] TilingStrategy choose_strategy(const Loops& wide_order) const {
    if (steps_.empty()) return {.order = wide_order, .run = 0, .moved = {true, true}};
    Loops narrow_order = wide_order;
    merge_loops(narrow_order, narrow_);
    Loops parameters_outside = wide_order;
    std::ranges::stable_partition(parameters_outside, [](const Loop& loop) {
      return loop.strides == Position{loop.strides[kSource], loop.strides[kDestination]};
    });
    const std::array strategies = {
        make_strategy(wide_order, {}), make_strategy(wide_order, {narrow_}), make_strategy(narrow_order, {wide_}),
        make_strategy(wide_order, {kSource, kDestination}), make_strategy(parameters_outside, {kSource, kDestination})};
    return *std::ranges::max_element(strategies, {}, [](const TilingStrategy& strategy) {
      return std::min(count_elements(std::span(strategy.order).first(strategy.run)), kMinRunLength);
    });
  }

  /// The maximum element count of a tile; no limit if tiling gains nothing.
  [[nodiscard]] std::int64_t get_tile_capacity(const TilingStrategy& strategy) const {
    std::int64_t widest = 0;
    for (const StrideIndex side : {kSource, kDestination})
      widest = std::max(widest, strategy.moved[side] ? bytes_[side] : 0);
    for (std::size_t index = 0; index + 1 < steps_.size(); ++index)
      widest = std::max(widest, size_of(steps_[index].result));
    const bool is_plain_copy = steps_.empty() && strategy.order.size() == 1;
    if (widest == 0 || is_plain_copy) return std::numeric_limits<std::int64_t>::max();
    // A larger tile would evict the scratch buffers from L1.
    return std::min(kScratchBytes / widest, 2 * kScratchBytes / bytes_[wide_]);
  }

  /// A tile covers whole cache lines on both sides, and is otherwise as long as it can be along the loop order.
  [[nodiscard]] std::vector<std::int64_t> choose_tile(const TilingStrategy& strategy) const {
    const Loops& loops = strategy.order;
    const std::int64_t capacity = get_tile_capacity(strategy);
    std::vector<std::int64_t> tile(loops.size(), 1);
    // Enlarges the tile along one loop to about `requested`, and returns whether it covers the whole loop.
    const auto grow = [&](std::size_t index, std::int64_t requested) {
      const std::int64_t max_extent = capacity / (checked_product(tile) / tile[index]);
      const std::int64_t extent = loops[index].extent;
      std::int64_t tile_extent =
          extent <= max_extent && extent / 2 < requested ? extent : std::min(max_extent, requested);
      if (tile_extent < extent && tile_extent > kMaxVectorBytes) tile_extent -= tile_extent % kMaxVectorBytes;
      tile[index] = std::max(tile[index], tile_extent);
      return tile_extent == extent;
    };
    if (strategy.run > 1 && loops[0].extent <= capacity)
      grow(0, loops[0].extent <= kMaxParameterPeriod ? loops[0].extent : 1);
    std::vector<std::size_t> indices(loops.size());
    std::iota(indices.begin(), indices.end(), 0);
    for (const StrideIndex side : {narrow_, wide_}) {
      auto sorted = indices;
      std::ranges::stable_sort(sorted, {}, [&](std::size_t index) {
        return static_cast<std::uint64_t>(std::abs(loops[index].strides[side]) - 1);
      });
      std::int64_t covered = bytes_[side];
      for (const std::size_t index : sorted) {
        if (covered >= kCacheLineBytes || !grow(index, ceil_div(kCacheLineBytes, covered))) break;
        covered *= tile[index];
      }
    }
    for (const std::size_t index : indices) {
      if (!grow(index, loops[index].extent)) break;
    }
    return tile;
  }

  /// The tile's loops as one stage sees them: between two buffers, each a real one or a dense scratch.
  static Loops get_stage_loops(const Loops& tile, const Stage& stage, std::int64_t read_bytes,
                               std::int64_t write_bytes) {
    Loops loops;
    std::int64_t dense = 1;
    for (const Loop& loop : tile) {
      loops.push_back({loop.extent,
                       {stage.reads == kSourceBuffer ? loop.strides[kSource] : dense * read_bytes,
                        stage.writes == kDestinationBuffer ? loop.strides[kDestination] : dense * write_bytes,
                        stage.parameter_stride_index ? loop.strides[*stage.parameter_stride_index] : 0}});
      dense *= loop.extent;
    }
    return loops;
  }

  static void plan_values(Stage& stage, const Step& step, Loops loops, std::size_t run, const Position& start) {
    const bool per_element = run > 0 && loops[0].strides[kFirstParameter] != 0;
    const std::int64_t first_extent = run > 0 ? loops[0].extent : 1;
    const std::int64_t length = count_elements(std::span(loops).first(run));
    loops.erase(loops.begin(), loops.begin() + static_cast<std::ptrdiff_t>(run));
    merge_loops(loops, kDestination);
    const Loop rows = extract_row_loop(loops);
    stage.kernel = per_element ? step.kernel.per_element : step.kernel.per_row;
    stage.block = {rows.extent,
                   length,
                   rows.strides[kSource],
                   rows.strides[kDestination],
                   rows.strides[kFirstParameter],
                   std::numeric_limits<std::int64_t>::max(),
                   step.parameters.get()};
    stage.constants = step.parameters;
    stage.outer_nest.loops = std::move(loops);
    if (per_element && length > first_extent) {
      // No kernel advances by more than kMostVectorBytes entries at once.
      const std::int64_t period = round_up(kMaxVectorBytes, first_extent);
      const auto periodic_parameters = std::make_shared<const Parameters>(
          repeat_parameters(*step.parameters, start[get_stride_index(step)], first_extent, period + kMaxVectorBytes));
      stage.block.parameter_period = period;
      stage.block.parameters = periodic_parameters.get();
      stage.constants = periodic_parameters;
      stage.parameter_stride_index.reset();
    }
  }

  /// The loops of a tile that one row can span: splitting a loop leaves a gap before the next on a side that is not
  /// moved.
  [[nodiscard]] std::size_t count_row_loops(const TilingStrategy& strategy) const {
    std::size_t run = strategy.run;
    for (const StrideIndex side : {kSource, kDestination}) {
      if (!strategy.moved[side]) run = std::min(run, count_contiguous_loops(strategy.order, side, bytes_[side]));
    }
    return run;
  }

  [[nodiscard]] std::vector<Stage> plan_stages(const TilingStrategy& strategy, const Position& start,
                                               const GapPolicy& gaps) const {
    std::vector<Stage> stages;
    const std::size_t count = steps_.size() + std::ranges::count(strategy.moved, true);
    const auto next_stage = [&] {
      const Buffer scratch = stages.size() % 2 == 0 ? kScratchA : kScratchB;
      return Stage{.reads = stages.empty() ? kSourceBuffer : stages.back().writes,
                   .writes = stages.size() + 1 == count ? kDestinationBuffer : scratch};
    };
    const auto add_move = [&](StrideIndex side) {
      const Stage buffers = next_stage();
      Stage& stage = stages.emplace_back(plan_move(get_stage_loops(strategy.order, buffers, bytes_[side], bytes_[side]),
                                                   bytes_[side], side == kDestination ? gaps : GapPolicy{}));
      stage.reads = buffers.reads;
      stage.writes = buffers.writes;
    };
    if (strategy.moved[kSource]) add_move(kSource);
    std::int64_t read_bytes = bytes_[kSource];
    for (const Step& step : steps_) {
      Stage stage = next_stage();
      if (step.varies) stage.parameter_stride_index = get_stride_index(step);
      // Scratch buffers have no gaps, so between two of them only the parameters can end a row.
      const bool is_between_scratch_buffers = stage.reads != kSourceBuffer && stage.writes != kDestinationBuffer;
      plan_values(stage, step, get_stage_loops(strategy.order, stage, read_bytes, size_of(step.result)),
                  is_between_scratch_buffers && !step.varies ? strategy.order.size() : count_row_loops(strategy),
                  start);
      stages.push_back(std::move(stage));
      read_bytes = size_of(step.result);
    }
    if (strategy.moved[kDestination]) add_move(kDestination);
    return stages;
  }

  std::vector<Step> steps_;
  std::array<std::int64_t, 2> bytes_;  ///< of an element, by StrideIndex
  StrideIndex wide_;
  StrideIndex narrow_;
};

/// Lets a nest that begins a block, and does not complete it, pad the remainder. Nests that add to the block come
/// later.
GapPolicy choose_gap_policy(const Nest& nest, const TensorDesc& destination, std::int64_t block_bytes) {
  GapPolicy gaps{.may_rewrite = true};
  if (block_bytes == 0 || (nest.start[kDestination] - destination.layout().offset) % block_bytes != 0) return gaps;
  std::int64_t used_bytes = size_of(destination.dtype);
  for (const Loop& loop : nest.loops) used_bytes *= loop.strides[kDestination] < block_bytes ? loop.extent : 1;
  if (used_bytes >= block_bytes) return gaps;
  return {.may_rewrite = true,
          .used_bytes = used_bytes,
          .block_bytes = block_bytes,
          .padding = make_padding_word(destination)};
}

}  // namespace

Plan::Plan(const TensorDesc& source, const TensorDesc& destination, const ConvertOptions& options, bool may_pad) {
  const Arithmetic arithmetic(source, destination, options.normalize);
  const Planner planner(arithmetic);
  const std::int64_t block_bytes = may_pad ? get_innermost_block_bytes(destination) : 0;
  pads_blocks_ = block_bytes > 0;
  for (Nest& nest : make_nests(source, destination, arithmetic)) {
    const GapPolicy gaps = options.keep_gaps ? GapPolicy{} : choose_gap_policy(nest, destination, block_bytes);
    const std::size_t first = tile_loops_.size();
    planner.add_tile_loops(std::move(nest), gaps, tile_loops_);
    const auto writes_padding = [](const TileLoop& tile_loop) {
      return tile_loop.stages.back().block.padding_bytes > 0;
    };
    if (gaps.block_bytes > 0 && !std::ranges::all_of(std::span(tile_loops_).subspan(first), writes_padding))
      pads_blocks_ = false;
  }
}

}  // namespace npuio::convert

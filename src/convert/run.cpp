#include <span>

#include "convert/plan.hpp"

namespace npuio::convert {
namespace {

/// Calls `body` with `position` at each step of `loops`, which are listed innermost first, and then moves it back.
/// It is never copied: a wide load of fresh narrow stores waits for every earlier store, so tiles would not overlap.
template <class Body>
void iterate(std::span<const Loop> loops, Position& position, const Body& body) {  // NOLINT(misc-no-recursion)
  const Loop& outer = loops.back();
  const auto advance = [&](std::int64_t steps) {
    for (int stride_index = 0; stride_index < kStrideCount; ++stride_index)
      position[stride_index] += outer.strides[stride_index] * steps;
  };
  for (std::int64_t index = 0; index < outer.extent; ++index, advance(1)) {
    if (loops.size() == 1) {
      body(position);
    } else {
      iterate(loops.first(loops.size() - 1), position, body);
    }
  }
  advance(-outer.extent);
}

template <class Body>
void iterate(const Nest& nest, const Body& body) {
  if (nest.loops.empty()) {
    body(nest.start);
  } else {
    Position position = nest.start;
    iterate(nest.loops, position, body);
  }
}

}  // namespace

void Plan::run(const std::byte* source, std::byte* destination) const {
  alignas(kMaxVectorBytes) std::array<std::byte, 2 * kScratchBytes> scratch;  // NOLINT(*-member-init): written first
  for (const TileLoop& tile_loop : tile_loops_) {
    iterate(tile_loop.tiles, [&](const Position& tile) {
      const std::array<std::byte*, 4> writable = {nullptr, destination + tile[kDestination], scratch.data(),
                                                  scratch.data() + kScratchBytes};
      for (const Stage& stage : tile_loop.stages) {
        const std::byte* from = stage.reads == kSourceBuffer ? source + tile[kSource] : writable[stage.reads];
        std::byte* to = writable[stage.writes];
        const std::int64_t parameter = stage.parameter_stride_index ? tile[*stage.parameter_stride_index] : 0;
        iterate(stage.outer_nest, [&](const Position& offsets) {
          stage.kernel(stage.block, from + offsets[kSource], to + offsets[kDestination],
                       parameter + offsets[kFirstParameter]);
        });
      }
    });
  }
}

}  // namespace npuio::convert

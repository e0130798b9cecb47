#include "convert/nest.hpp"

#include <algorithm>
#include <numeric>

#include "tensor/layout.hpp"
#include "tensor/limits.hpp"

namespace npuio::convert {
namespace {

constexpr Limit kNestCount{4096, "the number of regions that these block sizes split the tensor into"};

/// Splits one logical axis into nests within which both addresses are linear.
class AxisSplitter {
 public:
  AxisSplitter(AxisAddress source, AxisAddress destination, int axis, const Arithmetic& arithmetic)
      : source_(source), destination_(destination) {
    for (int operation = 0; operation < kOperationCount; ++operation)
      has_parameters_[operation] = arithmetic.axes[operation] == axis;
  }

  [[nodiscard]] std::vector<Nest> split(std::int64_t extent) const {
    std::vector<std::int64_t> blocks;
    for (const auto block : {source_.block, destination_.block}) {
      if (block > 0 && block < extent) blocks.push_back(block);
    }
    std::ranges::sort(blocks, std::greater{});
    if (blocks.size() == 2 && blocks[0] % blocks[1] != 0) return split_non_dividing(extent, blocks[0], blocks[1]);
    // As many of the largest unit as fit, then of the next, down to single elements.
    blocks.push_back(1);
    std::vector<Nest> nests;
    for (std::int64_t first = 0, level = 0; level < std::ssize(blocks); ++level) {
      const std::int64_t count = (extent - first) / blocks[level];
      if (count == 0) continue;
      Nest& nest = nests.emplace_back(Nest{get_position(first), {{count, get_position(blocks[level])}}});
      for (auto inner = level + 1; inner < std::ssize(blocks); ++inner) {
        nest.loops.push_back({blocks[inner - 1] / blocks[inner], get_position(blocks[inner])});
      }
      first += count * blocks[level];
    }
    return nests;
  }

 private:
  /// Blocks such as 3 and 4: one nest for each range between block boundaries, repeated with their common period.
  [[nodiscard]] std::vector<Nest> split_non_dividing(std::int64_t extent, std::int64_t a, std::int64_t b) const {
    const std::int64_t period = extent / b < a / std::gcd(a, b) ? extent : std::lcm(a, b);
    std::vector<Nest> nests;
    for (std::int64_t first = 0; first < extent;) {
      const std::int64_t end = std::min({((first / a) + 1) * a, ((first / b) + 1) * b, extent});
      const std::int64_t repeats = first < period ? extent / period : 1;
      nests.push_back({get_position(first),
                       {{repeats, repeats > 1 ? get_position(period) : Position{}}, {end - first, get_position(1)}}});
      kNestCount.check(nests.size());
      // The nests of the first period cover every whole period, so only the remainder follows them.
      first = end == period ? extent / period * period : end;
    }
    return nests;
  }

  [[nodiscard]] Position get_position(std::int64_t index) const {
    Position position{source_.offset(index), destination_.offset(index)};
    for (int operation = 0; operation < kOperationCount; ++operation)
      position[kFirstParameter + operation] = has_parameters_[operation] ? index : 0;
    return position;
  }

  AxisAddress source_;
  AxisAddress destination_;
  std::array<bool, kOperationCount> has_parameters_{};
};

}  // namespace

std::vector<Nest> make_nests(const TensorDesc& source, const TensorDesc& destination, const Arithmetic& arithmetic) {
  const Shape shape = destination.fixed_shape();
  std::vector<Nest> nests = {{{source.layout().offset, destination.layout().offset}, {}}};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisSplitter splitter(get_axis_address(source.layout(), axis), get_axis_address(destination.layout(), axis),
                                axis, arithmetic);
    nests = multiply_nests(nests, splitter.split(shape[axis]));
  }
  return nests;
}

std::vector<Nest> multiply_nests(const std::vector<Nest>& nests, const std::vector<Nest>& parts) {
  kNestCount.check(nests.size() * parts.size());
  std::vector<Nest> product;
  for (const Nest& nest : nests) {
    for (const Nest& part : parts) {
      Nest& combined = product.emplace_back(Nest{advance_position(nest.start, part.start), nest.loops});
      combined.loops.insert(combined.loops.end(), part.loops.begin(), part.loops.end());
    }
  }
  return product;
}

void merge_loops(std::vector<Loop>& loops, StrideIndex stride_index) {
  std::erase_if(loops, [](const Loop& loop) { return loop.extent == 1; });
  // A stride of 0 repeats one element; such a loop goes outside.
  std::ranges::stable_sort(loops, {}, [&](const Loop& loop) {
    return static_cast<std::uint64_t>(std::abs(loop.strides[stride_index]) - 1);
  });
  for (std::size_t inner = 0; inner < loops.size(); ++inner) {
    for (std::size_t outer = inner + 1; outer < loops.size();) {
      if (loops[outer].strides == advance_position({}, loops[inner].strides, loops[inner].extent)) {
        loops[inner].extent *= loops[outer].extent;
        loops.erase(loops.begin() + static_cast<std::ptrdiff_t>(outer));
      } else {
        ++outer;
      }
    }
  }
}

}  // namespace npuio::convert

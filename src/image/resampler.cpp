#include "image/resampler.hpp"

#include <algorithm>

namespace npuio::image {
namespace {

/// How many of the first taps, up to `max_count`, fit one window; and where that window starts.
std::pair<std::size_t, std::int32_t> fill_window(std::span<const Tap> taps, std::size_t max_count,
                                                 std::int32_t window_bytes) {
  std::int32_t lowest = taps[0].first;
  std::int32_t highest = taps[0].second;
  std::size_t count = 1;
  for (; count < std::min(max_count, taps.size()); ++count) {
    if (std::max(highest, taps[count].second) - std::min(lowest, taps[count].first) >= window_bytes) break;
    lowest = std::min(lowest, taps[count].first);
    highest = std::max(highest, taps[count].second);
  }
  return {count, lowest};
}

}  // namespace

Resampler::Resampler(std::span<const Tap> taps, std::int64_t row_bytes) {
  const Kernels kernels = find_resampler_kernels();
  const bool blends = std::ranges::any_of(taps, [](const Tap& tap) { return tap.weight != 0; });
  kernel_ = blends ? kernels.blending : kernels.non_blending;
  const auto lanes = static_cast<std::size_t>(kernels.lanes);
  const auto last_window = static_cast<std::int32_t>(std::max(row_bytes, kWindowBytes)) - kernels.window_bytes;
  std::vector<std::int16_t> pairs;
  std::vector<std::int16_t> weights;

  // A padding group at the end has no taps, and stores its lanes after the last result.
  for (std::size_t tap_index = 0; tap_index < taps.size() || program_.groups.size() % kernels.groups_per_step != 0;) {
    Group group{.result = static_cast<std::int32_t>(tap_index)};
    std::size_t used_lanes = 0;
    for (int window = 0; window < 2 && used_lanes < lanes && tap_index < taps.size(); ++window) {
      const auto [count, lowest] = fill_window(taps.subspan(tap_index), lanes - used_lanes, kernels.window_bytes);
      const std::int32_t window_start = std::min(lowest, last_window);
      if (window == 0) group.windows[0] = window_start;
      group.windows[1] = window_start;
      const std::int32_t origin = group.windows[window] - (window * kernels.window_bytes);
      for (const Tap& tap : taps.subspan(tap_index, count)) {
        pairs.push_back(static_cast<std::int16_t>((tap.first - origin) | ((tap.second - origin) << 8)));
        weights.push_back(tap.weight);
      }
      tap_index += count;
      used_lanes += count;
    }
    program_.groups.push_back(group);
    pairs.resize(program_.groups.size() * lanes);
    weights.resize(program_.groups.size() * lanes);
  }

  program_.lanes = Value::allocate(DType::int16, {2 * std::ssize(pairs)});
  const std::size_t step = lanes * kernels.groups_per_step;
  auto next = program_.lanes.as<std::int16_t>().begin();
  for (std::size_t first = 0; first < pairs.size(); first += step) {
    next = std::copy_n(&pairs[first], step, next);
    next = std::copy_n(&weights[first], step, next);
  }
}

}  // namespace npuio::image

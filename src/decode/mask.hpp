#pragma once

#include <cstdint>

namespace npuio::decode {

/// For each cell, the first of `count` planes with the highest value. Planes may be read a vector past `cells`.
void find_best_planes(const float* planes, std::int64_t count, std::int64_t plane_stride, std::int64_t cells,
                      std::int32_t* classes);

}  // namespace npuio::decode

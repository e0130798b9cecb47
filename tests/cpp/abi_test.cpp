// These headers pin the vendors' struct layouts at compile time, so the Arm builds check them for their own ABIs.
#include "backends/rknn/abi.hpp"  // IWYU pragma: keep
#include "backends/tidl/abi.hpp"  // IWYU pragma: keep

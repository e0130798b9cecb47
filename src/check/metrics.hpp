// How far one tensor's real values are from another's.
#pragma once

#include <span>
#include <vector>

#include "npuio/check.hpp"

namespace npuio::verification {

/// Real values in logical order. NaN in a prediction marks a value that it cannot predict.
using Reals = std::vector<float>;

Reals to_reals(const TensorDesc& desc, std::span<const std::byte> bytes);
/// Bytes that no element covers are set to `filler`.
std::vector<std::byte> from_reals(const TensorDesc& desc, const Reals& reals, std::byte filler);

/// These copy part by part, since a runner may allocate each batch item separately.
void write_reals(const Reals& reals, const Buffer& buffer);
Reals read_reals(const Buffer& buffer);

Comparison compare(const TensorDesc& desc, const Reals& expected, const Reals& observed);

/// The mean squared error where `expected` is known; infinite if too little of it is.
double mean_squared_error(const Reals& expected, const Reals& observed);

}  // namespace npuio::verification

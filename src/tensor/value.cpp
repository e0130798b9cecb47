#include "npuio/value.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "tensor/checked.hpp"
#include "tensor/layout.hpp"

namespace npuio {

Value Value::allocate(DType dtype, Shape shape) {
  constexpr std::uintptr_t kAlignment = 64;
  Value value{.dtype = dtype, .shape = std::move(shape)};
  const std::int64_t bytes = checked_mul(checked_product(value.shape), size_of(dtype));
  if (bytes < 0) fail("the shape {} has a negative extent", to_string(value.shape));
  // Manual alignment keeps the allocator on its fast path, which reuses freed blocks.
  const std::shared_ptr<std::byte[]> memory(new std::byte[bytes + kAlignment]);  // NOLINT(*-avoid-c-arrays)
  value.data = memory.get() + (-reinterpret_cast<std::uintptr_t>(memory.get()) % kAlignment);
  value.owner = memory;
  // Faulting in small pages takes longer than filling them.
  constexpr std::uintptr_t kHugePageBytes = 2U << 20U;
  if (bytes >= std::int64_t{2 * kHugePageBytes}) {
    const auto unaligned_bytes =
        static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(value.data) % kHugePageBytes);
    madvise(value.data + unaligned_bytes, (bytes - unaligned_bytes) / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  }
  return value;
}

Value Value::view(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  if (checked_mul(checked_product(shape), size_of(dtype)) != std::ssize(bytes)) {
    check_buffer_size(TensorDesc::dense(shape, dtype), std::ssize(bytes));
  }
  return {.dtype = dtype, .shape = std::move(shape), .data = const_cast<std::byte*>(bytes.data())};
}

Value Value::copy() const {  // NOLINT(misc-no-recursion)
  Value result = *this;
  for (Value& item : result.items) item = item.copy();
  if (data == nullptr) return result;
  const Value memory = allocate(DType::uint8, {std::ssize(bytes())});
  std::ranges::copy(bytes(), memory.data);
  result.data = memory.data + (data - bytes().data());
  result.owner = memory.owner;
  return result;
}

std::span<std::byte> Value::bytes() const {
  const std::int64_t elements = checked_product(shape);
  if (strides.empty() || elements == 0) return {data, static_cast<std::size_t>(elements * size_of(dtype))};
  ByteRange range{0, size_of(dtype)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t last_offset = strides[axis] * (shape[axis] - 1);
    range.begin += std::min<std::int64_t>(last_offset, 0);
    range.end += std::max<std::int64_t>(last_offset, 0);
  }
  return {data + range.begin, data + range.end};
}

TensorDesc Value::desc() const {
  return strides.empty() ? TensorDesc::dense(shape, dtype) : TensorDesc::strided(shape, dtype, strides);
}

void Value::check_element(std::size_t element_bytes) const {
  if (!strides.empty() || size_of(dtype) != static_cast<std::int64_t>(element_bytes)) {
    fail("a {}{} value cannot be read as elements of {} bytes", strides.empty() ? "" : "strided ", to_string(dtype),
         element_bytes);
  }
}

}  // namespace npuio

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "npuio/tensor.hpp"

namespace npuio {

/// Data that goes into or comes out of a session. Copies share their memory.
struct Value {
  TensorKind kind = TensorKind::tensor;
  DType dtype = DType::unknown;
  Shape shape;
  std::byte* data = nullptr;          ///< the first element
  Shape strides;                      ///< bytes; empty for C order
  std::shared_ptr<const void> owner;  ///< keeps `data` alive; null if the memory is borrowed
  std::vector<std::string> strings;   ///< the elements, if `dtype` is string
  std::vector<Value> items;           ///< a sequence's elements, or a map's keys and values

  /// Uninitialised memory of its own, aligned to 64 bytes.
  static Value allocate(DType dtype, Shape shape);
  /// Borrows `bytes`, which must be exactly the size of that array. A session does not write to its inputs.
  static Value view(DType dtype, Shape shape, std::span<const std::byte> bytes);

  /// The same value, with memory of its own.
  [[nodiscard]] Value copy() const;

  /// From the lowest element's start to the highest one's end.
  [[nodiscard]] std::span<std::byte> bytes() const;
  [[nodiscard]] TensorDesc desc() const;

  /// The elements of a C-ordered value. `T` must have the element's size.
  template <class T>
  [[nodiscard]] std::span<T> as() const {
    check_element(sizeof(T));
    return {reinterpret_cast<T*>(data), bytes().size() / sizeof(T)};
  }

 private:
  void check_element(std::size_t element_bytes) const;
};

}  // namespace npuio

// NumPy arrays to and from values, with no copy.
#pragma once

#include "bindings.hpp"

namespace npuio::python {

bool is_array(PyObject* object);

class Array : public nb::object {
  NB_OBJECT_DEFAULT(Array, object, "numpy.typing.NDArray[typing.Any]", is_array)
};

void import_numpy();

/// A name, or anything that numpy.dtype() takes.
DType to_dtype(nb::handle object);

/// A view of an array, a DLPack tensor or a buffer. Lists and numbers are converted, to `hint` if that is known.
Array as_array(nb::handle object, DType hint = DType::unknown);
/// The same, for memory that will be written.
Array as_writable_array(nb::handle object);
Array make_contiguous(const Array& array);

/// Borrows the array's memory. NumPy has no bfloat16, so uint16 represents it where that is `hint`.
Value to_value(const Array& array, DType hint = DType::unknown);

/// An array that keeps `value.owner` alive, or a list or dict for a sequence or map.
nb::object to_object(Value value);
Array allocate_array(DType dtype, const Shape& shape);
Array copy_as_array(const void* data, DType dtype, const Shape& shape);

/// The array shapes and strides in which Python may hold one descriptor's buffer.
class BufferShapes {
 public:
  explicit BufferShapes(const TensorDesc& desc);

  /// The array's memory if that is the descriptor's raw buffer. Most calls end here, with no allocation.
  [[nodiscard]] std::optional<std::span<std::byte>> raw(const Array& array) const;
  /// Describes an array of the logical or stored shape that has strides of its own. Throws if it is neither.
  [[nodiscard]] TensorDesc describe_view(const Value& value) const;
  /// In the stored shape if there is one, else as bytes.
  [[nodiscard]] Array allocate() const;
  [[nodiscard]] Array view(std::span<std::byte> memory, std::shared_ptr<const void> owner) const;

 private:
  TensorDesc desc_;
  Shape logical_;
  std::optional<Shape> stored_;
};

}  // namespace npuio::python

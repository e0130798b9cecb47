#include "arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <cstring>

#include "tensor/describe.hpp"
#include "tensor/layout.hpp"

namespace npuio::python {
namespace {

// Indexed by DType. NumPy has no bfloat16, so uint16 holds its bits.
constexpr std::array<int, 15> kNumpyTypes = {NPY_BOOL,   NPY_INT8,    NPY_UINT8,   NPY_INT16,     NPY_UINT16,
                                             NPY_INT32,  NPY_UINT32,  NPY_INT64,   NPY_UINT64,    NPY_FLOAT16,
                                             NPY_UINT16, NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128};

PyArrayObject* as_ndarray(const Array& array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }
nb::module_ import_numpy_module() { return nb::module_::import_("numpy"); }

Array steal_array(PyObject* array) {
  if (array == nullptr) throw nb::python_error();
  return nb::steal<Array>(array);
}

int get_numpy_type(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  if (index < kNumpyTypes.size()) return kNumpyTypes[index];
  if (size_of(dtype) != 1) fail("NumPy has no type for {} elements", to_string(dtype));
  return NPY_UINT8;
}

DType get_dtype(const Array& array, DType hint) {
  const int type = PyArray_TYPE(as_ndarray(array));
  if (type == NPY_OBJECT || type == NPY_UNICODE || type == NPY_STRING) return DType::string;
  if (!PyArray_ISNOTSWAPPED(as_ndarray(array))) fail("the array's byte order is not native; convert it with astype()");
  if (type == NPY_UINT16 && hint == DType::bfloat16) return hint;
  const auto* found = std::ranges::find(kNumpyTypes, type);
  return found == kNumpyTypes.end() ? to_dtype(array.attr("dtype")) : static_cast<DType>(found - kNumpyTypes.begin());
}

std::span<const npy_intp> get_extents(const Array& array) {
  return {PyArray_DIMS(as_ndarray(array)), static_cast<std::size_t>(PyArray_NDIM(as_ndarray(array)))};
}

Array make_array(int type, const Shape& shape, const Shape& strides, void* data) {
  std::array<npy_intp, NPY_MAXDIMS> dims;           // NOLINT(*-member-init)
  std::array<npy_intp, NPY_MAXDIMS> numpy_strides;  // NOLINT(*-member-init)
  if (shape.size() > dims.size()) fail("NumPy cannot hold an array of rank {}", shape.size());
  std::ranges::copy(shape, dims.begin());
  std::ranges::copy(strides, numpy_strides.begin());
  return steal_array(PyArray_New(&PyArray_Type, static_cast<int>(shape.size()), dims.data(), type,
                                 strides.empty() ? nullptr : numpy_strides.data(), data, 0,
                                 data == nullptr ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_array(PyObject* object) { return PyArray_Check(object); }

DType to_dtype(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) return parse_dtype(nb::cast<std::string_view>(object));
  return parse_dtype(nb::cast<std::string>(import_numpy_module().attr("dtype")(object).attr("name")));
}

Array as_array(nb::handle object, DType hint) {
  if (is_array(object.ptr())) return nb::borrow<Array>(object);
  if (PyBytes_Check(object.ptr()))
    return steal_array(PyArray_FromBuffer(object.ptr(), PyArray_DescrFromType(NPY_UINT8), -1, 0));
  // NumPy's view of a DLPack tensor can be read-only, so its own protocol comes first.
  if (!nb::hasattr(object, "__array__") && nb::hasattr(object, "__dlpack__"))
    return nb::borrow<Array>(import_numpy_module().attr("from_dlpack")(object));
  const bool has_no_type = PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyLong_Check(object.ptr()) ||
                           PyFloat_CheckExact(object.ptr());
  PyArray_Descr* type = has_no_type && is_convertible(hint) && hint != DType::bfloat16
                            ? PyArray_DescrFromType(get_numpy_type(hint))
                            : nullptr;
  return steal_array(PyArray_FromAny(object.ptr(), type, 0, 0, 0, nullptr));
}

Array as_writable_array(nb::handle object) {
  Array array = as_array(object);
  const bool is_copy =
      !array.is(object) && PyArray_CHKFLAGS(as_ndarray(array), NPY_ARRAY_OWNDATA) && !nb::hasattr(object, "__array__");
  if (is_copy || !PyArray_ISWRITEABLE(as_ndarray(array)))
    fail("the {} given for the result cannot be written; pass a writable array or a bytearray",
         nb::inst_name(object).c_str());
  return array;
}

Array make_contiguous(const Array& array) {
  return steal_array(reinterpret_cast<PyObject*>(PyArray_GETCONTIGUOUS(as_ndarray(array))));
}

Value to_value(const Array& array, DType hint) {
  const auto shape = get_extents(array);
  Value value{.dtype = get_dtype(array, hint), .shape = Shape(shape.begin(), shape.end())};
  if (value.dtype == DType::string) {
    for (const nb::handle item : array.attr("ravel")().attr("tolist")()) {
      value.strings.push_back(nb::isinstance<nb::bytes>(item)
                                  ? std::string(PyBytes_AS_STRING(item.ptr()), nb::len(item))
                                  : nb::cast<std::string>(nb::str(item)));
    }
    return value;
  }
  value.data = static_cast<std::byte*>(PyArray_DATA(as_ndarray(array)));
  if (!PyArray_IS_C_CONTIGUOUS(as_ndarray(array)))
    value.strides.assign(PyArray_STRIDES(as_ndarray(array)), PyArray_STRIDES(as_ndarray(array)) + shape.size());
  return value;
}

nb::object to_object(Value value) {  // NOLINT(misc-no-recursion)
  if (value.kind == TensorKind::sequence || value.kind == TensorKind::map) {
    nb::list items;
    for (Value& item : value.items) items.append(to_object(std::move(item)));
    if (value.kind == TensorKind::sequence) return items;
    const auto pairs =
        nb::module_::import_("builtins").attr("zip")(items[0].attr("tolist")(), items[1].attr("tolist")());
    return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(pairs);
  }
  if (value.dtype == DType::unknown) return nb::none();
  if (value.dtype == DType::string)
    return import_numpy_module().attr("array")(value.strings, "dtype"_a = "O").attr("reshape")(value.shape);
  Array array = make_array(get_numpy_type(value.dtype), value.shape, value.strides, value.data);
  using Owner = std::shared_ptr<const void>;
  nb::capsule owner(new Owner(std::move(value.owner)),
                    [](void* pointer) noexcept { delete static_cast<Owner*>(pointer); });
  PyArray_SetBaseObject(as_ndarray(array), owner.release().ptr());
  return array;
}

Array allocate_array(DType dtype, const Shape& shape) { return make_array(get_numpy_type(dtype), shape, {}, nullptr); }

Array copy_as_array(const void* data, DType dtype, const Shape& shape) {
  Array array = allocate_array(dtype, shape);
  if (data != nullptr) std::memcpy(PyArray_DATA(as_ndarray(array)), data, PyArray_NBYTES(as_ndarray(array)));
  return array;
}

BufferShapes::BufferShapes(const TensorDesc& desc)
    : desc_(desc), logical_(desc.fixed_shape()), stored_(stored_shape(desc)) {}

std::optional<std::span<std::byte>> BufferShapes::raw(const Array& array) const {
  if (!PyArray_IS_C_CONTIGUOUS(as_ndarray(array))) return std::nullopt;
  const std::span memory(static_cast<std::byte*>(PyArray_DATA(as_ndarray(array))), PyArray_NBYTES(as_ndarray(array)));
  const DType dtype = get_dtype(array, desc_.dtype);
  const auto shape = get_extents(array);
  const bool is_open_ended = desc_.layout().open_ended;
  if (dtype == desc_.dtype && std::ranges::equal(shape, logical_)) {
    // With the caller's own strides, an array of the logical shape is raw only if it has those strides too.
    const auto has_stride = [&](const MemoryDim& dim) {
      return dim.extent < 2 || dim.stride == PyArray_STRIDES(as_ndarray(array))[dim.axis];
    };
    const bool is_raw = is_open_ended ? std::ranges::all_of(desc_.layout().dims, has_stride) : stored_ == logical_;
    return is_raw ? std::optional(memory) : std::nullopt;
  }
  const bool is_stored = dtype == desc_.dtype && (is_open_ended || (stored_ && std::ranges::equal(shape, *stored_)));
  return is_stored || (dtype == DType::uint8 && shape.size() == 1) ? std::optional(memory) : std::nullopt;
}

TensorDesc BufferShapes::describe_view(const Value& value) const {
  // Where the two shapes are equal, a transposed view is the logical one.
  const bool is_transposed =
      value.shape == logical_ &&
      !std::ranges::is_sorted(value.strides, std::greater{}, [](auto stride) { return std::abs(stride); });
  const bool is_stored = value.shape == stored_ && !desc_.layout().open_ended && !is_transposed;
  if (value.dtype != desc_.dtype || (value.shape != logical_ && !is_stored)) {
    fail("{} was given as {} {}; pass {} with that shape{}, or its {} bytes", describe(desc_), to_string(value.dtype),
         to_string(value.shape), to_string(desc_.dtype),
         stored_ && stored_ != logical_ ? " or the stored shape " + to_string(*stored_) : "", desc_.layout().bytes);
  }
  TensorDesc view = desc_;
  view.memory = value.desc().layout();
  if (!is_stored) return view;
  // Each dimension of the layout maps to the array's axis that has its stride in the stored shape.
  const MemoryLayout dense = make_dense_layout(value.shape, size_of(value.dtype));
  const std::vector<MemoryDim> array_dims = std::exchange(view.memory->dims, desc_.layout().dims);
  for (std::int64_t remaining_offset = desc_.layout().offset; const MemoryDim& axis : dense.dims) {
    view.memory->offset += remaining_offset / axis.stride * array_dims[axis.axis].stride;
    remaining_offset %= axis.stride;
  }
  for (MemoryDim& dim : view.memory->dims) {
    const auto axis = std::ranges::find_if(
        dense.dims, [&](const MemoryDim& each) { return each.stride == dim.stride && each.extent >= dim.extent; });
    if (axis == dense.dims.end() && dim.extent > 1)
      fail("{} needs a contiguous array in its stored shape; use numpy.ascontiguousarray", describe(desc_));
    if (axis != dense.dims.end()) dim.stride = array_dims[axis->axis].stride;
  }
  return view;
}

Array BufferShapes::allocate() const {
  // NumPy allocates small arrays fastest. Large ones are aligned to cache lines, which NumPy does not do.
  constexpr std::int64_t kMinAlignedBytes = 16384;
  const std::int64_t bytes = desc_.layout().bytes;
  if (bytes < kMinAlignedBytes)
    return stored_ ? allocate_array(desc_.dtype, *stored_) : allocate_array(DType::uint8, {bytes});
  const Value memory = Value::allocate(DType::uint8, {bytes});
  return view(memory.bytes(), memory.owner);
}

Array BufferShapes::view(std::span<std::byte> memory, std::shared_ptr<const void> owner) const {
  return nb::borrow<Array>(to_object({.dtype = stored_ ? desc_.dtype : DType::uint8,
                                      .shape = stored_.value_or(Shape{desc_.layout().bytes}),
                                      .data = memory.data(),
                                      .owner = std::move(owner)}));
}

}  // namespace npuio::python

"""ONNX Runtime's OrtValue and IOBinding, over NumPy arrays."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from npuio._native import Error, Session

_ONNX_NAMES = {"float32": "float", "float64": "double", "object": "string"}


def _check_device(device_type: str) -> None:
    # An NPU's buffers are ordinary memory to the CPU, and the session converts into them.
    if device_type.lower() not in {"cpu", "rknpu2"}:
        raise Error(f"npuio has no device '{device_type}'; use 'cpu', or the session's own input_buffers()")


def _array_at(pointer: int, element_type: DTypeLike, shape: Sequence[int]) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(element_type).itemsize
    return np.frombuffer(memoryview((ctypes.c_byte * size).from_address(pointer)), element_type).reshape(shape)


class OrtValue:
    """A tensor that shares an array's memory."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls,
        array: NDArray[Any],
        device_type: str = "cpu",
        device_id: int = 0,
        *,
        session: Session | None = None,
        name: str | None = None,
        io_kind: str | None = None,
    ) -> "OrtValue":
        """Wrap `array` with no copy. The keywords are ez_rknn_async's, and change nothing."""
        _check_device(device_type)
        return cls(array)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        *,
        session: Session | None = None,
        name: str | None = None,
        io_kind: str | None = None,
    ) -> "OrtValue":
        """Allocate a tensor of zeros."""
        return cls.ortvalue_from_numpy(np.zeros(shape, element_type), device_type, device_id)

    def numpy(self) -> NDArray[Any]:
        """Return the array itself."""
        return self._array

    def update_inplace(self, array: NDArray[Any]) -> None:
        """Copy `array` into this tensor's memory."""
        if (array.dtype, array.shape) != (self._array.dtype, self._array.shape):
            raise Error(f"{self!r} cannot take {array.dtype} {list(array.shape)}; give the same type and shape")
        self._array[...] = array

    def shape(self) -> list[int]:
        """Return the extents."""
        return list(self._array.shape)

    def data_type(self) -> str:
        """Return the type as ONNX Runtime spells it, such as 'tensor(float)'."""
        return f"tensor({_ONNX_NAMES.get(self._array.dtype.name, self._array.dtype.name)})"

    def data_ptr(self) -> int:
        """Return the first element's address."""
        return self._array.ctypes.data

    def device_name(self) -> str:
        """Return 'cpu'."""
        return "cpu"

    def is_tensor(self) -> bool:
        """Return whether this is a tensor, and not a sequence or a map."""
        return isinstance(self._array, np.ndarray)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __repr__(self) -> str:
        return f"<OrtValue {self.data_type()} {self.shape()}>"


class IOBinding:
    """Arrays that stay bound to a session's inputs and outputs from one run to the next."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, NDArray[Any] | None] = {}
        self._results: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        """Read this input from the array on each run."""
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Read this input from the value on each run."""
        self._inputs[name] = ortvalue.numpy()

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Read this input from an address, which must stay valid."""
        _check_device(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Ask for this output: at an address that stays valid, or else in a new array on each run."""
        _check_device(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise Error(f"output '{name}' is bound to an address, so it needs element_type and shape too")
        else:
            self._outputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Write this output into the value on each run."""
        self._outputs[name] = ortvalue.numpy()

    def get_outputs(self) -> list[OrtValue]:
        """Return the latest run's outputs, in the order of binding."""
        return [OrtValue(result) for result in self._results]

    def copy_outputs_to_cpu(self) -> list[Any]:
        """Return copies of the latest run's outputs."""
        return [result.copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        """Unbind every input."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Unbind every output."""
        self._outputs.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """Do nothing: a run syncs its own buffers."""

    def synchronize_outputs(self) -> None:
        """Do nothing: a run syncs its own buffers."""

    def _run(self) -> None:
        if not self._outputs:
            raise Error("no output is bound; call bind_output() first")
        self._results = self._session._run_into(list(self._outputs), self._inputs, list(self._outputs.values()))

    def __repr__(self) -> str:
        return f"<IOBinding {list(self._inputs)} -> {list(self._outputs)}>"

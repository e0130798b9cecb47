"""The I/O layer for edge NPUs: describe a compiled model, convert its data, run it, and find out why it is wrong."""

from importlib.util import find_spec
from pathlib import Path

from npuio import _native
from npuio._native import (
    Buffer,
    Converter,
    Decoder,
    Dropped,
    Error,
    Finding,
    Found,
    Frame,
    InferRequest,
    Interface,
    MemoryDim,
    MemoryLayout,
    Model,
    NodeArg,
    Normalization,
    Placement,
    Plane,
    Preprocessor,
    Quantization,
    Report,
    Signature,
    Stream,
    Subgraph,
    TensorDesc,
    Timeout,
    backends,
    check,
    diff,
    get_input_scale,
    get_output_scale,
    instruction_set,
    instruction_sets,
    load,
    use_instruction_set,
    verify,
)
from npuio._options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions, make_provider_options
from npuio._session import InferenceSession, ModelMetadata
from npuio._values import IOBinding, OrtValue

__version__: str = _native.version()

__all__ = [
    "Buffer", "Converter", "Decoder", "Dropped", "Error", "ExecutionMode", "Finding", "Found", "Frame",
    "GraphOptimizationLevel", "IOBinding", "InferRequest", "InferenceSession", "Interface", "MemoryDim", "MemoryLayout",
    "Model", "ModelMetadata", "NodeArg", "Normalization", "OrtValue", "Placement", "Plane", "Preprocessor",
    "Quantization", "Report", "RunOptions", "SessionOptions", "Signature", "Stream", "Subgraph", "TensorDesc",
    "Timeout", "backends", "check", "diff", "get_input_scale", "get_output_scale", "instruction_set",
    "instruction_sets", "load", "make_provider_options", "use_instruction_set", "verify",
]  # fmt: skip


def _register_runtime_packages() -> None:
    """Tell the library where the CPU runtimes' wheels are, without importing them."""
    for package in ("onnxruntime", "ai_edge_litert"):
        spec = find_spec(package)
        if spec and spec.origin:
            _native.add_package_directory(Path(spec.origin).parents[1])


_register_runtime_packages()

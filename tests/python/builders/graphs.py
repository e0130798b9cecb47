"""ONNX models."""

import numpy as np
from onnx import helper, numpy_helper


def onnx_model(nodes, inputs, outputs, weights=None, metadata=None):
    """`nodes` are (operator, inputs, outputs[, attributes]); `inputs` and `outputs` map names to (dtype, shape)."""

    def declare(tensors):
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in tensors.items()
        ]

    graph = helper.make_graph(
        [helper.make_node(kind, reads, writes, **(rest[0] if rest else {})) for kind, reads, writes, *rest in nodes],
        "graph",
        declare(inputs),
        declare(outputs),
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (weights or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    helper.set_model_props(model, metadata or {})
    return model.SerializeToString()


def make_onnx_stub(inputs, outputs):
    """A model that only declares float tensors, by name and shape."""
    nodes = [("Identity", [next(iter(inputs))], [name]) for name in outputs]
    return onnx_model(
        nodes, *({name: ("float32", shape) for name, shape in side.items()} for side in (inputs, outputs))
    )


def quantized_onnx(scale):
    """Dequantizes an int8 input behind a transpose, per channel if `scale` is a list, and quantizes it again."""
    weights = {
        "s": np.float32(scale),
        "z": np.full(np.shape(scale), 3, np.int8),
        "t": np.float32(0.125),
        "u": np.uint8(7),
    }
    nodes = [
        ("Transpose", ["x"], ["p"], {"perm": [0, 3, 1, 2]}),
        ("DequantizeLinear", ["p", "s", "z"], ["r"], {"axis": 1}),
        ("QuantizeLinear", ["r", "t", "u"], ["y"]),
    ]
    return onnx_model(nodes, {"x": ("int8", [1, 4, 5, 3])}, {"y": ("uint8", [1, 3, 4, 5])}, weights)

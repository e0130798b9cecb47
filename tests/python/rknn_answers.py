"""What Rockchip's runtimes answer for a model, worked out from its bytes with none of npuio's code.

An answer has the structure of a recording: {"inputs": [{"ordinary": attr, "native": attr}], "outputs": [...]}.
test_rknn_recordings.py checks these predictions against the real runtimes' recordings.
"""

import json
import math
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from flatbuffers.table import Table

FORMATS = ["NCHW", "NHWC", "NC1HWC2", "UNDEFINED"]
DTYPES = ["float32", "float16", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "bool"]
ONNX_DTYPES = {1: "float32", 2: "uint8", 3: "int8", 5: "int16", 6: "int32", 7: "int64", 9: "bool", 10: "float16"}
DYNAMIC_FIXED_POINT, AFFINE = 1, 2
PLAIN_LAYOUT, NCHW_LAYOUT = 0, 2


@dataclass
class Answers:
    runtime: str
    shape_sets: list
    core_count: int = 1
    batch_factor: int = 1
    is_dynamic: bool = False


class FlatTable(Table):
    def read_number(self, slot, code):
        offset = self.Offset(4 + 2 * slot)
        return struct.unpack_from(code, self.Bytes, self.Pos + offset)[0] if offset else 0

    def read_text(self, slot):
        offset = self.Offset(4 + 2 * slot)
        return self.String(self.Pos + offset).decode() if offset else ""

    def read_numbers(self, slot, code):
        offset = self.Offset(4 + 2 * slot)
        return (
            list(struct.unpack_from(f"<{self.VectorLen(offset)}{code}", self.Bytes, self.Vector(offset)))
            if offset
            else []
        )

    def read_tables(self, slot):
        offset = self.Offset(4 + 2 * slot)
        starts = [self.Vector(offset) + 4 * index for index in range(self.VectorLen(offset))] if offset else []
        return [FlatTable(self.Bytes, self.Indirect(start)) for start in starts]


def round_up(number, multiple):
    return -(-number // multiple) * multiple


def make_attr(fields, fmt, dims, w_stride=0, size_with_stride=None):
    size = math.prod(dims) * np.dtype(DTYPES[fields["type"]]).itemsize
    sizes = {"n_elems": math.prod(dims), "size": size, "size_with_stride": size_with_stride or size}
    return fields | sizes | {"fmt": fmt, "dims": list(dims), "w_stride": w_stride}


def predict_tensor(tensor, is_input, version, row_alignment, batch_factor):
    is_mini = version > 0x1000
    dtype = ONNX_DTYPES[tensor.read_number(0, "b")]
    scales = tensor.read_numbers(6 if is_mini else 10, "f") or [0.0 if is_mini else 1.0]
    zero_points = tensor.read_numbers(7 if is_mini else 11, "i") or [0]
    fields = {"name": tensor.read_text(5), "type": DTYPES.index(dtype), "qnt_type": AFFINE, "fl": 0}
    fields |= {"zp": zero_points[0], "scale": scales[0]}
    shape, stored_shape = tensor.read_numbers(4, "i"), tensor.read_numbers(3, "i")
    shape[0] *= batch_factor
    layout = tensor.read_number(1, "B")
    if layout == PLAIN_LAYOUT:
        reserved_bytes = tensor.read_number(8, "<I") if is_mini and not is_input else None
        native = make_attr(fields, "UNDEFINED", shape, size_with_stride=reserved_bytes)
        native["size"] = native["size_with_stride"]
        return {"ordinary": make_attr(fields, "UNDEFINED", shape), "native": native}

    n, c, h, w = shape
    ordinary = make_attr(fields, "NHWC", [n, h, w, c], w) if is_input else make_attr(fields, "NCHW", shape)
    element_bytes = np.dtype(dtype).itemsize
    if layout == NCHW_LAYOUT:
        native = make_attr(fields, "NCHW", shape, w if is_input else 0)
    elif is_input and stored_shape[1] == 1 and stored_shape[4] == c <= 4:
        w_stride = round_up(w, row_alignment // element_bytes)
        ordinary = native = make_attr(fields, "NHWC", [n, h, w, c], w_stride, n * h * w_stride * c * element_bytes)
    else:
        block_count = round_up(stored_shape[1], 2 if version == 2 and not is_input else 1)
        is_folded = not is_input and h * w > 1 and h * w % 4
        plane = [1, round_up(h * w, 4)] if is_folded else [h, w]
        native = make_attr(
            fields, "NC1HWC2", [n, block_count, *plane, stored_shape[4]], w if is_input or is_mini else 0
        )
    return {"ordinary": ordinary, "native": native}


def predict_toolkit2(data, version):
    is_mini = version > 0x1000
    if is_mini:
        data = data[-struct.unpack_from("<I", data)[0] :]
    root = FlatTable(data, struct.unpack_from("<I", data)[0])
    generation = root.read_text(1)
    answers = Answers("rknnmrt" if is_mini else "rknnrt", [])
    if not is_mini:
        answers.core_count = {"RKNPU v2": 3, "RKNPU f2": 2}.get(generation, 1)
        answers.batch_factor = max(int(root.read_text(14) or 1), 1)
        answers.is_dynamic = root.read_text(16) == "dynamic_shape"
    row_alignment = 8 if generation == "RKNPU lite" else 16
    for graph in root.read_tables(2):
        tensors = graph.read_tables(0)
        shape_set = {
            side: [
                predict_tensor(tensors[index], side == "inputs", version, row_alignment, answers.batch_factor)
                for index in graph.read_numbers(slot, "i")
            ]
            for side, slot in (("inputs", 2), ("outputs", 3))
        }
        for tensor, table in zip(shape_set["inputs"], graph.read_tables(4), strict=False):
            if tensor["ordinary"]["fmt"] == "NHWC":
                pairs = list(zip(table.read_numbers(0, "f"), table.read_numbers(1, "f"), strict=True))
                tensor["normalization"] = pairs[: tensor["ordinary"]["dims"][3]]
        answers.shape_sets.append(shape_set)
    return answers


def predict_toolkit1(summary):
    entries = {entry["tensor_id"]: entry for entry in summary["norm_tensor"]}
    shape_set = {"inputs": [], "outputs": []}
    for link in sorted(summary["graph"], key=lambda link: link["left_tensor_id"]):
        entry = entries[link["right_tensor_id"]]
        dtype = entry["dtype"]
        fields = {
            "name": entry.get("url", ""),
            "type": DTYPES.index(dtype["vx_type"].removeprefix("VSI_NN_TYPE_").lower()),
            "qnt_type": ["NONE", "DFP", "AFFINE_ASYMMETRIC"].index(dtype["qnt_type"].removeprefix("VSI_NN_QNT_TYPE_")),
            "fl": dtype.get("fl", 0),
            "zp": dtype.get("zero_point", 0),
            "scale": dtype.get("scale", 1),
        }
        attr = make_attr(fields, FORMATS[summary.get("input_fmt", 0)], entry["size"])
        shape_set[link["left"] + "s"].append({"ordinary": attr, "native": attr})
    # Before toolkit 1.6, the last entry is one divisor for all channels.
    *means, divisor = summary["mean_value"]
    shape_set["inputs"][0]["normalization"] = [(mean, divisor) for mean in means]
    return Answers("rknn_api", [shape_set])


def predict_answers(source):
    content = source if isinstance(source, bytes) else Path(source).read_bytes()
    version, data_bytes = struct.unpack_from("<QQ", content, 8)
    start = 64 if version > 1 else 24
    data = content[start : start + data_bytes]
    if version > 0x1000 or data[4:8] == b"RKNN":
        return predict_toolkit2(data, version)
    return predict_toolkit1(json.loads(content[start + data_bytes + 8 :]))


def encode_answers(answers):
    """The value of FAKE_TENSORS; see tests/fakes/rknn_model.hpp."""
    words = [answers.core_count, answers.batch_factor, int(answers.is_dynamic)]
    for set_index, shape_set in enumerate(answers.shape_sets):
        for side_index, side in enumerate(("inputs", "outputs")):
            for tensor in shape_set[side]:
                words += [set_index, side_index, "_".join(tensor["ordinary"]["name"].split()) or "-"]
                for attr in (tensor["ordinary"], tensor["native"]):
                    words.append(FORMATS.index(attr["fmt"]) if attr["fmt"] in FORMATS else attr["fmt"])
                    keys = ("type", "qnt_type", "fl", "zp", "scale", "n_elems", "size", "w_stride", "size_with_stride")
                    words += [*(attr[key] for key in keys), len(attr["dims"]), *attr["dims"]]
                normalization = tensor.get("normalization", [])
                words += [len(normalization), *(number for pair in normalization for number in pair)]
    return " ".join(map(str, words))


def get_logical_shape(answers, tensor):
    dims = tensor["ordinary"]["dims"]
    if answers.runtime == "rknn_api":
        return dims[::-1]
    return [dims[0], dims[3], dims[1], dims[2]] if tensor["ordinary"]["fmt"] == "NHWC" else dims


def make_stored_inputs(answers, shape_set, random):
    """Stored values that every element type holds exactly."""
    return [
        random.integers(
            0, 2 if DTYPES[tensor["ordinary"]["type"] % 10] == "bool" else 100, get_logical_shape(answers, tensor)
        ).astype(DTYPES[tensor["native"]["type"]])
        for tensor in shape_set["inputs"]
    ]


def compute_stored_outputs(answers, shape_set, stored_inputs):
    """The fake runtime's known function, on logical arrays."""
    joined = np.concatenate([array.ravel().astype(np.float64) for array in stored_inputs])
    outputs = []
    for index, tensor in enumerate(shape_set["outputs"]):
        shape = get_logical_shape(answers, tensor)
        values = joined[(1009 * np.arange(math.prod(shape)) + 2 * index) % joined.size].reshape(shape)
        dtype = np.dtype(DTYPES[tensor["native"]["type"]])
        outputs.append(values.astype(dtype) if dtype.kind == "f" else values.astype(np.int64).astype(dtype))
    return outputs


def check_stored_values(session, answers, random):
    """Runs each shape set twice on a session that takes and returns stored values."""
    for shape_set in 2 * answers.shape_sets:
        inputs = make_stored_inputs(answers, shape_set, random)
        expected = compute_stored_outputs(answers, shape_set, inputs)
        for actual_output, expected_output in zip(session.run(None, inputs), expected, strict=True):
            np.testing.assert_array_equal(actual_output, expected_output, strict=True)

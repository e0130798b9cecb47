"""Toolkit 1's container. Toolkit2's files come from Rockchip's compiler; see tests/fixtures/rknn."""

import json
import struct

AFFINE = {
    "vx_type": "VSI_NN_TYPE_UINT8",
    "qnt_type": "VSI_NN_QNT_TYPE_AFFINE_ASYMMETRIC",
    "zero_point": 128,
    "scale": 1 / 64,
}
FIXED = {"vx_type": "VSI_NN_TYPE_INT8", "qnt_type": "VSI_NN_QNT_TYPE_DFP", "fl": 5}


def rknn1(
    input_shape=(1, 3, 4, 6),
    outputs=((1, 2, 4, 6), (1, 2, 4, 6)),
    output_type=FIXED,
    names=None,
    mean_and_std=(100, 110, 120, 64),
):
    """A model with one input and no names, unless `names` gives them. Its tensor ids run against the indices."""
    sides = [("input", 0, input_shape, AFFINE)] + [("output", i, shape, output_type) for i, shape in enumerate(outputs)]
    text = {
        "version": "1.3.0",
        "ovxlib_version": "1.1",
        "target_platform": ["RK1808"],
        "input_fmt": 0,
        "mean_value": mean_and_std,
        "reorder": [0, 1, 2],
    }
    text |= {"norm_tensor": [], "graph": [], "connection": [], "nodes": []}
    for position, (side, index, shape, dtype) in enumerate(sides):
        tensor = len(sides) - 1 - position
        text["norm_tensor"].append(
            {"tensor_id": tensor, "size": shape[::-1], "dtype": dtype, "url": names[position] if names else ""}
        )
        text["graph"].append({"left": side, "left_tensor_id": index, "right": "norm_tensor", "right_tensor_id": tensor})
        text["nodes"].append({"op": "VSI_NN_OP_CONV2D", "lid": f"layer_{position}"})
        text["connection"].append(
            {"left": side, "node_id": position, "right_tensor": {"type": "norm_tensor", "tensor_id": tensor}}
        )
    body = json.dumps(text).encode()
    return b"RKNN\0\0\0\0" + struct.pack("<QQ16xQ", 1, 16, len(body)) + body

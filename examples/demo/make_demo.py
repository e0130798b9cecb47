"""Writes the demo detector (model.onnx) and its test image (photo.png).

The weights are set by rule, not trained. The network finds red, green and blue shapes:

1. a 1x1 convolution turns pixels into one mask per colour, pooled to a 64x64 grid;
2. long, thin convolutions measure how far the mask extends left, up, right and down of each cell;
3. a cell scores well when it is inside a shape and those distances balance.

It needs shapes of one colour to be at least MAX_DISTANCE cells apart. The output has YOLOv8's fused
layout. Boxes are fractions of the input, so that they can share an int8 scale with the scores.
"""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageDraw

DEMO_DIRECTORY = Path(__file__).parent
LABELS = ["red", "green", "blue"]
SIDE = 256  # pixels
STRIDE = 4  # pixels per cell
GRID = SIDE // STRIDE
MAX_DISTANCE = 14  # cells that a measurement covers in each direction

# In Ultralytics' format. Compiling drops it, so it is also saved beside the models, as their RKNN export does.
METADATA = {
    "task": "detect",
    "stride": str(STRIDE),
    "imgsz": str([SIDE, SIDE]),
    "names": str(dict(enumerate(LABELS))),
    "box_units": "normalized",
}


class Graph:
    """Collects nodes and weights, and names them in order."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def add_constant(self, values: npt.ArrayLike, dtype: npt.DTypeLike = np.float32) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def add(self, operator: str, *inputs: str, name: str = "", **attributes: int | list[int]) -> str:
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, None, None, **attributes))
        return name

    def add_clip(self, tensor: str) -> str:
        return self.add("Clip", tensor, self.add_constant(0), self.add_constant(1))

    def add_pointwise_conv(self, tensor: str, matrix: npt.ArrayLike, bias: float = 0) -> str:
        """A 1x1 convolution."""
        weights = np.asarray(matrix)[:, :, None, None]
        return self.add("Conv", tensor, self.add_constant(weights), self.add_constant([bias] * len(weights)))


def add_measurement(graph: Graph, masks: str, *, vertical: bool) -> tuple[str, str]:
    """Returns a shape's length through each cell, and its centre's offset from the cell."""
    colours = len(LABELS)
    offsets = np.arange(-MAX_DISTANCE, MAX_DISTANCE + 1)
    kernel_shape = (-1, 1) if vertical else (1, -1)
    pads = [MAX_DISTANCE, 0, MAX_DISTANCE, 0] if vertical else [0, MAX_DISTANCE, 0, MAX_DISTANCE]
    results = []
    for taps in (np.ones(len(offsets)), np.sign(offsets) / 2):
        kernel = np.eye(colours)[:, :, None, None] * taps.reshape(kernel_shape) / GRID
        per_colour = graph.add("Conv", masks, graph.add_constant(kernel), pads=pads)
        results.append(graph.add_pointwise_conv(graph.add("Mul", per_colour, masks), np.ones((1, colours))))
    return results[0], results[1]


def build_model() -> onnx.ModelProto:
    graph = Graph()
    dominance = 6 * np.eye(3) - 3 * (1 - np.eye(3))
    pixels = graph.add_clip(graph.add_pointwise_conv("images", dominance, bias=-1))
    masks = graph.add("AveragePool", pixels, kernel_shape=[STRIDE] * 2, strides=[STRIDE] * 2)

    width, right = add_measurement(graph, masks, vertical=False)
    height, down = add_measurement(graph, masks, vertical=True)
    offset = graph.add("Concat", right, down, axis=1)
    rows, columns = (np.mgrid[:GRID, :GRID] + 0.5) / GRID
    centre = graph.add("Add", offset, graph.add_constant([[columns, rows]]))

    distance = graph.add("Relu", graph.add_pointwise_conv(offset, [[1, 0], [-1, 0], [0, 1], [0, -1]]))
    balance = graph.add_clip(graph.add_pointwise_conv(distance, np.full((len(LABELS), 4), -GRID / 4), bias=1))
    scores = graph.add("Mul", masks, balance)

    fused = graph.add_clip(graph.add("Concat", centre, width, height, scores, axis=1))
    shape = [1, 4 + len(LABELS), GRID * GRID]
    graph.add("Reshape", fused, graph.add_constant(shape, np.int64), name="output0")

    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "coloured_shapes",
            [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
            [helper.make_tensor_value_info("output0", TensorProto.FLOAT, shape)],
            graph.weights,
        ),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=7,
        producer_name="npuio",
    )
    helper.set_model_props(model, METADATA)
    onnx.checker.check_model(model, full_check=True)
    return model


def draw_image() -> Image.Image:
    photo = Image.new("RGB", (640, 480), (232, 230, 224))
    canvas = ImageDraw.Draw(photo)
    canvas.ellipse((70, 70, 229, 229), fill=(220, 40, 40))
    canvas.rectangle((370, 90, 569, 209), fill=(30, 190, 60))
    canvas.rounded_rectangle((230, 280, 359, 429), radius=24, fill=(40, 70, 230))
    canvas.ellipse((470, 320, 569, 419), fill=(220, 40, 40))
    return photo


if __name__ == "__main__":
    onnx.save(build_model(), DEMO_DIRECTORY / "model.onnx")
    (DEMO_DIRECTORY / "metadata.yaml").write_text("".join(f"{key}: {value}\n" for key, value in METADATA.items()))
    draw_image().save(DEMO_DIRECTORY / "photo.png", optimize=True)

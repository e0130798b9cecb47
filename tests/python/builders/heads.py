"""ONNX graphs that end as each family's exports do. Their layers have the right channel counts and no real weights."""

import numpy as np

from builders.graphs import onnx_model

STRIDES = (8, 16, 32)


class Graph:
    """Builds nodes on one image input, with no inner shapes recorded."""

    def __init__(self, size=(320, 320), channel_count=3):
        self.size, self.input_shape = size, [1, channel_count, *size]
        self.nodes, self.weights = [], {}

    def add(self, operator, *operands, output_count=1, **attributes):
        """An operand is a value's name, or else a constant."""
        names = []
        for operand in operands:
            names.append(operand if isinstance(operand, str) else f"constant_{len(self.weights)}")
            if not isinstance(operand, str):
                self.weights[names[-1]] = np.asarray(operand)
        outputs = [f"value_{len(self.nodes)}_{index}" for index in range(output_count)]
        self.nodes.append((operator, names, outputs, attributes))
        return outputs[0] if output_count == 1 else outputs

    def conv(self, channel_count, source="x"):
        return self.add("Conv", source, np.zeros((channel_count, 3, 1, 1), "f"))

    def dense(self, count):
        return self.add("Add", self.add("MatMul", "x", np.zeros((3, count), "f")), np.zeros(count, "f"))

    def concat(self, *operands):
        return self.add("Concat", *operands, axis=1)

    def reshape(self, value):
        return self.add("Reshape", value, np.int64([1, -1, 1]))

    def split(self, value, *lengths):
        return self.add("Split", value, np.int64(lengths), output_count=len(lengths), axis=1)

    def get_grids(self):
        return [(self.size[0] // stride, self.size[1] // stride) for stride in STRIDES]

    def count_cells(self):
        return sum(height * width for height, width in self.get_grids())

    def concat_levels(self, channel_count):
        return self.concat(*(self.reshape(self.conv(channel_count)) for _ in STRIDES))

    def make_grid(self):
        return np.full((1, 2, 16), max(self.size) / 8 - 0.5, "f")

    def decode_boxes(self, corners=False, normalized=False, angle=None):
        """Distances around each cell's center, as anchor-free heads decode them."""
        near, far = self.split(self.concat_levels(4), 2, 2)
        if angle:
            offset = self.add("Mul", self.add("Sub", far, near), self.add("Cos", angle))
            boxes = self.concat(self.add("Add", offset, self.make_grid()), self.add("Add", near, far))
        else:
            first, second = self.add("Sub", self.make_grid(), near), self.add("Add", self.make_grid(), far)
            center = self.add("Div", self.add("Add", first, second), np.float32(2))
            boxes = self.concat(first, second) if corners else self.concat(center, self.add("Sub", second, first))
        boxes = self.add("Mul", boxes, np.float32([8, 16, 32]))
        return self.add("Div", boxes, np.float32(max(self.size))) if normalized else boxes

    def decode_keypoints(self, count, dimension_count):
        position, score = self.split(self.reshape(self.concat_levels(count * dimension_count)), 2, 1)
        position = self.add("Mul", self.add("Add", position, self.make_grid()), np.float32([8, 16, 32]))
        return self.reshape(self.concat(position, self.add("Sigmoid", score)) if dimension_count == 3 else position)

    def make_scores(self, class_count):
        return self.add("Sigmoid", self.concat_levels(class_count))

    def build(self, outputs, random=None, metadata=None):
        """`outputs` are (value, shape[, dtype]). With `random`, their order and names are shuffled."""
        order = random.permutation(len(outputs)) if random else range(len(outputs))
        declarations = {}
        for index in order:
            value, shape, *dtype = outputs[index]
            name = str(random.integers(10**9)) if random else f"output{index}"
            self.nodes.append(("Identity", [value], [name], {}))
            declarations[name] = (dtype[0] if dtype else "float32", shape)
        return onnx_model(self.nodes, {"x": ("float32", self.input_shape)}, declarations, self.weights, metadata)


def make_constant_model(input_shape, outputs, operator="Max", metadata=None, shapes=None):
    """A model that runs, and gives `operator` of each array in `outputs`. Max shows nothing about them."""
    nodes = [("ReduceMean", ["x"], ["mean"], {"keepdims": 0}), ("Mul", ["mean", "zero"], ["offset"])]
    weights = {"zero": np.float32(0)}
    for name, values in outputs.items():
        weights[f"{name}_values"] = np.float32(values)
        nodes += [("Add", [f"{name}_values", "offset"], [f"{name}_sum"]), (operator, [f"{name}_sum"], [name])]
    shapes = {name: np.shape(values) for name, values in outputs.items()} | (shapes or {})
    declarations = {name: ("float32", shape) for name, shape in shapes.items()}
    return onnx_model(nodes, {"x": ("float32", input_shape)}, declarations, weights, metadata)

"""Compiles small graphs with rknn-toolkit2, and records what went in beside each result.

    ./dev rknn tools/make_rknn_fixtures.py              the few that are kept in tests/fixtures/rknn
    ./dev rknn tools/make_rknn_fixtures.py --all DIR    every graph for every SoC

tests/python/test_rknn_compiled.py checks the reader against the records; NPUIO_RKNN_SWEEP=DIR adds a directory.
"""

import argparse
import json
import multiprocessing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from rknn_compile import compile_rknn

SOCS = ["rk3562", "rk3566", "rk3568", "rk3576", "rk3588", "rv1126b", "rk2118", "rv1103", "rv1106", "rv1103b", "rv1106b"]
FIXTURE_NAMES = [
    "odd_plane.rk3588",
    "odd_plane.rv1106",
    "odd_plane.rv1106b",
    "dynamic.rk3588",
    "batch.rk3566",
    "rgba.rk3576",
]
FIXTURE_NAMES += [
    "nhwc.rk3562",
    "half.rv1126b",
    "features.rk3588",
    "twins.rk3588",
    "tflite.rk3588",
    "tflite_int8.rv1106",
]


@dataclass
class Case:
    """Convolutions of one input, whose shape is NCHW unless `channels_last`."""

    shape: list[int]
    output_channels: list[int] = field(default_factory=lambda: [20])
    channels_last: bool = False
    quantized: bool = True
    from_tflite: bool = False
    source_is_int8: bool = False
    batch: int | None = None
    config: dict[str, Any] = field(default_factory=dict)


CASES = {
    "odd_plane": Case(
        [1, 3, 5, 7],
        [20, 5],
        config={"mean_values": [[1, 2, 3]], "std_values": [[4, 5, 6]], "custom_string": "made for npuio"},
    ),
    "twins": Case([1, 3, 5, 7], [6, 6]),
    "dynamic": Case([1, 3, 8, 8], config={"dynamic_input": [[[1, 3, 8, 8]], [[1, 3, 6, 18]], [[2, 3, 5, 5]]]}),
    "batch": Case([1, 1, 6, 10], batch=3),
    "rgba": Case([1, 4, 6, 10], config={"mean_values": [[9, 9, 9, 9]], "std_values": [[2, 2, 2, 4]]}),
    "nhwc": Case([1, 6, 10, 3], channels_last=True),
    "tflite": Case([1, 6, 6, 3], [6], channels_last=True, from_tflite=True),
    "tflite_int8": Case([1, 6, 10, 3], channels_last=True, from_tflite=True, source_is_int8=True),
    "half": Case([1, 3, 3, 9], quantized=False, config={"mean_values": [[0, 0, 0]], "std_values": [[255] * 3]}),
    "features": Case([1, 10, 3, 5]),
    "one_row": Case([1, 10, 1, 7]),
    "one_cell": Case([1, 40, 1, 1], [50]),
    "two_channels": Case([1, 2, 9, 9]),
    "int16": Case([1, 3, 5, 7], config={"quantized_dtype": "w16a16i_dfp"}),
    "mini": Case([1, 3, 5, 7], config={"mini_rknn": True}),
}


def build_graph(case: Case, random: np.random.Generator) -> onnx.ModelProto:
    nodes, weights, outputs = [], [], []
    planar, planar_shape = "pixels", case.shape
    if case.channels_last:
        planar, planar_shape = "planar", [case.shape[axis] for axis in (0, 3, 1, 2)]
        nodes.append(helper.make_node("Transpose", ["pixels"], [planar], perm=[0, 3, 1, 2]))
    declared: list[int | str] = list(case.shape)
    if "dynamic_input" in case.config:
        declared = ["n", case.shape[1], "h", "w"]
    for index, channels in enumerate(case.output_channels):
        kernel = random.normal(size=(channels, planar_shape[1], 1, 1)).astype(np.float32)
        weights.append(numpy_helper.from_array(kernel, f"kernel{index}"))
        nodes.append(helper.make_node("Conv", [planar, f"kernel{index}"], [f"map{index}"]))
        outputs.append(helper.make_tensor_value_info(f"map{index}", TensorProto.FLOAT, [None] * 4))
    inputs = [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, declared)]
    graph = helper.make_graph(nodes, "fixture", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


def build_tflite(case: Case, random: np.random.Generator) -> bytes:
    import tensorflow as tf

    kernel = random.normal(size=(1, 1, case.shape[3], case.output_channels[0])).astype(np.float32)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        pixels = tf.compat.v1.placeholder(tf.float32, case.shape, "pixels")
        result = tf.nn.conv2d(pixels, kernel, 1, "VALID", name="map0")
        converter = tf.compat.v1.lite.TFLiteConverter.from_session(session, [pixels], [result])
        if case.source_is_int8:
            zero_to_one = np.linspace(0, 1, np.prod(case.shape), dtype=np.float32).reshape(case.shape)
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: iter([[zero_to_one]])
            converter.inference_input_type = converter.inference_output_type = tf.int8
        return bytes(converter.convert())


def write_fixture(name: str, directory: Path) -> None:
    case_name, soc = name.split(".")
    case = CASES[case_name]
    random = np.random.default_rng(1)
    shapes = [inputs[0] for inputs in case.config.get("dynamic_input", [[case.shape]])]
    sample = random.integers(0, 256, max(shapes, key=np.prod)).astype(np.float32)
    if case.from_tflite:
        sample = sample.transpose(0, 3, 1, 2)  # the toolkit turns such a graph into NCHW first
    source = (build_tflite if case.from_tflite else build_graph)(case, random)
    calibration = [[sample]] if case.quantized and not case.source_is_int8 else []
    compiled = compile_rknn(source, calibration, case.batch, target_platform=soc, **case.config)
    (directory / f"{name}.rknn").write_bytes(compiled)
    (directory / f"{name}.json").write_text(json.dumps({"soc": soc, **vars(case)}) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="DIR")
    sweep: Path | None = parser.parse_args().all
    if sweep is None:
        for name in FIXTURE_NAMES:
            write_fixture(name, Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "rknn")
        return
    sweep.mkdir(parents=True, exist_ok=True)
    for name in (f"{case}.{soc}" for case in CASES for soc in SOCS):
        # Not every SoC has every feature, and the toolkit may say so by ending the process.
        compiler = multiprocessing.Process(target=write_fixture, args=(name, sweep))
        compiler.start()
        compiler.join()
        if compiler.exitcode:
            print(f"not compiled: {name}", flush=True)


if __name__ == "__main__":
    main()

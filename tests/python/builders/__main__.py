"""Writes one model of each kind into a directory, as seeds for fuzzing. A name starts with its parser's."""

import shutil
import sys
from pathlib import Path

import builders
from builders.graphs import quantized_onnx

ROOT = Path(__file__).parents[3]
directory = Path(sys.argv[1])
directory.mkdir(parents=True, exist_ok=True)

seeds = {
    "onnx.demo": (ROOT / "examples/demo/model.onnx").read_bytes(),
    "onnx.quantized": quantized_onnx([0.5, 0.25, 2]),
    "tflite.plain": builders.tflite_model(),
    "tflite.described": builders.tflite_model(
        metadata={"names": {"0": "a", "1": "b"}, "stride": 1, "task": "classify"}
    ),
    "rknn.toolkit1": builders.rknn1(),
    "tidl.descriptor": builders.tidl_descriptor(
        [builders.Slot("in", (3, 4, 5))], [builders.Slot("out", (2, 1, 1))], sdk=8
    ),
    "tidl.archive": builders.tar(builders.tidl_detector(sdk=8)),
    "tidl.compressed": builders.tar(builders.tidl_detector(), "gz"),
    "xmodel.compiled": builders.xmodel(),
    "movidius.ncsdk1": builders.ncsdk1(),
    "movidius.ncsdk2": builders.ncsdk2(),
    "movidius.blob5": builders.blob(version=5),
    "movidius.superblob": builders.superblob(),
    "movidius.archive": builders.nn_archive(""),
}
for name, content in seeds.items():
    (directory / name).write_bytes(content)
for name in ("odd_plane.rk3588", "odd_plane.rv1106", "dynamic.rk3588"):
    shutil.copy(ROOT / f"tests/fixtures/rknn/{name}.rknn", directory / f"rknn.{name}")

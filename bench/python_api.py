"""The Python interface, against its baselines."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
from edgefirst import decoder as edge_decoder
from edgefirst import image as edge_image

import npuio
from builders.graphs import make_onnx_stub, onnx_model
from npuio import TensorDesc
from timing import Result, compare_times

ROOT = Path(__file__).parents[1]
CLI_PATH = Path(sys.executable).with_name("npuio")
RANDOM = np.random.default_rng(1)


def benchmark_dequantize(name: str, shape: tuple[int, ...], layout: str) -> Result:
    desc = TensorDesc(shape, "int8", "NCHW", layout, scale=0.1, zero_point=-3)
    stored = RANDOM.integers(-128, 128, desc.stored_shape, np.int8)
    convert = npuio.Converter(desc, desc.as_real())
    planar = stored if layout == "NCHW" else stored.transpose(0, 1, 4, 2, 3)
    return compare_times(
        name, {"npuio": lambda: convert(stored), "NumPy": lambda: (planar.astype(np.float32, order="C") + 3) * 0.1}
    )


def benchmark_frames(pixel_format: str, shape: tuple[int, ...]) -> Result:
    frame = RANDOM.integers(0, 256, shape, np.uint8)
    pre = npuio.Preprocessor(TensorDesc((1, 640, 640, 3), "uint8", "NHWC"), pixel_format, fit="letterbox")
    out = np.empty((1, 640, 640, 3), np.uint8)
    processor = edge_image.ImageProcessor()
    source = edge_image.Tensor.image(2304, 1296, getattr(edge_image.PixelFormat, pixel_format.capitalize()))
    source.from_numpy(frame)
    target = edge_image.Tensor.image(640, 640, edge_image.PixelFormat.Rgb)
    return compare_times(
        f"Python: {pixel_format} 2304x1296 to uint8 NHWC",
        {
            "npuio": lambda: pre(frame, out),
            "edgefirst-image": lambda: processor.convert(source, target, letterbox=(114, 114, 114, 255)),
        },
    )


def benchmark_blob() -> Result:
    frame = RANDOM.integers(0, 256, (1296, 2304, 3), np.uint8)
    pre = npuio.Preprocessor(TensorDesc((1, 3, 640, 640), "float32", "NCHW"), "bgr", fit="letterbox", std=255)
    settings = cv2.dnn.Image2BlobParams((1 / 255,) * 3, (640, 640), swapRB=True, mode=cv2.dnn.DNN_PMODE_LETTERBOX)
    return compare_times(
        "Python: bgr 2304x1296 to float32 NCHW",
        {
            "npuio": lambda: pre(frame),
            "blobFromImageWithParams": lambda: cv2.dnn.blobFromImageWithParams(frame, settings),
        },
    )


def benchmark_decode(dtype: str) -> Result:
    real = RANDOM.uniform(0, 0.02, (1, 84, 8400)).astype(np.float32)
    for index, cell in enumerate(range(0, 8400, 28)):
        real[0, :4, cell] = 0.1 + index % 6 / 7, 0.1 + index % 5 / 6, 0.08, 0.08
        real[0, 4 + index % 30, cell] = RANDOM.uniform(0.6, 0.9)
    desc = TensorDesc(real.shape, dtype, **({"scale": 1 / 255, "zero_point": -128} if dtype == "int8" else {}))
    stored = npuio.Converter(desc.as_real(), desc)(real)
    npuio_object = npuio.Decoder([desc], "yolov8", (640, 640), box_units="normalized")
    output = edge_decoder.Output.detection(list(real.shape))
    baseline_object = edge_decoder.Decoder.new_from_outputs(
        [output.with_quantization(1 / 255, -128) if desc.scale else output]
    )
    tensor = edge_decoder.Tensor(list(real.shape), dtype)
    tensor.from_numpy(stored)
    if not len(npuio_object(stored)) == len(baseline_object.decode([tensor])[0]) == 30:
        raise RuntimeError("the decoders disagree")
    return compare_times(
        f"Python: yolov8 fused, {dtype}",
        {"npuio": lambda: npuio_object(stored), "edgefirst-decoder": lambda: baseline_object.decode([tensor])},
    )


def benchmark_one_node() -> Result:
    model = onnx_model([("Relu", ["x"], ["y"])], {"x": ("float32", [1, 10])}, {"y": ("float32", [1, 10])})
    npuio_object, baseline_object, feed = (
        npuio.InferenceSession(model),
        onnxruntime.InferenceSession(model),
        {"x": np.ones((1, 10), "f")},
    )
    return compare_times(
        "Python: run() of one ONNX node",
        {"npuio": lambda: npuio_object.run(None, feed), "ONNX Runtime": lambda: baseline_object.run(None, feed)},
    )


def measure_peak_mebibytes(*arguments: str | Path) -> float:
    """GNU time forks from a small process, so this one's memory is not counted."""
    process = subprocess.run(["/usr/bin/time", "-f", "%M", CLI_PATH, *arguments], capture_output=True, check=True)
    return int(process.stderr.split()[-1]) / 1024


def benchmark_large_onnx(directory: Path) -> Iterator[Result]:
    path = directory / "large.onnx"
    weights = {f"w{index}": np.zeros(2_500_000, np.float32) for index in range(100)}
    path.write_bytes(
        onnx_model([("Sum", ["x", *weights], ["y"])], {"x": ("float32", [1])}, {"y": ("float32", None)}, weights)
    )
    yield compare_times(
        "Python: describe a 1 GB ONNX file",
        {"npuio": lambda: npuio.load(path), "onnx.load": lambda: onnx.load(path)},
        3,
    )
    yield {"name": "MiB that `npuio inspect` needs for that file", "value": measure_peak_mebibytes("inspect", path)}


def benchmark_xmodels() -> Iterator[Result]:
    corpus = Path(os.environ.get("NPUIO_CORPUS", ROOT.parent / "shared/corpus"))
    results = []
    for path in corpus.glob("xmodel/vai[23]*.xmodel"):
        result = compare_times(path.stem, {"npuio": lambda path=path: npuio.load(path)}, 30)  # type: ignore[misc]
        process = subprocess.run([ROOT / "build/dev/bench/npuio_bench_xir", path], capture_output=True, check=True)
        results.append(result["warm"] | {"libxir": float(process.stdout)})
    results.sort(key=lambda times: times["libxir"] / times["npuio"])
    for name, index in (("worst", 0), ("median", len(results) // 2)) if results else ():
        yield {"name": f"Python: describe an xmodel, {name} of {len(results)}", "warm": results[index]}


def make_model_with_outputs(prefix: str, count: int) -> bytes:
    return make_onnx_stub({"x": [1]}, {f"{prefix}{index}": [1, 1 + index % 50] for index in range(count)})


def benchmark_diff(outputs: int) -> Result:
    source, compiled = (npuio.load(make_model_with_outputs(prefix, outputs)) for prefix in "ab")
    return compare_times(
        f"Python: diff of {outputs:,} renamed outputs", {"npuio": lambda: npuio.diff(source, compiled)}, 3
    )


def benchmark_python_api() -> Iterator[Result]:
    cv2.setNumThreads(1)
    yield benchmark_dequantize("Python: flat dequantize, ten", (1, 10, 1, 1), "NCHW")
    yield benchmark_dequantize("Python: int8 NC1HWC2 256x80x80 to float32 NCHW", (1, 256, 80, 80), "NCHW16c")
    yield benchmark_blob()
    yield from (
        benchmark_frames(*entry)
        for entry in (("rgb", (1296, 2304, 3)), ("nv12", (1944, 2304)), ("yuyv", (1296, 2304, 2)))
    )
    yield from map(benchmark_decode, ("int8", "float32"))
    yield benchmark_one_node()
    yield benchmark_diff(1000)
    yield from benchmark_xmodels()
    with tempfile.TemporaryDirectory() as directory:
        yield from benchmark_large_onnx(Path(directory))

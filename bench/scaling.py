"""Time and peak memory of each command and call, on a tiny workload, a typical one, and one ten times as large."""

import ctypes
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import builders
import npuio
from builders.graphs import onnx_model
from npuio import TensorDesc
from python_api import CLI_PATH, RANDOM, make_model_with_outputs, measure_peak_mebibytes
from support import DEMO, write_files
from timing import Result, time_microseconds

Command = list[str | Path]
Workload = Command | Callable[[], object]


def make_describe_workloads(directory: Path, outputs: int) -> dict[str, Workload]:
    source, compiled = (
        write_files(directory / f"{prefix}.onnx", make_model_with_outputs(prefix, outputs)) for prefix in "ab"
    )
    model = npuio.load(source)
    return {
        "inspect": ["inspect", source],
        "check": ["check", source],
        "diff": ["diff", source, source],
        "load()": partial(npuio.load, source),
        "check()": partial(npuio.check, model),
        "diff()": partial(npuio.diff, model, npuio.load(compiled)),
    }


def make_image_workloads(directory: Path, rows: int) -> dict[str, Workload]:
    photo = cv2.resize(cv2.imread(str(DEMO / "photo.png")), (rows * 17 // 10, rows))
    cv2.imwrite(str(directory / "photo.jpg"), photo)
    desc = npuio.load(DEMO / "model.rknn").inputs[0]
    return {
        "pack": ["pack", DEMO / "model.rknn", directory / "photo.jpg", "-o", directory],
        "run --draw": ["run", DEMO / "model.onnx", directory / "photo.jpg", "--draw", directory / "drawn.jpg"],
        "a new Preprocessor": lambda: npuio.Preprocessor(desc, "bgr")(photo),
    }


def make_frame_workloads(directory: Path, count: int) -> dict[str, Workload]:
    dump = write_files(directory / "dump.bin", b"\x80" * 28672 * count)
    return {
        "unpack -o": ["unpack", DEMO / "model.rknn", dump, "--form", "device", "-o", directory],
        "run": ["run", DEMO / "model.onnx", *[DEMO / "photo.png"] * count],
    }


def make_tensor_workloads(directory: Path, rows: int) -> dict[str, Workload]:
    image_shape, output_shape = (1, 3, rows, 331), (1, 21, rows, 331)
    weights = {"k": RANDOM.normal(0, 0.3, (21, 3, 1, 1)).astype("f")}
    graph = onnx_model(
        [("Conv", ["x", "k"], ["y"])], {"x": ("float32", image_shape)}, {"y": ("float32", output_shape)}, weights
    )
    source, compiled = (
        write_files(directory / "source.onnx", graph),
        write_files(directory / "model.rknn", builders.rknn1(image_shape, [output_shape])),
    )
    pixels = RANDOM.integers(0, 256, image_shape).astype("f")
    np.save(directory / "pixels.npy", pixels)
    session = npuio.InferenceSession(compiled, twin=source)
    native = session.model.outputs[0]
    dump = write_files(
        directory / "dump.bin", npuio.Converter(native.as_real(), native)(session.run(None, pixels)[0]).tobytes()
    )
    noise = RANDOM.bytes(native.nbytes)
    blocked = TensorDesc(output_shape, "int8", "NCHW", "NCHW16c", scale=0.1)
    stored = RANDOM.bytes(blocked.nbytes)
    return {
        "verify": ["verify", source, compiled, directory / "pixels.npy", "--dump", dump],
        "verify(), testing every hypothesis": partial(npuio.verify, source, compiled, pixels, [noise], form="device"),
        "a twin's run()": partial(session.run, None, pixels),
        "a new Converter": lambda: npuio.Converter(blocked, blocked.as_real())(stored),
        "a new Decoder": lambda: npuio.Decoder([blocked], "segmentation", output_shape[2:])(stored),
    }


def measure_added_mebibytes(call: Callable[[], object]) -> float:
    def read_peak_mebibytes() -> float:
        return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = read_peak_mebibytes()
    call()
    return read_peak_mebibytes() - before


def format_milliseconds(milliseconds: float) -> str:
    if milliseconds < 1:
        return f"{milliseconds:.2f}"
    return f"{milliseconds:.1f}" if milliseconds < 20 else f"{milliseconds:,.0f}"


def measure(workload: Workload) -> str:
    if callable(workload):
        memory, work = f"+{measure_added_mebibytes(workload):.0f}", workload
    else:
        memory = f"{measure_peak_mebibytes(*workload):.0f}"
        work = partial(subprocess.run, [CLI_PATH, *workload], capture_output=True, check=True)
    milliseconds = min(time_microseconds(work) for _ in range(3)) / 1000
    return f"{format_milliseconds(milliseconds)} / {memory}"


def benchmark_scaling() -> Iterator[Result]:
    for unit, make, sizes in (
        ("outputs", make_describe_workloads, (1, 300, 3000)),
        ("image rows", make_image_workloads, (30, 1100, 3479)),
        ("frames", make_frame_workloads, (1, 30, 300)),
        ("rows of 21 x 331", make_tensor_workloads, (2, 130, 1300)),
    ):
        rows: dict[str, list[str]] = {}
        for size in sizes:
            with tempfile.TemporaryDirectory() as directory:
                for name, workload in make(Path(directory), size).items():
                    rows.setdefault(f"Python: {name}" if callable(workload) else f"CLI: {name}", []).append(
                        measure(workload)
                    )
        size_text = f"{', '.join(map(str, sizes))} {unit}"
        yield from ({"name": name, "sizes": size_text, "cells": cells} for name, cells in rows.items())

"""Compiles an ONNX graph with Rockchip's rknn-toolkit2. Run it in the environment of `./dev rknn`."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from rknn.api import RKNN

Sample = Sequence[npt.NDArray[Any]]  # one array per input


def compile_rknn(
    model: onnx.ModelProto | bytes, calibration: Sequence[Sample] = (), batch: int | None = None, **config: object
) -> bytes:
    """Returns the .rknn file for an ONNX model or a TFLite file. It is int8 if there are calibration samples."""
    # The toolkit leaves intermediate files in the working directory and stores the paths that it is given.
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        lines = []
        for number, sample in enumerate(calibration):
            names = [f"sample_{number}_{index}.npy" for index in range(len(sample))]
            for name, array in zip(names, sample, strict=True):
                np.save(name, array)
            lines.append(" ".join(names))
        Path("dataset.txt").write_text("\n".join(lines))

        toolkit = RKNN()
        toolkit.config(**config)
        if isinstance(model, bytes):
            Path("model.tflite").write_bytes(model)
            failed = toolkit.load_tflite("model.tflite")
        else:
            onnx.save(model, "model.onnx")
            failed = toolkit.load_onnx("model.onnx")
        failed = (
            failed
            or toolkit.build(do_quantization=bool(calibration), dataset="dataset.txt", rknn_batch_size=batch)
            or toolkit.export_rknn("model.rknn")
        )
        toolkit.release()
        if failed:
            raise RuntimeError("rknn-toolkit2 failed; see its log above")
        return Path("model.rknn").read_bytes()

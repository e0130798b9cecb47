"""Compiles examples/demo/model.onnx for the RK3588 as int8: `./dev rknn tools/compile_demo.py`."""

from pathlib import Path

import numpy as np
import onnx
from PIL import Image, ImageOps

from rknn_compile import compile_rknn

DEMO = Path(__file__).resolve().parents[1] / "examples" / "demo"

if __name__ == "__main__":
    photo = ImageOps.pad(Image.open(DEMO / "photo.png"), (256, 256), color=(114, 114, 114))
    pixels = np.asarray(photo).transpose(2, 0, 1)[None].copy()
    pixels[:, :, 0, :2] = (0, 255)  # so that calibration sees the whole pixel range
    compiled = compile_rknn(
        onnx.load(DEMO / "model.onnx"),
        calibration=[[pixels], [pixels.swapaxes(2, 3)]],
        target_platform="rk3588",
        mean_values=[[0, 0, 0]],
        std_values=[[255, 255, 255]],
    )
    (DEMO / "model.rknn").write_bytes(compiled)

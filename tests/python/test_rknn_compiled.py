"""The reader against what was given to Rockchip's compiler. See tools/make_rknn_fixtures.py."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import npuio
from builders.graphs import onnx_model
from support import FIXTURES, get_element_offsets, write_files

FILES = sorted(
    file
    for directory in {FIXTURES / "rknn", Path(os.environ.get("NPUIO_RKNN_SWEEP", FIXTURES / "rknn"))}
    for file in directory.glob("*.rknn")
)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_the_reader_gives_back_what_was_compiled(file):
    case = json.loads(file.with_suffix(".json").read_text())
    config = case["config"]
    model = npuio.load(file)
    assert model.vendor.get("custom_string", "") == config.get("custom_string", "")
    shapes = [inputs[0] for inputs in config.get("dynamic_input", [[case["shape"]]])]
    found = model.shape_sets or [model]
    assert len(found) == len(shapes)
    for interface, given in zip(sorted(found, key=lambda each: each.inputs[0].shape), sorted(shapes), strict=True):
        # The small container has no field for the compiler's batch size.
        batch = given[0] * (1 if model.vendor["runtime"] == "rknnmrt" else case["batch"] or 1)
        height, width = given[1:3] if case["channels_last"] else given[2:]
        # From TFLite, the toolkit turns the input to NCHW and leaves the outputs as they are.
        from_tflite = case.get("from_tflite")
        assert [(desc.name, desc.shape) for desc in interface.inputs] == [
            ("pixels", (batch, given[3], height, width) if from_tflite else (batch, *given[1:]))
        ]
        assert [(desc.name, desc.shape) for desc in interface.outputs] == [
            (f"map{i}", (batch, height, width, channels) if from_tflite else (batch, channels, height, width))
            for i, channels in enumerate(case["output_channels"])
        ]
        for desc in interface.inputs + interface.outputs:
            assert (desc.quantization is not None) == case["quantized"]
            assert np.unique(get_element_offsets(desc)).size == np.prod(desc.shape)
    if "std_values" in config:
        normalization = model.inputs[0].normalization
        assert ([normalization.mean], [normalization.std]) == (config["mean_values"], config["std_values"])


def test_pixels_fill_the_range_of_an_int8_source_model(tmp_path):
    """The file records a mean of -128, for the source's stored values. The model was calibrated for 0 to 1."""
    path = FIXTURES / "rknn/tflite_int8.rv1106.rknn"
    desc = npuio.load(path).inputs[0]
    pixels = np.resize(np.arange(0, 256, 5, np.uint8), (6, 10, 3))
    tensor, _ = npuio.Preprocessor(desc)(pixels)
    np.testing.assert_allclose(
        npuio.Converter(desc, desc.as_real())(tensor)[0], pixels.transpose(2, 0, 1) / 255, atol=0.005
    )
    assert (desc.normalization.mean, npuio.check(path).passed) == ([0] * 3, True)

    weights = {"k": np.eye(20, 3, dtype="f")[..., None, None]}
    nodes = [("Conv", ["pixels", "k"], ["map0"])]
    source = onnx_model(nodes, {"pixels": ("float32", [1, 3, 6, 10])}, {"map0": ("float32", [1, 20, 6, 10])}, weights)
    session = npuio.InferenceSession(path, twin=write_files(tmp_path / "source.onnx", source))
    for given in (pixels[None], pixels[None].transpose(0, 3, 1, 2).astype("f")):
        np.testing.assert_allclose(session.run(None, given)[0][0, ..., :3], pixels / 255, atol=0.02)

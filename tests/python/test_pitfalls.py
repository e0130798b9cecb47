"""Mistakes that people have made with these runtimes, each with the numbers of its report."""

import numpy as np
import pytest

import builders
import npuio
from builders.graphs import make_onnx_stub
from npuio import Decoder, TensorDesc
from support import get_finding_codes, write_files


@pytest.mark.parametrize(
    ("shape", "axis", "columns"), [([1, 84, 8400], 1, "h, 80 class"), ([1, 25200, 85], 2, "objectness, 80 class")]
)
def test_columns_and_their_axis_are_named(shape, axis, columns):
    model = npuio.load(make_onnx_stub({"x": [1, 3, 640, 640]}, {"y": shape}))
    assert (model.outputs[0].meaning["axis"], columns in str(model)) == (axis, True)


@pytest.mark.parametrize(("classes", "size"), [(80, 160320), (10, 20040)])
def test_a_buffers_size_comes_from_its_descriptor(classes, size):
    assert TensorDesc((classes, 1 + 100 * 5), "float32").nbytes == size


def test_logical_and_padded_sizes_are_apart():
    desc = TensorDesc((1, 1, 2048, 288), "int8", "NCHW", "NCHW16c")
    assert (np.prod(desc.shape), desc.nbytes) == (589824, 9437184)


def test_a_wrong_integer_input_names_both_types():
    model = builders.onnx_model([("Neg", ["ids"], ["y"])], {"ids": ("int32", ["n", 7])}, {"y": ("int32", ["n", 7])})
    with pytest.raises(npuio.Error, match=r"'ids' must be int32 \[n, 7\].*int64 \[11\]"):
        npuio.InferenceSession(model).run(None, {"ids": np.zeros(11, np.int64)})


@pytest.mark.parametrize("stored", [[255, 240], [254, 213]])
def test_bytes_with_no_known_scale_are_not_passed_off_as_probabilities(stored):
    with pytest.raises(npuio.Error, match="cannot be a probability"):
        Decoder([TensorDesc((1, 2), "uint8")], "classification", scores="probabilities")(np.uint8([stored]))


@pytest.mark.parametrize(("stored", "fails"), [([255, 240], True), ([254, 213], True), ([186, 69], False)])
def test_a_softmaxs_probabilities_must_sum_to_one(stored, fails, tmp_path):
    source = builders.onnx_model([("Softmax", ["x"], ["y"])], {"x": ("float32", [1, 2])}, {"y": ("float32", [1, 2])})
    compiled = builders.rknn1((1, 2), [(1, 2)], builders.rknn.AFFINE | {"scale": 1 / 255, "zero_point": 0})
    paths = write_files(tmp_path / "source.onnx", source), write_files(tmp_path / "model.rknn", compiled)
    report = npuio.verify(*paths, np.float32([[1, 0]]), [bytes(stored)], normalized=True)
    assert get_finding_codes(report, "error") == ({"probability-sum"} if fails else set())


def test_a_softmax_in_bytes_with_no_scale_is_reported():
    model = builders.onnx_model([("Softmax", ["x"], ["y"])], {"x": ("float32", [1, 2])}, {"y": ("uint8", [1, 2])})
    assert get_finding_codes(npuio.check(model), "warning") == {"unknown-scale"}


def test_boxes_come_back_in_the_images_pixels():
    pre = npuio.Preprocessor(
        TensorDesc((1, 320, 320, 3), "uint8", "NHWC"), fit="stretch", channels="rgb", mean=0, std=1
    )
    _, placement = pre(np.zeros((1860, 2880, 3), np.uint8))
    rows = np.zeros((1, 300, 6), "f")
    rows[0, 0] = 80, 160, 240, 320, 0.9, 1
    found = Decoder([TensorDesc(rows.shape, "float32")], "end2end", (320, 320))(rows, placement)
    assert found.boxes.tolist() == [[720, 930, 2160, 1860]]


def test_a_detectors_score_above_one_is_rejected():
    with pytest.raises(npuio.Error, match="--scores logits"):
        Decoder([TensorDesc((1, 84, 8400), "float32")], "yolov8", (640, 640))(np.full((1, 84, 8400), 3, "f"))


@pytest.mark.parametrize(
    ("units", "given", "pixels"), [("pixels", 675, 640), ("pixels", 320, 320), ("normalized", 0.5, 320)]
)
def test_boxes_are_scaled_only_if_they_are_fractions(units, given, pixels):
    rows = np.zeros((1, 300, 6), "f")
    rows[0, 0] = 0, 0, given, given, 0.9, 1
    decoder = Decoder([TensorDesc(rows.shape, "float32")], "end2end", (640, 640), box_units=units)
    assert (decoder(rows).boxes.tolist(), decoder.head["box_units"]["origin"]) == ([[0, 0, pixels, pixels]], "user")


def test_a_ti_directorys_multiplier_aspect_and_channel_order_are_applied(tmp_path):
    files = builders.tidl_detector()
    files["param.yaml"] = (
        files["param.yaml"]
        .replace(b"mean: null", b"mean: [0, 0, 0]")
        .replace(b"scale: null", b"scale: [0.003921568627, 0.003921568627, 0.003921568627]")
    )
    files["artifacts/subgraph_0_tidl_io_1.bin"] = builders.tidl_descriptor(
        [builders.Slot("images", (3, 32, 32), "float32")], [builders.Slot("dets", (1, 4, 5), "float32")]
    )
    tensor, placement = npuio.Preprocessor(npuio.load(write_files(tmp_path, files)).inputs[0], "rgb")(
        np.uint8([[[255, 0, 0]] * 2])
    )
    assert (tensor[0, :, 0, 0].tolist(), placement.target) == (pytest.approx([0, 0, 1]), (0, 0, 32, 16))


def test_an_unspecified_channel_order_is_unknown():
    assert npuio.load(make_onnx_stub({"x": [1, 3, 8, 8]}, {"y": [1]})).inputs[0].image["channels"] is None


def test_pixels_are_not_fed_to_an_input_that_was_calibrated_for_normalized_values():
    model = npuio.load(builders.rknn1(outputs=[(1, 5)], mean_and_std=(0, 0, 0, 1)))
    assert (model.inputs[0].normalization, get_finding_codes(npuio.check(model))) == (None, {"input-range"})
    with pytest.raises(npuio.Error, match="--mean"):
        npuio.Preprocessor(model.inputs[0])

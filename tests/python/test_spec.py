import json

import numpy as np
import pytest

import builders
import npuio
from builders.graphs import make_onnx_stub
from support import DEMO, run_cli, write_files

# As release 0.1.0 stores it. Every later release must open this text.
VERSION_1 = """
version: 1
inputs:
  0: {name: camera, mean: [1, 2, 3], std: 4, channels: bgr, fit: letterbox_corner, pad: 7}
outputs:
  rows: {name: faces, columns: [score, ignore*2, x1, y1, x2, y2]}
head: boxes
box_units: normalized
threshold: 0.5
iou: 0.3
labels: [face]
"""


@pytest.fixture
def model(tmp_path):
    return write_files(tmp_path / "model.onnx", make_onnx_stub({"x": [1, 3, 20, 40]}, {"rows": [1, 9, 7]}))


def test_a_version_1_spec_beside_the_model_specifies_names_and_columns(model):
    write_files(model.with_name("model.onnx.npuio.yaml"), VERSION_1)
    loaded = npuio.load(model)
    assert (loaded.inputs[0].name, loaded.inputs[0].normalization.mean) == ("camera", [1, 2, 3])
    assert loaded.inputs[0].image["channels"] == {"value": "bgr", "origin": "user"}
    rows = np.zeros((1, 9, 7), "f")
    rows[0, 3] = 0.9, 5, 5, 0.25, 0.25, 0.5, 0.5
    found = npuio.Decoder(loaded)({"faces": rows})
    assert (found.boxes.tolist(), found.labels) == ([[10, 5, 20, 10]], ["face"])


def test_a_written_spec_keeps_what_was_specified_and_is_never_overwritten(model, tmp_path):
    stated = write_files(tmp_path / "stated.yaml", VERSION_1)
    run_cli("inspect", model, "--spec", stated, "--write-spec")
    assert npuio.load(model) == npuio.load(model, spec=stated)
    assert "exists" in run_cli("inspect", model, "--write-spec", status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold: 0.5", "did you mean 'threshold'"),
        ("version: 2", "update npuio"),
        ("iou: 1\niou: 0", "twice"),
        ("outputs: {row: {name: a}}", "'rows'"),
        ("labels: ../x.txt", "directory"),
    ],
)
def test_mistakes_are_named(model, tmp_path, text, message):
    with pytest.raises(npuio.Error, match=message):
        npuio.load(model, spec=write_files(tmp_path / "spec.yaml", text))


@pytest.mark.parametrize("text", ["a b\nc\n", "\ufeffa b\r\nc\r\n\r\n", "0 a b\n1 c", '["a b", "c"]', "0: a b\n1: c"])
def test_label_files_as_people_save_them(text, tmp_path):
    model = npuio.load(builders.rknn1(outputs=[(1, 2)]), labels=write_files(tmp_path / "labels.txt", text))
    assert model.head["labels"]["value"] == ["a b", "c"]


def test_every_spec_key_is_a_keyword(model, tmp_path):
    keywords = {
        "inputs": {0: {"name": "camera", "mean": np.float32([1, 2, 3]), "std": 4, "channels": "bgr", "pad": 7}},
        "outputs": {"rows": {"name": "faces", "columns": ["score", "ignore*2", "x1", "y1", "x2", "y2"]}},
        "head": "boxes",
        "box_units": "normalized",
        "threshold": 0.5,
        "iou": 0.3,
        "labels": ("face",),
    }
    expected = npuio.load(model, spec=write_files(tmp_path / "spec.yaml", VERSION_1))
    assert npuio.load(model, version=1, fit="letterbox_corner", **keywords) == expected


def test_a_written_spec_keeps_every_setting(tmp_path):
    name = "y" * 1030  # longer than a plain YAML key may be
    path = write_files(tmp_path / "model.onnx", make_onnx_stub({"x": [1, 3, 3, 3]}, {name: [1, 6, 6]}))
    settings = {
        "inputs": {0: {"axes": "NHWC", "crop_fraction": 0.5, "size": [3, 3], "mean": 1, "std": 2}},
        "outputs": {0: {"columns": ["x1", "y1", "x2", "y2", "scores"], "axis": 1}},
        "task": "detection",
        "classes": 2,
        "labels": ["background", "1.10", "no"],
        "label_offset": 1,
        "nms": False,
        "scores": "logits",
    }
    expected = npuio.load(path, spec=write_files(tmp_path / "model.npuio.yaml", json.dumps(settings)))
    run_cli("inspect", path, "--write-spec")
    assert npuio.load(path, spec=tmp_path / "model.onnx.npuio.yaml") == expected


def test_a_class_count_that_the_outputs_contradict_is_reported():
    with pytest.raises(npuio.Error, match="`classes` is 3, and the outputs have 9"):
        npuio.Decoder([npuio.TensorDesc((1, 9), "float32")], "classification", classes=3)


def test_a_users_normalization_wins_over_one_in_the_graph(tmp_path):
    files = builders.tidl_detector()
    files["param.yaml"] += b"  input_optimization: true\n"
    files["artifacts/subgraph_0_tidl_io_1.bin"] = builders.tidl_descriptor(
        [builders.Slot("images", (3, 32, 32), "float32")], [builders.Slot("dets", (1, 4, 5), "float32")]
    )
    desc = npuio.load(write_files(tmp_path, files), mean=10, std=2).inputs[0]
    assert npuio.Preprocessor(desc)(np.full((32, 32, 3), 30, np.uint8))[0].max() == 10


@pytest.mark.parametrize("command", ["run", "pack"])
def test_a_one_channel_image_needs_its_normalization(command, tmp_path):
    path = write_files(tmp_path / "model.onnx", make_onnx_stub({"x": [1, 1, 28, 28]}, {"y": [1, 1, 28, 28]}))
    assert "--mean" in run_cli(command, path, DEMO / "photo.png", "-o", tmp_path, status=2).stderr
    with pytest.raises(npuio.Error, match="give mean and std"):
        npuio.Preprocessor(npuio.load(path).inputs[0])


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ("kpt_shape:\n\t- 17\n", "metadata.yaml"),
        ("{task: classify, stride: 1, imgsz: [big], names: [a, b]}", 'imgsz is "big"'),
        ("{task: detect, stride: 32, names: [a, b]}", "task 'detect'"),
    ],
)
def test_a_sidecar_file_that_cannot_apply_is_left_out_and_reported(metadata, message, tmp_path):
    path = write_files(tmp_path / "model.rknn", builders.rknn1(outputs=[(1, 2)]))
    expected = npuio.load(path).inputs
    write_files(tmp_path / "metadata.yaml", metadata)
    assert npuio.load(path).inputs == expected
    assert message in " ".join(run_cli("pack", path, DEMO / "photo.png", "-o", tmp_path).stderr.split())


def test_an_unusable_value_in_a_ti_sidecar_file_names_its_key(tmp_path):
    files = builders.tidl_detector()
    files["param.yaml"] = files["param.yaml"].replace(b"input_mean: null", b"input_mean: [1, two, 3]")
    assert 'session/input_mean is "two"' in npuio.load(write_files(tmp_path, files)).warnings[-1]

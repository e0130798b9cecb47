import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import builders
import npuio
from builders.graphs import make_onnx_stub
from support import CLI_PATH, DEMO, FIXTURES, dequantize, load_values, run_cli, run_cli_json, store_values, write_files

EXPECTED_LABELS_BY_BOX = {
    (70, 70, 230, 230): "red",
    (230, 280, 360, 430): "blue",
    (370, 90, 570, 210): "green",
    (470, 320, 570, 420): "red",
}


def assert_demo_detections(frame):
    found = sorted(frame["detections"], key=lambda detection: detection["box"])
    np.testing.assert_allclose([detection["box"] for detection in found], list(EXPECTED_LABELS_BY_BOX), atol=3)
    assert [detection["label"] for detection in found] == list(EXPECTED_LABELS_BY_BOX.values())


@pytest.mark.parametrize("model", [[DEMO / "model.onnx"], [DEMO / "model.rknn", "--twin", DEMO / "model.onnx"]])
def test_run_finds_the_demos_shapes_and_draws_them(model, tmp_path):
    assert_demo_detections(
        run_cli_json("run", model[0], DEMO / "photo.png", *model[1:], "--draw", tmp_path / "drawn.png")["frames"][0]
    )
    changed = (
        np.asarray(Image.open(tmp_path / "drawn.png"))[..., :3] != np.asarray(Image.open(DEMO / "photo.png"))
    ).any(2)
    assert 0 < changed.mean() < 0.1


def test_run_takes_a_directory_and_honours_exif_orientation(tmp_path):
    image = Image.open(DEMO / "photo.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif, quality=98, subsampling=0)
    image.convert("RGBA").save(tmp_path / "b.png")
    frames = run_cli_json("run", DEMO / "model.onnx", tmp_path)["frames"]
    assert len(frames) == 2
    for frame in frames:
        assert_demo_detections(frame)


def test_run_does_not_guess_a_normalization(tmp_path):
    model = write_files(tmp_path / "model.onnx", make_onnx_stub({"x": [1, 3, 8, 8]}, {"y": [1, 3, 8, 8]}))
    assert "--mean" in run_cli("run", model, DEMO / "photo.png", "--head", "segmentation", status=2).stderr


def test_bench_reports_each_stage_in_order() -> None:
    result = run_cli_json("bench", DEMO / "model.rknn", "--twin", DEMO / "model.onnx", "--seconds", 0)
    stages = result["stages"]
    assert [stage["stage"] for stage in stages] == ["pre-process", "convert in", "inference", "convert out", "decode"]
    assert all(0 < stage["p50_ms"] <= stage["p99_ms"] and stage["runs"] == 3 for stage in stages)
    assert (result["backend"], result["throughput_per_second"] > 0) == ("twin", True)


def test_bench_rejects_a_shape_set_that_does_not_exist(tmp_path: Path) -> None:
    model = FIXTURES / "rknn/dynamic.rk3588.rknn"
    inputs = {desc.name: ["n", "c", "h", "w"] for desc in npuio.load(model).inputs}
    outputs = {desc.name: ["n", "k", "y", "x"] for desc in npuio.load(model).outputs}
    twin = write_files(tmp_path / "twin.onnx", make_onnx_stub(inputs, outputs))
    assert "no shape set 9" in run_cli("bench", model, "--twin", twin, "--shape-set", 9, status=2).stderr


def test_backends_shows_search_paths_only_if_verbose() -> None:
    if all(backend["available"] for backend in run_cli_json("backends")["backends"]):
        pytest.skip("every runtime is installed")
    assert "LD_LIBRARY_PATH" in run_cli("backends", "--verbose").stdout
    assert "LD_LIBRARY_PATH" not in run_cli("backends").stdout


def test_pack_writes_what_the_preprocessor_does(tmp_path):
    run_cli("pack", DEMO / "model.rknn", DEMO / "photo.png", "-o", tmp_path)
    expected, _ = npuio.Preprocessor(npuio.load(DEMO / "model.rknn").inputs[0])(
        np.asarray(Image.open(DEMO / "photo.png"))
    )
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [expected.tobytes()]


def test_unpack_reads_padded_buffers_and_leaves_no_file_after_an_error(tmp_path, random):
    path = FIXTURES / "rknn/odd_plane.rk3588.rknn"
    outputs = npuio.load(path).outputs
    dumps = [write_files(tmp_path / f"{desc.name}.bin", random.bytes(desc.nbytes)) for desc in outputs]
    run_cli("unpack", path, *dumps, "-o", tmp_path / "arrays")
    for desc, dump in zip(outputs, dumps, strict=True):
        np.testing.assert_array_equal(
            np.load(tmp_path / f"arrays/{desc.name}.npy"), dequantize(desc, load_values(desc, dump.read_bytes()))
        )
    run_cli("unpack", path, dumps[0], write_files(tmp_path / "short.bin", bytes(7)), "-o", tmp_path / "none", status=2)
    assert not list(tmp_path.glob("none/*"))


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_file(stop_signal, tmp_path):
    model = write_files(tmp_path / "model.rknn", builders.rknn1(outputs=[(1, 16, 256, 256)]))
    with (tmp_path / "dump.bin").open("wb") as dump:
        dump.truncate(2**32)
    command = [CLI_PATH, "unpack", model, dump.name, "--form", "device", "-o", tmp_path / "arrays"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, preexec_fn=lambda: signal.signal(stop_signal, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not any(tmp_path.glob("arrays/*")):
            pass
        process.send_signal(stop_signal)
    assert (process.returncode, list(tmp_path.glob("arrays/*"))) == (-stop_signal, [])


def test_unpack_labels_the_boxes_in_each_frame_of_a_ti_dump(tmp_path):
    directory = write_files(tmp_path / "model", builders.tidl_detector())
    dets = np.zeros((4, 5), "f")
    dets[0] = 2, 4, 20, 30, 0.9
    frames = b"".join(dets.tobytes() + np.full(4, label, "f").tobytes() for label in (2, 0))
    found = run_cli_json("unpack", directory, write_files(tmp_path / "tidl_out.bin", frames))["frames"]
    assert [
        [(detection["class"], detection["label"], detection["box"]) for detection in frame["detections"]]
        for frame in found
    ] == [
        [(2, "cat", [2, 4, 20, 30])],
        [(0, "ant", [2, 4, 20, 30])],
    ]


def test_tensor_names_are_made_safe_as_file_names(tmp_path):
    path = write_files(tmp_path / "model.rknn", builders.rknn1(names=["x", "../a/b", ".._a_b"]))
    dumps = [
        write_files(tmp_path / f"{i}.bin", store_values(desc, np.full(desc.shape, i)))
        for i, desc in enumerate(npuio.load(path).outputs)
    ]
    run_cli("unpack", path, *dumps, "-o", tmp_path / "out/in")
    assert sorted(np.load(file).max() for file in tmp_path.glob("out/in/*.npy")) == [0, 1 / 32]


@pytest.mark.parametrize(
    "command", ["inspect", "pack", "unpack", "run", "bench", "diff", "check", "verify", "backends"]
)
def test_help_has_an_example(command):
    assert f"npuio {command}" in run_cli(command, "--help").stdout.split("Example")[1]


def test_version_usage_and_plain_narrow_tables():
    assert npuio.instruction_set() in run_cli("--version").stdout
    run_cli("inspect", status=2)
    assert "did you mean 'inspect'" in run_cli("inspet", "model.rknn", status=2).stderr
    assert "--dump" in run_cli("verify", DEMO / "model.onnx", DEMO / "model.rknn", DEMO / "photo.png", status=2).stderr
    text = run_cli("inspect", "-v", *FIXTURES.glob("rknn/*.rknn")).stdout + run_cli("backends").stdout
    assert "\x1b" not in text
    assert max(len(line) for line in text.splitlines() if "/" not in line) <= 100

"""`npuio selftest`, on fake runtimes that are right and on ones whose NPU ignores the reported padding."""

import pytest

import builders
from fakes import make_rknn_environment
from support import DEMO, FAKES, FIXTURES, run_cli, run_cli_json, write_files

ODD = FIXTURES / "rknn/odd_plane.rk3588.rknn"


@pytest.fixture
def make_command(monkeypatch):
    def make(model, runtime="rknnrt"):
        monkeypatch.setenv("FAKE_TENSORS", make_rknn_environment(model)["FAKE_TENSORS"])
        return "selftest", model, "--library", FAKES / f"libfake_{runtime}.so", "--seconds", 0

    return make


def get_statuses(report):
    return [check["status"] for check in report["checks"]]


@pytest.mark.parametrize(
    "name", ["odd_plane.rk3588", "dynamic.rk3588", "half.rv1126b", "tflite.rk3588", "batch.rk3566"]
)
def test_a_correct_runtime_passes(name, make_command):
    report = run_cli_json(*make_command(FIXTURES / f"rknn/{name}.rknn"))
    assert (report["passed"], set(get_statuses(report)[:-1])) == (True, {"passed"})
    assert len(report["checks"]) == int(report["environment"]["workers"]) + 2
    assert "inference" in [stage["stage"] for stage in report["stages"]]


@pytest.mark.parametrize(
    ("unpadded", "expected"),
    [("inputs", ["failed"] * 3), ("outputs", ["failed"] * 3), ("duplicates", ["passed", "failed", "failed"])],
)
def test_a_wrong_stride_is_caught_on_each_worker(unpadded, expected, make_command, monkeypatch):
    monkeypatch.setenv("FAKE_UNPADDED", unpadded)
    report = run_cli_json(*make_command(ODD), status=1)
    assert (report["passed"], get_statuses(report)) == (False, [*expected, "passed", "passed"])
    assert "map0" in report["checks"][2]["detail"]


def test_a_failing_call_is_part_of_the_report(make_command, monkeypatch):
    monkeypatch.setenv("FAKE_FAIL", "rknn_set_io_mem -5")
    text = run_cli(*make_command(ODD), status=1).stdout
    assert all(word in text for word in ("rknn_set_io_mem returned -5", "rk3588", "libfake_rknnrt.so", "FAILED"))


def test_a_comparison_that_cannot_be_made_is_reported_as_skipped(make_command):
    report = run_cli_json(*make_command(FIXTURES / "rknn/odd_plane.rv1106.rknn", "rknnmrt"))
    assert get_statuses(report) == ["skipped", "passed", "passed", "passed"]
    assert get_statuses(run_cli_json("selftest", DEMO / "model.onnx", "--seconds", 0)) == [
        "skipped",
        "passed",
        "passed",
    ]


def test_ncapi_is_compared_with_its_fp32_fifos(tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_TENSORS", "1 3 6 4 1 10 1 1 16 0")
    model = write_files(tmp_path / "tiny.graph", builders.ncsdk2())
    report = run_cli_json("selftest", model, "--library", FAKES / "libfake_mvnc.so", "--seconds", 0)
    assert [(check["name"], check["status"]) for check in report["checks"][:2]] == [
        (f"worker {worker} against vendor conversion", "passed") for worker in range(2)
    ]

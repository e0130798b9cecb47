"""Runs the manual's Python and shell examples, on the files that they name."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import builders
import npuio
from builders.graphs import make_onnx_stub
from fakes import make_rknn_environment
from support import CLI_PATH, DEMO, FAKES, ROOT, quantize, write_files

README = ROOT / "README.md"
MANUAL_PAGES = sorted(ROOT.glob("docs/**/*.md"))


def get_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def run_examples(page):
    """Returns what the page's Python examples print."""
    for command in (
        ["sh", "-ec", "".join(get_code_blocks(page, "sh"))],
        [sys.executable, "-c", "".join(get_code_blocks(page, "python"))],
    ):
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    return result.stdout


def write_rk1808_files(directory, random):
    weights = {name: random.normal(0, 0.3, (2, 3, 1, 1)).astype("f") for name in ("k0", "k1")}
    outputs = {name: ("float32", [1, 2, 4, 6]) for name in ("map0", "map1")}
    nodes = [("Conv", ["x", kernel], [name]) for kernel, name in zip(weights, outputs, strict=True)]
    source = write_files(
        directory / "rk1808.onnx", builders.onnx_model(nodes, {"x": ("float32", [1, 3, 4, 6])}, outputs, weights)
    )
    write_files(directory / "rk1808.rknn", builders.rknn1())
    pixels = random.integers(0, 256, (1, 3, 4, 6)).astype("f")
    np.save(directory / "input.npy", pixels)
    board = npuio.InferenceSession(builders.rknn1(names=["x", "map1", "map0"]), twin=source)
    for index, output in enumerate(board.run(None, pixels)):
        write_files(directory / f"out{index}.bin", quantize(board.native.outputs[index], output).tobytes())


@pytest.mark.parametrize(
    "page", [page for page in MANUAL_PAGES if get_code_blocks(page, "(?:sh|python)")], ids=lambda page: page.stem
)
def test_examples_run(page, tmp_path, monkeypatch, random):
    shutil.copytree(DEMO, tmp_path, dirs_exist_ok=True)
    write_rk1808_files(tmp_path, random)
    nodes = [("Flatten", ["image"], ["flat"]), ("MatMul", ["flat", "w"], ["logits"])]
    tiny = builders.onnx_model(
        nodes, {"image": ("float32", [1, 4, 6, 3])}, {"logits": ("float32", [1, 10])}, {"w": np.eye(72, 10, dtype="f")}
    )
    write_files(
        tmp_path,
        {
            "ti-model": builders.tidl_detector(),
            "tidl_out.bin": bytes(96),
            "tiny.graph": builders.ncsdk2(),
            "tiny.xmodel": builders.xmodel(),
            "tiny.onnx": tiny,
        },
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(CLI_PATH.parent), prepend=":")
    monkeypatch.setenv("NPUIO_RKNN_LIBRARY", str(FAKES / "libfake_rknnrt.so"))
    monkeypatch.setenv("NPUIO_NCAPI_LIBRARY", str(FAKES / "libfake_mvnc.so"))
    if page.stem == "movidius":
        monkeypatch.setenv("FAKE_TENSORS", "1 3 6 4 1 10 1 1")
    else:
        for name, value in make_rknn_environment(tmp_path / "model.rknn").items():
            monkeypatch.setenv(name, value)
    run_examples(page)


def test_the_readme_examples_need_only_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(CLI_PATH.parent), prepend=":")
    assert "['red']" in run_examples(README)
    assert str(npuio.load("examples/demo/model.rknn")) in get_code_blocks(README, "text")


def test_the_example_spec_file_loads(tmp_path):
    spec = write_files(tmp_path / "spec.yaml", get_code_blocks(ROOT / "docs/spec.md", "yaml")[0])
    model = npuio.load(make_onnx_stub({"x": [1, 3, 8, 8]}, {"scores": [1, 9, 2], "b": [1, 9, 4]}), spec=spec)
    assert (model.outputs[1].name, npuio.Decoder(model).head["name"]["value"]) == ("corners", "boxes")


@pytest.mark.parametrize("page", [README, *MANUAL_PAGES], ids=lambda page: page.stem)
def test_link_targets_exist(page):
    assert [link for link in re.findall(r"\]\(([^)#]+)", page.read_text()) if not (page.parent / link).exists()] == []

import gzip
import json
import struct
import tarfile

import pytest

import builders
import npuio
from builders.graphs import make_onnx_stub
from builders.xmodel import field
from support import DEMO, run_cli, write_files

MIB = 2**20
RKNN = (DEMO / "model.rknn").read_bytes()


def make_oversized_archive():
    member = tarfile.TarInfo("param.yaml")
    member.size = 4096 * MIB
    return gzip.compress(member.tobuf() + bytes(MIB))


def make_tidl_directory(parameters):
    return builders.tidl_detector() | {"param.yaml": parameters}


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
REJECTED_INPUTS = {
    "empty": (b"", "empty"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n", "Git LFS"),
    "truncated rknn": (RKNN[: len(RKNN) // 2], "truncated"),
    "truncated onnx": ((DEMO / "model.onnx").read_bytes()[:2000], "truncated"),
    "truncated xmodel": (builders.xmodel()[:-9], "truncated"),
    "newer rknn": (RKNN[:8] + struct.pack("<Q", 99) + RKNN[16:], "newer"),
    "encrypted": (b"CYPTRKNN" + bytes(200), "encrypted"),
    "tidl size": (builders.tidl_detector()["artifacts/subgraph_0_tidl_io_1.bin"] + bytes(8), "does not know"),
    "not compiled": ({"param.yaml": "task_type: detection"}, "not compiled"),
    "image": ((DEMO / "photo.png").read_bytes(), "image|not a"),
    "rank": (make_onnx_stub({"x": [1] * 40}, {"y": [1]}), "limit"),
    "size": (make_onnx_stub({"x": [2**40, 2**40]}, {"y": [1]}), "limit|overflow|too large"),
    "name": (make_onnx_stub({"x" * 100000: [1]}, {"y": [1]}), "limit"),
    "tensors": (
        field(1, 7) + field(8, field(2, 13)) + field(7, b"".join(field(11, field(1, str(i))) for i in range(70000))),
        "limit",
    ),
    "archive": (make_oversized_archive(), "limit"),
    "aliases": (make_tidl_directory(ALIAS_BOMB), "limit"),
    "nesting": (make_tidl_directory("a: " + "[" * 5000 + "]" * 5000), "limit|nest"),
    "sidecar file": (make_tidl_directory("#" * 5 * MIB), "limit"),
}


@pytest.mark.parametrize("case", REJECTED_INPUTS)
def test_a_rejection_names_the_file_and_the_cause_in_little_memory(case, tmp_path):
    content, cause = REJECTED_INPUTS[case]
    path = write_files(tmp_path / "input", content)
    process = run_cli("inspect", path, status=2, memory=256 * MIB)
    assert (process.stdout, str(path) in process.stderr) == ("", True)
    with pytest.raises(npuio.Error, match=cause):
        npuio.load(path)


def test_control_characters_in_names_are_escaped(tmp_path):
    path = write_files(
        tmp_path / "model", make_onnx_stub({"a\x1b[2J\u202e??": [1]}, {"y": [1]}).replace(b"??", b"\xff\xfe")
    )
    assert not {"\x1b", "\u202e"} & set(run_cli("inspect", path).stdout)
    assert json.loads(run_cli("inspect", path, "--json").stdout)["inputs"][0]["name"] == "a\x1b[2J\u202e\ufffd\ufffd"


@pytest.mark.parametrize("model_path", ["../outside.onnx", "link.onnx"])
def test_sidecar_file_paths_cannot_escape_the_directory(model_path, tmp_path):
    outside = write_files(tmp_path / "outside.onnx", make_onnx_stub({"secret": [1]}, {"dets": [1]}))
    directory = write_files(tmp_path / "model", make_tidl_directory(f"session: {{model_path: {model_path}}}"))
    (directory / "link.onnx").symlink_to(outside)
    assert "secret" not in run_cli("inspect", directory, "--json").stdout
    # The same model is read once it is inside the directory.
    inside = make_tidl_directory("session: {model_path: inside.onnx}") | {"inside.onnx": outside.read_bytes()}
    assert "secret" in run_cli("inspect", write_files(tmp_path / "control", inside), "--json").stdout

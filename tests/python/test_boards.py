"""A board build, under qemu, against the host's. `./dev board` builds it and runs these."""

import json
import os
import re
import shutil
import subprocess
import tarfile

import numpy as np
import pytest
from PIL import Image

import builders
from fakes import make_rknn_environment
from support import CLI_PATH, CORPUS, DEMO, FAKES, FIXTURES, ROOT, needs_corpus, write_files

BOARD = os.environ.get("NPUIO_BOARD")
PREFIX = ROOT / f"dist/npuio-{BOARD}"
BUILD_DIRECTORY = ROOT / f"build/board-{BOARD}"
BOARD_FAKES = BUILD_DIRECTORY / "tests/cpp/fakes"
MINI_RUNTIME_MODEL = FIXTURES / "rknn/odd_plane.rv1106.rknn"
if BOARD == "aarch64":
    TRIPLE, GLIBC_VERSION = "aarch64-linux-gnu", (2, 17)
    QEMU = ["qemu-aarch64", "-cpu", "cortex-a53"]
    # The real glibc 2.17, with the cross compiler's libgcc_s.
    SYSROOT = ROOT / ".deps/cross/aarch64-conda-linux-gnu/sysroot"
    (LIBGCC,) = ROOT.glob(".deps/cross/lib/gcc/aarch64-conda-linux-gnu/*/libgcc_s.so.1")
    EMULATOR = [*QEMU, "-L", SYSROOT, "-E", f"LD_LIBRARY_PATH={LIBGCC.parent}"]
else:
    TRIPLE, GLIBC_VERSION = "arm-linux-gnueabihf", (2, 28)
    QEMU = ["qemu-arm", "-cpu", "cortex-a7"]
    EMULATOR = [*QEMU, "-L", f"/usr/{TRIPLE}"]
BOARD_CLI = [*EMULATOR, PREFIX / "bin/npuio"]

pytestmark = pytest.mark.skipif(not BOARD, reason="./dev board runs these")


def run_command(*command, environment=None):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (environment or {}))


def get_output(*command, environment=None):
    result = run_command(*command, environment=environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def expect_equal_output_files(arguments, directory, file_count):
    get_output(*BOARD_CLI, *arguments, "-o", directory / "board")
    get_output(CLI_PATH, *arguments, "-o", directory / "host")
    assert len(read_files(directory / "host")) == file_count
    assert read_files(directory / "board") == read_files(directory / "host")


def expect_equal_descriptions(model):
    board, host = (run_command(*command, "inspect", model, "--json") for command in (BOARD_CLI, [CLI_PATH]))
    assert (board.returncode, board.stdout) == (host.returncode, host.stdout), model
    return board.stdout


@needs_corpus
def test_real_models_are_described_identically():
    for name in json.loads((CORPUS / "expected.json").read_text()):
        expect_equal_descriptions(CORPUS / name)


def test_the_zip_of_a_tflite_model_is_read(tmp_path):
    model = write_files(
        tmp_path / "model.tflite", builders.tflite_model(metadata={"names": {"0": "ant", "1": "bee"}, "stride": 1})
    )
    assert json.loads(expect_equal_descriptions(model))["head"]["labels"]["value"] == ["ant", "bee"]


@pytest.mark.parametrize("model", [DEMO / "model.rknn", MINI_RUNTIME_MODEL], ids=["demo", "padded"])
def test_packing_and_unpacking_give_the_same_bytes(model, tmp_path, random):
    interface = json.loads(get_output(CLI_PATH, "inspect", model, "--json"))
    np.save(tmp_path / "pixels.npy", random.integers(0, 256, interface["inputs"][0]["shape"]).astype("f"))
    expect_equal_output_files(["pack", model, tmp_path / "pixels.npy"], tmp_path / "packed", 1)

    dump_bytes = sum(output["memory"]["bytes"] for output in interface["outputs"])
    dump = write_files(tmp_path / "dump.bin", random.bytes(dump_bytes))
    expect_equal_output_files(
        ["unpack", model, dump, "--form=device"], tmp_path / "unpacked", len(interface["outputs"])
    )


@pytest.mark.parametrize("name", ["image.png", "image.jpg"])
def test_an_image_file_gives_the_same_bytes(name, tmp_path):
    Image.open(DEMO / "photo.png").convert("RGB").save(tmp_path / name)
    expect_equal_output_files(["pack", DEMO / "model.rknn", tmp_path / name], tmp_path, 1)


def test_an_rknn_session_decodes_the_same_detections(tmp_path, random):
    model, image = DEMO / "model.rknn", tmp_path / "noise.png"
    # The fake runtime copies input bytes to its outputs, so noise gives many distinct boxes.
    Image.fromarray(random.integers(0, 256, (300, 300, 3), np.uint8)).save(image)
    detections = []
    for command, fakes in ((BOARD_CLI, BOARD_FAKES), ([CLI_PATH], FAKES)):
        arguments = ["run", model, image, "--json", "--library", fakes / "libfake_rknnrt.so"]
        arguments += ["--draw", tmp_path / "drawn.jpg"]
        output = get_output(*command, *arguments, environment=make_rknn_environment(model))
        detections.append(json.loads(output)["frames"][0]["detections"])
    assert len(detections[1]) > 1
    assert detections[0] == detections[1]


def test_a_linked_rknn_archive_needs_no_shared_runtime(tmp_path, random):
    def build_cli(archive):
        get_output("cmake", BUILD_DIRECTORY, f"-DNPUIO_RKNN_ARCHIVE={archive}")
        get_output("cmake", "--build", BUILD_DIRECTORY, "--target", "npuio_cli")

    try:
        build_cli(shutil.copy(BOARD_FAKES / "libfake_rknnmrt_static.a", tmp_path / "librknnmrt.a"))
        linked_cli = shutil.copy(BUILD_DIRECTORY / "cli/npuio", tmp_path)
    finally:
        build_cli("")

    interface = json.loads(get_output(CLI_PATH, "inspect", MINI_RUNTIME_MODEL, "--json"))
    np.save(tmp_path / "pixels.npy", random.integers(0, 256, interface["inputs"][0]["shape"]).astype("f"))
    arguments = ["run", MINI_RUNTIME_MODEL, tmp_path / "pixels.npy"]
    environment = make_rknn_environment(MINI_RUNTIME_MODEL)
    assert "librknnmrt.so was not found" in run_command(*BOARD_CLI, *arguments, environment=environment).stderr

    get_output(*EMULATOR, linked_cli, *arguments, "-o", tmp_path / "board", environment=environment)
    host_options = ["-o", tmp_path / "host", "--library", FAKES / "libfake_rknnmrt.so"]
    get_output(CLI_PATH, *arguments, *host_options, environment=environment)
    assert len(read_files(tmp_path / "host")) == len(interface["outputs"])
    assert read_files(tmp_path / "board") == read_files(tmp_path / "host")


@pytest.mark.parametrize("file", ["bin/npuio", "lib/libnpuio.so"])
def test_only_an_old_glibc_and_libgcc_are_needed(file):
    requirements = get_output("readelf", "--dynamic", "--version-info", PREFIX / file)
    versions = {(int(major), int(minor)) for major, minor in re.findall(r"Name: GLIBC_(\d+)\.(\d+)", requirements)}
    assert max(versions) <= GLIBC_VERSION
    # glibc 2.28 was released with GCC 8, whose newest libgcc_s version is 7.0.0.
    assert all(int(major) <= 7 for major in re.findall(r"Name: GCC_(\d+)", requirements))
    libraries = set(re.findall(r"Shared library: \[(?:lib)?([a-z_+]+)", requirements))
    assert {"c"} <= libraries <= {"c", "m", "dl", "pthread", "rt", "ld", "gcc_s"}


def test_the_archive_carries_the_licences():
    with tarfile.open(f"{PREFIX}.tar.gz") as archive:
        directory = f"{PREFIX.name}/share/doc/npuio"
        assert b"Apache License" in archive.extractfile(f"{directory}/LICENSE").read()
        notices = archive.extractfile(f"{directory}/THIRD_PARTY_NOTICES.txt").read().decode()
    for library in ("CLI11", "Highway", "libarchive", "libjpeg-turbo", "libpng", "yaml-cpp", "zlib"):
        assert f"=\n{library}\n=" in notices


@pytest.mark.parametrize(("compiler", "source"), [("gcc", "c/run.c"), ("g++", "cpp/detect.cpp")])
def test_the_examples_link_and_get_the_librarys_errors(compiler, source, tmp_path):
    flags = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lnpuio"]
    standard = ["-std=c++20"] if compiler == "g++" else []
    get_output(f"{TRIPLE}-{compiler}", *standard, ROOT / "examples" / source, *flags, "-o", tmp_path / "example")
    result = run_command(*QEMU, "-L", f"/usr/{TRIPLE}", tmp_path / "example", DEMO / "model.rknn")
    assert (result.returncode, "librknnrt.so" in result.stderr) == (2, True), result.stderr


@needs_corpus
@pytest.mark.parametrize("stem", ["r1", "oddn", "n2o"])
def test_the_self_test_passes_on_inputs_that_crash_the_32_bit_runtime(stem):
    model = CORPUS.parent / f"corpus-rknn/{stem}.rk3588.rknn"
    arguments = ["selftest", model, "--json", "--seconds=0", "--library", BOARD_FAKES / "libfake_rknnrt.so"]
    report = json.loads(get_output(*BOARD_CLI, *arguments, environment=make_rknn_environment(model)))
    is_copying = any("copying calls" in warning for warning in report["warnings"])
    assert (report["passed"], is_copying) == (True, BOARD == "armv7" and stem != "n2o")

"""The wheels in dist/, each installed in a new environment outside the checkout. `./dev dist ARCH` runs these."""

import json
import os
import platform
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import CORPUS, DEMO, ROOT, needs_corpus

ARCHITECTURE = os.environ.get("NPUIO_WHEEL_ARCHITECTURE")
PYTHON_VERSIONS = os.environ.get("NPUIO_WHEEL_PYTHONS", "").split()
IS_EMULATED = platform.machine() != ARCHITECTURE
EMULATOR = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", ROOT / ".deps/qemu-root"] if IS_EMULATED else []
MAXIMUM_WHEEL_BYTES = 8 * 2**20

DETECTION_SCRIPT = """
import json, sys
import numpy as np, npuio
from PIL import Image

model, image, *twin = sys.argv[1:]
session = npuio.InferenceSession(model, twin=twin[0] if twin else None)
preprocessor, decoder = npuio.Preprocessor(session.model.inputs[0], "rgb"), npuio.Decoder(session)
result, _ = session.submit(np.asarray(Image.open(image).convert("RGB")), preprocessor, decoder).result()
print(json.dumps({"instruction_set": npuio.instruction_set(), "labels": list(result.labels)}))
"""

pytestmark = pytest.mark.skipif(not ARCHITECTURE, reason="./dev dist ARCH runs these")


@dataclass(frozen=True)
class Installation:
    wheel: Path
    directory: Path

    def run_command(self, *command):
        result = subprocess.run(command, capture_output=True, text=True, cwd=self.directory, env={"PATH": os.defpath})
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def detect_with_python(self, *paths):
        return self.run_command(self.directory / "bin/python", "-c", DETECTION_SCRIPT, *paths)

    def detect_with_cli(self, *arguments):
        document = self.run_command(*EMULATOR, self.directory / "bin/npuio", "run", *arguments, "--json")
        return [detection["label"] for detection in document["frames"][0]["detections"]]


@pytest.fixture(scope="module", params=PYTHON_VERSIONS)
def installation(request, tmp_path_factory):
    version = request.param
    (wheel,) = ROOT.glob(f"dist/npuio-*-cp{version.replace('.', '')}-*manylinux*_{ARCHITECTURE}.whl")
    directory = tmp_path_factory.mktemp("environment")
    python = ROOT / f".deps/python-{ARCHITECTURE}-{version}/bin/wheel-python"
    subprocess.run([python, "-m", "venv", "--without-pip", directory], check=True)
    # pip runs in the new interpreter, so it checks the wheel's tags and evaluates its markers as a user's would.
    pip = [sys.executable, "-m", "pip", "--python", directory / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", f"{wheel}[onnx]", "pillow"], check=True)
    return Installation(wheel, directory)


def test_the_size_is_within_the_limit(installation):
    assert installation.wheel.stat().st_size <= MAXIMUM_WHEEL_BYTES


def test_the_notices_are_included(installation):
    with zipfile.ZipFile(installation.wheel) as wheel:
        (name,) = [name for name in wheel.namelist() if name.endswith(".dist-info/licenses/THIRD_PARTY_NOTICES.txt")]
        notices = wheel.read(name).decode()
    for library in ("CLI11", "Highway", "libarchive", "libjpeg-turbo", "nanobind", "nlohmann/json", "yaml-cpp"):
        assert f"=\n{library}\n=" in notices


def test_the_demo_runs_through_its_twin(installation):
    model, image, twin = DEMO / "model.rknn", DEMO / "photo.png", DEMO / "model.onnx"
    expected = ["blue", "green", "red", "red"]
    assert sorted(installation.detect_with_python(model, image, twin)["labels"]) == expected
    assert sorted(installation.detect_with_cli(model, image, "--twin", twin)) == expected


@needs_corpus
def test_a_real_detector_finds_the_cup(installation):
    (model,) = CORPUS.rglob("yolov8n_dynamic_int8.onnx")
    result = installation.detect_with_python(model, CORPUS / "images/coffee.png")
    assert "cup" in result["labels"]
    assert result["instruction_set"].startswith("NEON") == (ARCHITECTURE == "aarch64")

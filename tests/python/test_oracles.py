"""The readers against vendors' own libraries, on real models."""

import json
import subprocess

import pytest

import npuio
from support import CORPUS, FAKES, needs_corpus

pytestmark = needs_corpus
XIR_LISTER = FAKES / "xir_lister"


@pytest.mark.parametrize("path", sorted(CORPUS.glob("movidius/b*.blob")), ids=lambda path: path.stem)
def test_blobs_agree_with_depthai(path):
    import depthai

    model = npuio.load(path)
    if model.vendor["blob_version"] == "5.0":
        pytest.skip("depthai does not read version 5")
    blob = depthai.OpenVINO.Blob(path)
    types = {"FP16": "float16", "U8F": "uint8", "INT": "int32", "FP32": "float32", "I8": "int8"}
    for actual, expected in ((model.inputs, blob.networkInputs), (model.outputs, blob.networkOutputs)):
        listed = {
            name: (types[info.dataType.name], info.dims[::-1], info.offset)
            for name, info in expected.items()
            if "@shape" not in name
        }
        assert {
            desc.name: (desc.dtype, [dim.extent for dim in desc.memory.dims], desc.vendor["buffer_offset"])
            for desc in actual
        } == listed


@pytest.mark.skipif(not XIR_LISTER.exists(), reason="libxir is not installed")
@pytest.mark.parametrize("path", sorted(CORPUS.glob("xmodel/vai[23]*.xmodel")), ids=lambda path: path.stem)
def test_xmodels_agree_with_libxir(path):
    listed = [
        json.loads(line)
        for line in subprocess.run([XIR_LISTER, path], capture_output=True, check=True).stdout.splitlines()
    ]
    actual = [
        [part.name, side, desc.name, desc.vendor["fix_point"], *desc.shape]
        for part in npuio.load(path).subgraphs
        if part.device == "npu"
        for side, descs in enumerate((part.inputs, part.outputs))
        for desc in descs
    ]
    assert listed
    assert sorted(actual) == sorted(listed)

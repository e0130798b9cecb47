"""Debian's real VART runner on fake hardware. Run as a script, this checks one model with the fake preloaded."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest

import builders
import npuio
from fakes import compute_fake_output
from support import CORPUS, FAKES, needs_corpus

FAKE = FAKES / "libfake_dpu.so"
BATCH = 3
pytestmark = pytest.mark.skipif(not FAKE.exists(), reason="VART is not installed")


def check_subgraph(path, part):
    locations = [
        f"{side} {desc.vendor['reg_id']} {desc.vendor['ddr_addr']} {np.prod(desc.shape)}"
        for side, descs in enumerate((part.inputs, part.outputs))
        for desc in descs
    ]
    os.environ["FAKE_TENSORS"] = f"{BATCH} 0 " + " ".join(locations)
    session = npuio.InferenceSession(path, subgraph=part.name, dequantize=False)
    given = [np.random.default_rng(1).integers(-128, 128, node.shape, np.int8) for node in session.get_inputs()]
    outputs = session.run(None, given)
    for buffer, each in zip(session.input_buffers(), given, strict=True):
        for item in range(BATCH):
            buffer.data(item)[:] = each[item]
    session.run_buffers()
    for index, (output, buffer) in enumerate(zip(outputs, session.output_buffers(), strict=True)):
        for item in range(BATCH):
            expected = compute_fake_output([each[item] for each in given], index, output[item].size).tobytes()
            assert output[item].tobytes() == expected == buffer.data(item).tobytes()


def list_embedded_models():
    for path in sorted(CORPUS.glob("xmodel/vai*.xmodel")):
        if npuio.load(path).vendor.get("target", "").startswith(("DPUCZ", "DPUCVDX8G", "DPUCV2")):
            yield path


@needs_corpus
@pytest.mark.parametrize("path", list(list_embedded_models()), ids=lambda path: path.stem)
def test_each_dpu_subgraph_runs_at_the_runners_batch(path):
    result = subprocess.run(
        [sys.executable, __file__, path], env=os.environ | {"LD_PRELOAD": str(FAKE)}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-2000:]


@needs_corpus
@pytest.mark.parametrize(
    ("name", "preloaded"), [("vai35_pynq_mnist", ""), ("vai35_pynq_mnist", FAKE), ("vai11_ssd_pedestrian_u50", FAKE)]
)
def test_no_dpu_a_wrong_fingerprint_or_an_old_file_do_not_abort(name, preloaded, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(preloaded))
    monkeypatch.setenv("FAKE_TENSORS", "1 12345")
    with pytest.raises(npuio.Error, match="trial process"):
        npuio.InferenceSession(CORPUS / f"xmodel/{name}.xmodel", subgraph=0)


@needs_corpus
def test_cpu_subgraphs_are_named():
    with pytest.raises(npuio.Error, match="CPU"):
        npuio.InferenceSession(CORPUS / "xmodel/vai30_customop_kv260.xmodel")


def test_a_file_that_vart_rejects_does_not_abort():
    with pytest.raises(npuio.Error, match="trial process"):
        npuio.InferenceSession(builders.xmodel())


@pytest.mark.parametrize("on_device", [False, True])
def test_a_chain_is_routed_by_name_and_its_runners_share_the_users_attrs(on_device, tmp_path):
    runner, path = FAKES / "libfake_vart_runner.so", tmp_path / "chain.xmodel"
    ctypes.CDLL(str(runner)).fake_write_chain(bytes(path))
    attrs = {"lib": str(runner), "bias": 3, "on_device": on_device}
    session = npuio.InferenceSession(path, attrs=attrs, queue_depth=1)
    assert (session.input_names, session.output_names, session.get_inputs()[0].shape) == (["image"], ["result"], [2, 6])
    assert (npuio.get_input_scale(session.native.inputs), npuio.get_output_scale(session.native.outputs)) == (
        [2],
        [0.5],
    )
    stored = np.arange(12, dtype="f").reshape(2, 6)
    middle = stored + 3
    expected = middle + stored + 3 + 10
    np.testing.assert_array_equal(session.run(None, stored / 2)[0], expected / 2)

    # Another chain has attrs of its own, so it is not bound to the first one's DPU core.
    request = session.create_infer_request()
    for level in range(3):
        with open(os.memfd_create("frame"), "r+b", buffering=0) as file:
            file.write((stored + level).astype(np.int8).tobytes())
            request.import_buffer("image", file.fileno())
        request.run()
        np.testing.assert_array_equal(request.output_buffers()[0].data(1).ravel(), expected[1] + 2 * level)


if __name__ == "__main__":
    for subgraph in npuio.load(sys.argv[1]).subgraphs:
        if subgraph.device == "npu":
            check_subgraph(sys.argv[1], subgraph)

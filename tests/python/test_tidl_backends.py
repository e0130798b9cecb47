"""TIDLRT and TI's ONNX Runtime provider, on fake runtimes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import builders
import npuio
from builders.graphs import make_onnx_stub, onnx_model
from npuio import InferenceSession
from support import write_files

FEED = {"x": [[[[1, 2]]]]}


def test_tidlrt_honours_borders_and_gives_the_sources_types(fake_runtime, tmp_path, monkeypatch):
    directory = write_files(tmp_path, builders.tidl_detector())
    session = InferenceSession(directory, library=fake_runtime("tidlrt").path)
    floats = np.arange(768, dtype=np.float32)
    dets, labels = session.run(None, {"images": floats.view(np.uint8).reshape(1, 3, 32, 32)})
    np.testing.assert_array_equal(dets, floats[:20].reshape(1, 4, 5))
    assert (labels.dtype, labels.shape, session.output_buffers()[1].desc.dtype) == (np.int64, (1, 4), "float32")
    monkeypatch.setenv("FAKE_FAIL", "TIDLRT_invoke -1")
    with pytest.raises(npuio.Error, match="TIDLRT_invoke"):
        session.run_buffers()
    (directory / "artifacts/subgraph_0_tidl_net.bin").unlink()
    with pytest.raises(npuio.Error, match=r"subgraph_0_tidl_net\.bin is missing"):
        InferenceSession(directory, library=fake_runtime("tidlrt").path)


def test_sdk_8s_tidlrt_gets_tensors_of_four_dimensions(fake_runtime, tmp_path):
    session = InferenceSession(
        write_files(tmp_path, builders.tidl_detector(sdk=8)), library=fake_runtime("tidlrt_sdk8").path
    )
    floats = np.arange(768, dtype=np.float32)
    np.testing.assert_array_equal(
        session.run(None, floats.view(np.uint8).reshape(1, 3, 32, 32))[0].ravel(), floats[:20]
    )


@pytest.fixture
def stock_library(monkeypatch):
    path = next((Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so*"))
    monkeypatch.setenv("FAKE_ONNXRUNTIME", str(path))
    return path


@pytest.fixture
def directory(tmp_path, stock_library):
    slots = [builders.Slot("x", (1, 1, 2))], [builders.Slot("a", (1, 1, 2))]
    files = {
        "model/net.onnx": make_onnx_stub({"x": [1, 1, 1, 2]}, {"y": [1, 1, 1, 2]}),
        "artifacts/a_tidl_io_1.bin": builders.tidl_descriptor(*slots),
        "artifacts/a_tidl_net.bin": bytes(16),
        "artifacts/allowedNode.txt": "1\n1\n0\n",
        "artifacts/onnxrtMetaData.txt": "numGraphNodes=2\n0:subGraphName=a\n0:inDataNames=x\n",
    }
    return write_files(tmp_path, files)


@pytest.fixture(params=["tidl_onnxruntime", "tidl_onnxruntime_struct"])
def provider(request, fake_runtime):
    return fake_runtime(request.param)


def test_a_split_model_needs_tis_provider_and_every_artifact(directory, provider, stock_library):
    assert InferenceSession(directory, library=provider.path).run(None, FEED)[0].tolist() == FEED["x"]
    assert provider.take_events("vardim") == ["1"]
    with pytest.raises(npuio.Error, match="TI's build"):
        InferenceSession(directory, library=stock_library)
    (directory / "artifacts/a_tidl_net.bin").unlink()
    with pytest.raises(npuio.Error, match="is missing"):
        InferenceSession(directory, library=provider.path)


def test_runs_of_the_provider_do_not_overlap(directory, provider, monkeypatch):
    monkeypatch.setenv("FAKE_LATENCY", "5000")
    session = InferenceSession(directory, library=provider.path, workers=3)
    with ThreadPoolExecutor(3) as executor:
        results = list(executor.map(lambda _: session.run(None, FEED)[0].tolist(), range(9)))
    assert results == [FEED["x"]] * 9


@pytest.mark.parametrize(("text", "level"), [("0", "0"), ("GraphOptimizationLevel.ORT_ENABLE_BASIC", "1")])
def test_the_provider_gets_the_optimization_level_of_the_compilation(directory, provider, text, level):
    write_files(
        directory / "param.yaml", f"session:\n  runtime_options:\n    onnxruntime:graph_optimization_level: {text}\n"
    )
    InferenceSession(directory, npuio.SessionOptions(), library=provider.path)
    assert provider.take_events("optimization_level") == [level]
    with pytest.raises(npuio.Error, match=f"compiled with {level}"):
        InferenceSession(directory, library=provider.path, graph_optimization_level=2)


def test_the_provider_opens_an_onnx_file_as_tis_examples_do(directory, provider):
    def open_session(**options):
        providers = ["TIDLExecutionProvider", "CPUExecutionProvider"]
        return InferenceSession(directory / "model/net.onnx", None, providers, [options, {}], library=provider.path)

    session = open_session(artifacts_folder=directory / "artifacts", debug_level=2)
    assert (session.get_providers(), provider.take_events("debug_level")) == (["TIDLExecutionProvider"], ["2"])
    assert session.run(None, FEED)[0].tolist() == FEED["x"]
    with pytest.raises(npuio.Error, match="artifacts_folder"):
        open_session()


def test_options_that_the_older_provider_cannot_take_are_reported(directory, fake_runtime):
    library = fake_runtime("tidl_onnxruntime_struct").path
    with pytest.warns(UserWarning, match="core_number"):
        InferenceSession(directory, providers=[("TIDLExecutionProvider", {"core_number": 2})], library=library)


def test_outputs_of_rank_6_get_their_declared_rank(directory, provider):
    """Only the run shows the rank of this Reshape, as with a subgraph's output before SDK 11.2."""
    inputs = {"x": ("float32", [1, 1, 1, 2]), "shape": ("int64", ["rank"])}
    write_files(
        directory / "model/net.onnx",
        onnx_model([("Reshape", ["x", "shape"], ["y"])], inputs, {"y": ("float32", [1, 2])}),
    )
    session = InferenceSession(directory, library=provider.path)
    assert session.run(None, FEED | {"shape": [1, 1, 1, 1, 1, 2]})[0].tolist() == [[1, 2]]


def test_backend_selects_among_a_models_backends(directory):
    with pytest.raises(npuio.Error, match="'tidlrt', 'tidl-onnxruntime'"):
        InferenceSession(directory, backend="rknn")

"""NCAPI v2, on a fake runtime."""

import numpy as np
import pytest

import builders
import npuio
from npuio import InferenceSession, TensorDesc


@pytest.fixture
def open_ncapi(fake_runtime, monkeypatch):
    monkeypatch.setenv("FAKE_TENSORS", "1 3 6 4 1 10 1 1")
    return lambda **options: InferenceSession(builders.ncsdk2(), library=fake_runtime("mvnc").path, **options)


def test_the_device_gets_dense_fp16_from_the_callers_own_layout(open_ncapi, random):
    session = open_ncapi(workers=3)
    planes = random.random((9, 3, 4, 8), np.float32)
    session.set_host_desc("input_0", TensorDesc((1, 3, 4, 6), "float32", "NCHW", strides=planes.strides))
    for item, future in [(item, session.run_async(None, item)) for item in planes]:
        np.testing.assert_array_equal(
            future.result()[0].ravel(), item[..., :6].transpose(1, 2, 0).ravel()[:10].astype(np.float16)
        )


@pytest.mark.parametrize("code", range(-15, 0))
@pytest.mark.parametrize(
    "call",
    ["ncDeviceOpen", "ncGraphAllocate", "ncFifoAllocate", "ncFifoWriteElem", "ncGraphQueueInference", "ncFifoReadElem"],
)
def test_each_ncapi_error_names_the_call(call, code, open_ncapi, monkeypatch):
    monkeypatch.setenv("FAKE_FAIL", f"{call} {code}")
    with pytest.raises(npuio.Error, match=rf"{call} returned {code}: (?!the code is undocumented)"):
        open_ncapi().run(None, np.zeros((1, 4, 6, 3), "f"))


def test_sessions_share_one_open_device(open_ncapi, random):
    image = random.random((1, 4, 6, 3), np.float32)
    sessions = [open_ncapi() for _ in range(3)]
    del sessions[0]
    for session in sessions:
        np.testing.assert_array_equal(session.run(None, image)[0].ravel(), image.ravel()[:10].astype(np.float16))


@pytest.mark.parametrize("vendor_conversion", [False, True])
@pytest.mark.parametrize("padding", ["16 0", "0 2"], ids=["rows", "pixels"])
def test_a_padded_graphs_strides_are_adopted(padding, vendor_conversion, open_ncapi, random, monkeypatch):
    monkeypatch.setenv("FAKE_TENSORS", f"1 3 6 4 1 5 6 4 {padding}")
    with pytest.warns(UserWarning, match="reports the shape"):
        session = open_ncapi(vendor_conversion=vendor_conversion)
    image = random.random((1, 4, 6, 3), np.float32)
    np.testing.assert_array_equal(session.run(None, image)[0].ravel()[:72], image.ravel().astype(np.float16))

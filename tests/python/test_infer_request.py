"""InferRequest, and importing dma-bufs. A memory file serves as the dma-buf."""

import fcntl
import gc
import os
import subprocess
import sys

import numpy as np
import pytest

import npuio
from builders.graphs import onnx_model
from fakes import make_rknn_environment
from support import FAKES, FIXTURES

ODD = FIXTURES / "rknn/odd_plane.rk3588.rknn"
NEGATE = onnx_model([("Neg", ["x"], ["y"])], {"x": ("float32", [4])}, {"y": ("float32", [4])})


def create_buffer(content):
    file = open(os.memfd_create("frame", os.MFD_ALLOW_SEALING), "r+b", buffering=0)  # noqa: SIM115
    file.write(content)
    return file


def read_first_output(request):
    return request.output_buffers()[0].data().flat[0]


def count_descriptors():
    return len(os.listdir("/proc/self/fd"))


def test_requests_have_their_own_buffers_and_workers(open_rknn):
    session = open_rknn(ODD, queue_depth=1, timeout=1)
    requests = [session.create_infer_request() for _ in range(4)]
    assert [request.worker for request in requests] == [0, 1, 2, 0]
    for level, request in enumerate(requests):
        request.input_buffers()[0].data()[...] = level
    for request in requests:
        request.run()
    session.run(None, np.full((1, 5, 7, 3), 200, np.uint8))
    assert [read_first_output(request) for request in requests] == [0, 1, 2, 3]
    with pytest.raises(npuio.Error, match="workers 0 to 2"):
        session.create_infer_request(3)


def test_a_request_keeps_its_session_and_a_view_survives_close(open_rknn):
    request = open_rknn(ODD).create_infer_request()
    gc.collect()
    request.run()

    session = open_rknn(ODD)
    request = session.create_infer_request()
    with create_buffer(bytes([6]) * 4096) as file:
        request.import_buffer("pixels", file.fileno())
    request.run()
    views = request.input_buffers()[0].data(), request.output_buffers()[0].data()
    session.close()
    for call in (request.run, request.input_buffers, session.run_buffers, session.create_infer_request):
        with pytest.raises(npuio.Error, match="closed"):
            call()
    del session, request, call
    gc.collect()
    assert [view.flat[0] for view in views] == [6, 6]


def test_each_shape_set_has_buffers_of_its_own_size(open_rknn):
    session = open_rknn(FIXTURES / "rknn/dynamic.rk3588.rknn")
    request = session.create_infer_request()
    with create_buffer(bytes([3]) * 4096) as file:
        request.import_buffer("pixels", file.fileno())
    for index, shape_set in 2 * list(enumerate(session.model.shape_sets)):
        request.select_shape_set(index)
        request.run()
        assert (request.output_buffers()[0].desc.shape, read_first_output(request)) == (shape_set.outputs[0].shape, 3)


def test_an_imported_range_is_used_in_place(open_rknn):
    session = open_rknn(ODD)
    with create_buffer(bytes(8192)) as file:
        session.import_buffer("pixels", file.fileno(), 4096)
        os.pwrite(file.fileno(), bytes([5]) * 4096, 4096)
        with pytest.raises(npuio.Error, match=r"pixels.*do not fit at offset 8000"):
            session.import_buffer("pixels", file.fileno(), 8000)
    session.run_buffers()
    assert read_first_output(session) == 5


def test_rotating_buffers_are_imported_once(open_rknn, fake_runtime):
    request = open_rknn(ODD).create_infer_request()
    files = [create_buffer(bytes([level]) * 4096) for level in range(4)]
    for level, file in 3 * list(enumerate(files)):
        with open(os.dup(file.fileno())) as duplicate:
            request.import_buffer("pixels", duplicate.fileno())
        request.run()
        assert read_first_output(request) == level
    assert len(fake_runtime("rknnrt").take_events("import")) == len(files)
    for file in files:
        file.close()


def test_imports_are_bounded_and_released(open_rknn):
    session = open_rknn(ODD)
    initial_count = count_descriptors()
    for level in range(100):
        with create_buffer(bytes([level]) * 4096) as file:
            session.import_buffer("pixels", file.fileno())
        session.run_buffers()
        assert read_first_output(session) == level
    assert count_descriptors() <= initial_count + 33
    session.close()
    assert count_descriptors() == initial_count


def test_a_read_only_buffer_can_be_an_input_only():
    request = npuio.InferenceSession(NEGATE).create_infer_request()
    with create_buffer(np.float32([1, 2, 3, 4]).tobytes()) as file:
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)
        with open(f"/proc/self/fd/{file.fileno()}", "rb") as read_only:
            request.import_buffer("x", read_only.fileno())
            with pytest.raises(npuio.Error, match=r"'y'.*written"):
                request.import_buffer("y", read_only.fileno())
    request.run()
    assert request.output_buffers()[0].data().tolist() == [-1, -2, -3, -4]
    assert not request.input_buffers()[0].data().flags.writeable


@pytest.mark.parametrize(
    ("vendor_conversion", "expected"), [(False, "END run START"), (True, "END START run END START")]
)
def test_only_a_copying_run_is_inside_a_cpu_access(vendor_conversion, expected):
    library = FAKES / "libfake_rknnrt.so"
    script = f"""
import os, npuio
from fakes import FakeRuntime
runtime = FakeRuntime("rknnrt")
session = npuio.InferenceSession({str(ODD)!r}, library=runtime.path, vendor_conversion={vendor_conversion})
descriptor = os.memfd_create("frame")
os.ftruncate(descriptor, 4096)
session.import_buffer("pixels", descriptor)
runtime.take_events("access")
session.run_buffers()
print(*runtime.take_events("access"))
"""
    environment = os.environ | make_rknn_environment(ODD) | {"LD_PRELOAD": str(library), "FAKE_LOG_ACCESS": "1"}
    environment["PYTHONPATH"] = os.path.dirname(__file__)
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert result.stdout.strip() == expected

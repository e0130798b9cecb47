"""Sessions on the CPU runtimes and on the twin."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import builders
import npuio
from npuio import InferenceSession, OrtValue, TensorDesc
from support import DEMO, dequantize, load_values

ADD = builders.onnx_model(
    [("Add", ["x", "state"], ["sum"]), ("Neg", ["x"], ["negative"])],
    {"x": ("float32", ["n", 3]), "state": ("float32", [2, 3])},
    {"sum": ("float32", [2, 3]), "negative": ("float32", ["n", 3])},
    metadata={"author": "test"},
)
X = np.arange(6, dtype=np.float32).reshape(2, 3)
IMAGE = np.asarray(Image.open(DEMO / "photo.png"))
EXPECTED_BOXES = [[70, 70, 230, 230], [230, 280, 360, 430], [370, 90, 570, 210], [470, 320, 570, 420]]


def open_twin(**options):
    return InferenceSession(DEMO / "model.rknn", twin=DEMO / "model.onnx", **options)


def test_it_replaces_onnx_runtime():
    session, reference = (
        kind(ADD, onnxruntime.SessionOptions(), ["CPUExecutionProvider"])
        for kind in (InferenceSession, onnxruntime.InferenceSession)
    )
    for side in ("get_inputs", "get_outputs"):
        assert [(n.name, n.type, n.shape) for n in getattr(session, side)()] == [
            (n.name, n.type, n.shape) for n in getattr(reference, side)()
        ]
    for key, value in vars(session.get_modelmeta()).items():
        assert value == getattr(reference.get_modelmeta(), key)
    feed = {"x": X[:, ::-1], "state": X.tolist()}
    np.testing.assert_array_equal(session.run(["negative", "sum"], feed), reference.run(["negative", "sum"], feed))
    with pytest.raises(AttributeError):
        session.get_inputs()[0].name = "y"


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"x": X}, "'state' is missing"),
        ({"z": X}, "'z'.*'x'"),
        ({"x": X.astype("i8"), "state": X}, "'x' must be float32.*int64"),
        ({"x": X.T, "state": X}, r"\[n, 3\].*\[3, 2\]"),
    ],
)
def test_a_wrong_feed_names_what_was_expected_and_given(feed, message):
    with pytest.raises(npuio.Error, match=message):
        InferenceSession(ADD).run(None, feed)


def test_an_initializer_that_is_an_input_can_be_overridden():
    tensors = {"x": ("float32", [2, 3]), "bias": ("float32", [2, 3])}
    session = InferenceSession(
        builders.onnx_model([("Add", list(tensors), ["y"])], tensors, {"y": tensors["x"]}, {"bias": X})
    )
    assert (session.input_names, [node.name for node in session.get_overridable_initializers()]) == (["x"], ["bias"])
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], 2 * X)
    np.testing.assert_array_equal(session.run(None, {"x": X, "bias": (-X).tolist()})[0], 0 * X)


def test_a_scale_is_read_only_from_a_tensor():
    with pytest.raises(TypeError, match="TensorDesc"):
        npuio.get_input_scale(3)


def test_bound_arrays_are_used_in_place():
    session = InferenceSession(ADD)
    given, result = OrtValue.ortvalue_from_numpy(X.copy()), OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", given)
    binding.bind_input("state", "cpu", 0, np.float32, X.shape, X.ctypes.data)
    binding.bind_ortvalue_output("sum", result)
    binding.bind_output("negative")
    given.update_inplace(2 * X)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal([result.numpy(), binding.copy_outputs_to_cpu()[1]], [3 * X, -2 * X])


def test_streams_keep_their_own_state():
    session = InferenceSession(ADD)
    first, second = (session.stream(state={"sum": "state"}) for _ in range(2))
    assert repr(first).startswith("<Stream of ")
    first.run(None, {"x": X})[0][:] = 99
    np.testing.assert_array_equal([first.run(["sum"], {"x": X})[0], second.run(["sum"], {"x": X})[0]], [2 * X, X])
    first.reset()
    np.testing.assert_array_equal(first.run(["sum"], {"x": X})[0], X)


def test_callbacks_come_in_order_and_the_input_is_consumed():
    seen, scratch = [], X.copy()
    with InferenceSession(ADD, workers=3) as session:
        for number in range(50):
            scratch[:] = number
            session.run_async(
                ["sum"],
                {"x": scratch, "state": X},
                lambda outputs, tag, error: seen.append((outputs[0][0, 0], tag, error)),
                number,
            )
    assert seen == [(number, number, "") for number in range(50)]
    with pytest.raises(npuio.Error, match="closed"):
        session.run(None, [X, X])


def test_an_error_reaches_only_the_request_that_caused_it():
    session = InferenceSession(ADD)
    bad, good = session.run_async(None, [np.zeros((5, 3), "f"), X]), session.run_async(None, [X, X])
    assert isinstance(bad.exception(), npuio.Error)
    np.testing.assert_array_equal(good.result()[0], 2 * X)


def test_the_interpreter_may_exit_with_work_in_flight():
    script = f"""
import threading, numpy, npuio
session = npuio.InferenceSession({str(DEMO / "model.onnx")!r})
feed = numpy.zeros((1, 3, 256, 256), "f")
for _ in range(9): session.run_async(None, feed, lambda *_: print(end="."))
other = npuio.Converter(*[session.get_inputs()[0].desc] * 2)
threading.Thread(target=lambda: [other(feed) for _ in iter(int, 1)], daemon=True).start()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout, result.stderr) == (0, "." * 9, "")


def test_tflite_takes_and_gives_what_litert_does(random):
    session = InferenceSession(builders.tflite_model((-1, 2, 2, 3)))
    for batch in (1, 3):
        data = random.integers(-128, 128, (batch, 2, 2, 3), np.int8)
        np.testing.assert_array_equal(session.run(None, {"x": data})[0], (data + 3.0) / 2)


def test_with_no_runtime_the_error_says_what_to_do(monkeypatch):
    monkeypatch.delenv("NPUIO_RKNN_LIBRARY", raising=False)
    with pytest.raises(npuio.Error, match=r"librknnrt\.so.*LD_LIBRARY_PATH.*NPUIO_RKNN_LIBRARY.*--twin"):
        InferenceSession(DEMO / "model.rknn")


def test_the_twin_normalizes_exactly_once_on_every_route():
    session = open_twin()
    pixels = np.ascontiguousarray(IMAGE[None, 40:296, 40:296])
    planar = pixels.transpose(0, 3, 1, 2).astype(np.float32)
    expected = InferenceSession(DEMO / "model.onnx").run(None, planar / 255)[0]
    raw = open_twin(dequantize=False)
    stored = raw.run(None, (planar - 128).astype(np.int8))[0]
    routes = [
        session.run(None, pixels)[0],
        session.run(None, planar)[0],
        open_twin(normalized=True).run(None, planar / 255)[0],
        dequantize(raw.native.outputs[0], stored),
    ]
    for desc in (session.get_inputs()[0].desc, session.model.inputs[0]):
        routes.append(session.submit(pixels[0], npuio.Preprocessor(desc)).result()[0][0])
    routes.append(session.run(None, npuio.Preprocessor(session.get_inputs()[0])(pixels[0])[0])[0])
    for found in routes:
        np.testing.assert_allclose(found, expected, atol=0.51 / 255)


def test_input_that_looks_normalized_warns_once():
    session = open_twin()
    with pytest.warns(UserWarning, match="looks normalized"):
        session.run(None, np.full((1, 3, 256, 256), 0.5, "f"))
    session.run(None, np.full((1, 3, 256, 256), 0.5, "f"))


def test_frames_go_to_boxes_by_submit_and_by_the_sessions_buffers():
    session = open_twin()
    pre, decoder = npuio.Preprocessor(session.model.inputs[0]), npuio.Decoder(session)
    submitted, _ = session.submit(IMAGE, pre, decoder).result()
    _, placement = pre(IMAGE, out=session.input_buffers()[0].data(0))
    session.run_buffers()
    for found in (submitted, decoder(session.output_buffers(), placement)):
        np.testing.assert_allclose(sorted(found.boxes.tolist()), EXPECTED_BOXES, atol=3)
    output = session.output_buffers()[0]
    assert np.shares_memory(np.from_dlpack(output), output.data(0))


def test_host_descriptors_convert_on_every_write_and_read(random):
    session = open_twin()
    canvas = random.integers(0, 256, (256, 300, 3)).astype(np.float32)
    expected = session.run(None, canvas[None, :, :256].astype(np.uint8))[0]
    session.set_host_desc(
        "images", TensorDesc((1, 256, 256, 3), "float32", "NHWC", strides=(canvas.nbytes, *canvas.strides))
    )
    half = TensorDesc((1, 7, 4096), "float16", strides=(57344, 2, 14))
    session.set_host_desc("output0", half)
    for given in (canvas, canvas.tobytes(), canvas[None, :, :256]):
        np.testing.assert_array_equal(
            load_values(half, session.run(None, {"images": given})[0].tobytes()), expected.astype(np.float16)
        )

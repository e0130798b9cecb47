import pickle

import cv2
import numpy as np
import pytest

import npuio
from npuio import Converter, Frame, Plane, Preprocessor, TensorDesc
from support import dequantize, load_values, quantize, store_values

SHAPE = (1, 19, 5, 7)
REAL = TensorDesc(SHAPE, "float32", axes="NCHW")
BLOCKED = TensorDesc(SHAPE, "int8", axes="NCHW", layout="NCHW16c", scale=0.1, zero_point=-3)


@pytest.fixture
def real(random):
    return random.normal(0, 6, SHAPE).astype(np.float32)


def test_every_buffer_representation_gives_the_same_values(real):
    stored = quantize(BLOCKED, real)
    packed = Converter(REAL, BLOCKED)(real)
    assert (packed.shape, packed.tobytes()) == ((1, 2, 5, 7, 16), store_values(BLOCKED, stored).tobytes())
    strided_view = np.repeat(packed, 2, axis=3)[:, :, :, ::2]
    unpack = pickle.loads(pickle.dumps(Converter(BLOCKED, REAL)))
    for buffer in (
        packed,
        packed.tobytes(),
        bytearray(packed),
        packed.view(np.uint8).ravel(),
        stored,
        strided_view,
        npuio.OrtValue(packed),
    ):
        np.testing.assert_array_equal(unpack(buffer), dequantize(BLOCKED, stored))


def test_views_are_read_and_written_without_touching_their_gaps(real):
    canvas = np.full((1, 19, 10, 9), 99, np.float32)
    Converter(REAL, REAL)(real[:, ::-1], out=canvas[:, :, ::2, 1:8])
    np.testing.assert_array_equal(canvas[:, :, ::2, 1:8], real[:, ::-1])
    assert (canvas == 99).sum() == canvas.size - real.size


def test_a_callers_strides_take_the_view_or_its_memory(random):
    rows = random.random((4, 10), np.float32)
    convert = Converter(TensorDesc((4, 6), "float32", strides=(40, 4)), TensorDesc((4, 6), "float16"))
    for buffer in (rows, rows[:, :6], rows.tobytes()[: 3 * 40 + 24]):
        np.testing.assert_array_equal(convert(buffer), rows[:, :6].astype(np.float16))


def test_equal_stored_and_logical_shapes_are_distinguished_by_strides():
    last = TensorDesc((1, 3, 3, 3), "float32", "NCHW", "NHWC")
    stored = np.arange(27, dtype="f").reshape(1, 3, 3, 3)
    for buffer in (stored, stored.transpose(0, 3, 1, 2)):
        np.testing.assert_array_equal(Converter(last, last.as_real())(buffer), stored.transpose(0, 3, 1, 2))


def test_a_dlpack_tensor_is_a_buffer(real):
    class DlpackTensor:
        __dlpack__ = staticmethod(real.__dlpack__)
        __dlpack_device__ = staticmethod(real.__dlpack_device__)

    np.testing.assert_array_equal(Converter(REAL, REAL)(DlpackTensor()), real)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((1, 96, 8, 8), "float16"), ((1, 2, 4, 6), "int8"), ((1, 1, 4, 6), "int64")]
)
def test_channels_move_last(shape, dtype, random):
    data = random.integers(-100, 100, shape).astype(dtype)
    last = TensorDesc(data.transpose(0, 2, 3, 1).shape, dtype, axes="NHWC")
    np.testing.assert_array_equal(
        Converter(TensorDesc(shape, dtype, axes="NCHW"), last)(data), data.transpose(0, 2, 3, 1)
    )


def test_scales_per_axis_and_a_dpus_rounding():
    per_axis = TensorDesc((2, 2), "int8", scale=[1, 0.5], zero_point=[0, 10], axis=-1)
    assert Converter(per_axis, per_axis.as_real())(np.int8([[1, 12], [3, 14]])).tolist() == [[1, 1], [3, 2]]
    dpu = TensorDesc((4,), "int8", scale=2, rounding="half_up")
    assert Converter(dpu.as_real(), dpu)(np.float32([200, 3, 255, 5])).tolist() == [100, 2, 127, 3]


def test_wrong_buffers_are_rejected_with_the_cause():
    pixels = TensorDesc((1, 640, 640, 3), "uint8", name="images")
    with pytest.raises(ValueError, match=r"images.*4915200.*float32"):
        Converter(pixels, pixels)(bytes(4915200))
    with pytest.raises(npuio.Error, match="float64"):
        Converter(REAL, REAL)(np.zeros(SHAPE))
    for out in (bytes(REAL.nbytes), [0.0] * 665):
        with pytest.raises(npuio.Error, match="cannot be written"):
            Converter(REAL, REAL)(np.zeros(SHAPE, "f"), out=out)


def test_a_frame_is_resized_swapped_and_normalized_as_opencv_does(random):
    frame = random.integers(0, 256, (131, 400, 3), np.uint8)[:, 20:253]
    pre = Preprocessor(
        TensorDesc((1, 3, 64, 64), "float32", axes="NCHW"),
        pixel_format="bgr",
        channels="rgb",
        fit="letterbox",
        pad=114,
        mean=(1, 2, 3),
        std=2,
    )
    tensor, placement = pickle.loads(pickle.dumps(pre))(frame)
    assert placement.target == (0, 14, 64, 36)
    expected = np.full((64, 64, 3), 114.0)
    expected[14:50] = cv2.resize(frame, (64, 36))[..., ::-1]
    np.testing.assert_allclose(tensor[0].transpose(1, 2, 0) * 2 + (1, 2, 3), expected, atol=1)


@pytest.mark.parametrize(
    ("name", "code", "shape"),
    [
        ("nv12", cv2.COLOR_YUV2RGB_NV12, (24, 20)),
        ("nv21", cv2.COLOR_YUV2RGB_NV21, (24, 20)),
        ("i420", cv2.COLOR_YUV2RGB_I420, (24, 20)),
        ("yuyv", cv2.COLOR_YUV2RGB_YUYV, (16, 20, 2)),
    ],
)
def test_yuv_arrays_and_frames(name, code, shape, random):
    data = random.integers(16, 236, shape, np.uint8)
    pre = Preprocessor(TensorDesc((1, 16, 20, 3), "uint8", axes="NHWC"), name, mean=0, std=1)
    np.testing.assert_allclose(pre(data)[0][0].astype(int), cv2.cvtColor(data, code), atol=1)
    np.testing.assert_array_equal(
        pre(Frame(name, (16, 20), Plane(b"head" + data.tobytes(), offset=4)))[0], pre(data)[0]
    )


def test_batches_crops_and_padded_rows(random):
    frames = random.integers(0, 256, (2, 9, 40, 3), np.uint8)
    desc = TensorDesc(
        (2, 3, 4, 30), "int8", axes="NCHW", strides=(384, 1, 96, 3), scale=1, zero_point=-128, mean=0, std=1
    )
    tensor, placements = Preprocessor(desc)(frames, out=bytearray(768), crop=[(1, 2, 30, 4), (5, 0, 30, 4)])
    np.testing.assert_array_equal(
        dequantize(desc, load_values(desc, tensor)).transpose(0, 2, 3, 1), [frames[0, 2:6, 1:31], frames[1, :4, 5:35]]
    )
    assert placements[1].to_frame(0, 0) == (5, 0)


def test_the_placement_includes_rounding():
    pre = Preprocessor(TensorDesc((1, 1280, 1280, 1), "uint8", axes="NHWC"), fit="letterbox", mean=0, std=1)
    assert pre(np.zeros((1571, 3775), np.uint8))[1].target == (0, 373, 1280, 533)


def test_placement_transform_maps_the_input_to_the_frame() -> None:
    pre = Preprocessor(TensorDesc((1, 64, 64, 1), "uint8", axes="NHWC"), fit="letterbox", mean=0, std=1)
    _, placement = pre(np.zeros((200, 300), np.uint8), crop=(10, 20, 256, 128))
    assert placement.transform.tolist() == [[4, 0, 10], [0, 4, -44], [0, 0, 1]]
    points = np.float32([[[0, 16], [64, 48]], [[0.5, 0], [32, 32]]])
    assert placement.to_frame(points).tolist() == [[[10, 20], [266, 148]], [[12, -44], [138, 84]]]
    assert placement.to_frame((0, 16)).tolist() == [10, 20]
    assert placement.to_frame([]).shape == (0, 2)
    column_major = np.asfortranarray([[0.0, 16.0], [64.0, 48.0]])
    assert placement.to_frame(column_major).tolist() == [[10, 20], [266, 148]]
    assert column_major.tolist() == [[0, 16], [64, 48]]
    restored = pickle.loads(pickle.dumps(placement))
    assert restored == placement
    assert restored.transform.tolist() == placement.transform.tolist()
    with pytest.raises(npuio.Error, match=r"`points` has the shape \[1, 4\]"):
        placement.to_frame([[0, 0, 1, 1]])


def test_a_pixel_format_names_bytes_in_memory():
    pixel = np.uint8([[[255, 128, 0]]])
    pre = Preprocessor(TensorDesc((1, 1, 1, 3), "uint8", axes="NHWC"), "bgr", channels="rgb", mean=0, std=1)
    assert pre(pixel)[0].ravel().tolist() == [0, 128, 255]
    with pytest.raises(npuio.Error, match=r"\[1, 1, 4\]"):
        pre(np.zeros((1, 1, 4), np.uint8))

"""The CLI's JPEG and PNG codecs and its EXIF reader, against Pillow."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

import builders
from support import DEMO, run_cli, write_files

SIDE = 16  # pixels
ORIENTATION_TAG = 0x0112
ROTATED_90_DEGREES = 6


@pytest.fixture
def decode_with_cli(tmp_path):
    """Returns a function from an image file's content to the pixels that `npuio pack` gives for it."""
    tensor_type = ("uint8", [1, SIDE, SIDE, 3])
    identity = builders.onnx_model([("Identity", ["x"], ["y"])], {"x": tensor_type}, {"y": tensor_type})
    model = write_files(tmp_path / "model.onnx", identity)

    def decode(content):
        run_cli("pack", model, write_files(tmp_path / "image", content), "-o", tmp_path / "packed")
        (packed,) = (tmp_path / "packed").iterdir()
        return np.fromfile(packed, np.uint8).reshape(SIDE, SIDE, 3)

    return decode


@pytest.fixture
def encode_noise(random):
    image = Image.fromarray(random.integers(0, 256, (SIDE, SIDE, 3), np.uint8))

    def encode(file_format, **options):
        file = io.BytesIO()
        image.save(file, file_format, **options)
        return file.getvalue()

    return encode


def decode_with_pillow(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))


def make_tiff(orientation, byte_order="<"):
    """A TIFF header and one directory, in which another tag precedes the orientation."""
    header = (b"II" if byte_order == "<" else b"MM") + struct.pack(f"{byte_order}HIH", 42, 8, 2)
    entries = [
        struct.pack(f"{byte_order}HHIH2x", tag, 3, 1, value) for tag, value in ((0x0100, 7), (0x0112, orientation))
    ]
    return header + b"".join(entries) + bytes(4)


def insert_segments(jpeg, *segments):
    """Inserts (marker, payload) pairs after the start-of-image marker."""
    inserted = b"".join(struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload for marker, payload in segments)
    return jpeg[:2] + inserted + jpeg[2:]


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation(file_format, orientation, encode_noise, decode_with_cli):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    content = encode_noise(file_format, exif=exif)
    np.testing.assert_array_equal(decode_with_cli(content), decode_with_pillow(content))


@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_exif_is_found_after_a_comment_and_xmp(byte_order, encode_noise, decode_with_cli):
    jpeg = encode_noise("JPEG")
    comment, xmp = (0xFE, b"a comment"), (0xE1, b"http://ns.adobe.com/xap/1.0/\0")
    exif = (0xE1, b"Exif\0\0" + make_tiff(ROTATED_90_DEGREES, byte_order))
    actual = decode_with_cli(insert_segments(jpeg, comment, xmp, exif))
    np.testing.assert_array_equal(actual, np.rot90(decode_with_pillow(jpeg), -1))


@pytest.mark.parametrize(
    "tiff",
    [b"", make_tiff(6)[:7], make_tiff(6)[:31], b"II*\0\xff\xff\xff\xff", b"II*\0\x08\0\0\0\xff\xff", make_tiff(9)],
    ids=["empty", "truncated header", "truncated value", "offset", "entry count", "unknown value"],
)
def test_corrupt_exif_leaves_the_image_as_stored(tiff, encode_noise, decode_with_cli):
    jpeg = encode_noise("JPEG")
    actual = decode_with_cli(insert_segments(jpeg, (0xE1, b"Exif\0\0" + tiff)))
    np.testing.assert_array_equal(actual, decode_with_pillow(jpeg))


def test_stray_bytes_are_skipped_and_do_not_hide_a_later_error(encode_noise, decode_with_cli, tmp_path):
    jpeg = encode_noise("JPEG")
    with_stray_bytes = jpeg.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    np.testing.assert_array_equal(decode_with_cli(with_stray_bytes), decode_with_pillow(jpeg))
    truncated = write_files(tmp_path / "truncated.jpg", with_stray_bytes[:-40])
    assert "cannot read this JPEG" in run_cli("pack", DEMO / "model.rknn", truncated, "-o", tmp_path, status=2).stderr


def test_a_drawn_jpeg_is_close_to_the_png(tmp_path):
    for name in ("drawn.jpg", "drawn.png"):
        run_cli("run", DEMO / "model.onnx", DEMO / "photo.png", "--draw", tmp_path / name)
    jpeg, png = (Image.open(tmp_path / name) for name in ("drawn.jpg", "drawn.png"))
    assert jpeg.format == "JPEG"
    assert np.abs(np.asarray(jpeg, float) - np.asarray(png.convert("RGB"), float)).mean() < 2

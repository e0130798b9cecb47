"""The zip that is appended to a TFLite model."""

import io
import zipfile

import pytest

import builders
import npuio
from support import run_cli_json, write_files

METADATA = repr({"names": {0: "ant", 1: "bee"}, "stride": 1})


def make_model_with_zip(name="metadata.txt", compression=zipfile.ZIP_DEFLATED, has_absolute_offsets=True):
    model = builders.tflite_model()
    file = io.BytesIO(model if has_absolute_offsets else b"")
    with zipfile.ZipFile(file, "a", compression) as archive:
        archive.writestr(name, METADATA)
    return file.getvalue() if has_absolute_offsets else model + file.getvalue()


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": zipfile.ZIP_STORED}, {"has_absolute_offsets": False}, {"name": "métadonnées.txt"}],
    ids=["deflated", "stored", "relative offsets", "UTF-8 name"],
)
def test_labels_are_read(options, tmp_path):
    model = write_files(tmp_path / "model.tflite", make_model_with_zip(**options))
    assert run_cli_json("inspect", model)["head"]["labels"]["value"] == ["ant", "bee"]


def get_zip_warning(content):
    """A model whose zip is unreadable is still described, without its labels."""
    model = npuio.load(bytes(content))
    assert model.head["labels"] is None
    (warning,) = model.warnings
    assert "its zip does not unpack" in warning
    return warning


def test_a_wrong_checksum_is_reported():
    assert "CRC" in get_zip_warning(make_model_with_zip(compression=zipfile.ZIP_STORED).replace(b"bee", b"bat"))


def test_bzip2_is_reported():
    assert "bzip2" in get_zip_warning(make_model_with_zip(compression=zipfile.ZIP_BZIP2))


def test_an_encrypted_member_is_reported():
    model = bytearray(make_model_with_zip())
    for signature, flags_offset in ((b"PK\x03\x04", 6), (b"PK\x01\x02", 8)):
        model[model.rindex(signature) + flags_offset] |= 1
    assert "Passphrase" in get_zip_warning(model)

"""NCSDK graphs and Myriad blobs. Each has an input of 4 x 6 pixels with 3 channels."""

import json
import struct

from builders.tidl import tar


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


def ncsdk1():
    data = bytearray(264 + 227)
    struct.pack_into("<II4s", data, 32, len(data), 2, b"tiny")
    struct.pack_into("<H", data, 240, 1)
    struct.pack_into("<100sB", data, 264, b"prob", 3)
    struct.pack_into("<3I12x3I3I12x3I", data, 264 + 112, 6, 4, 3, 1, 1, 10, 6, 36, 2, 20, 20, 2)
    struct.pack_into("<H", data, 264 + 191, 1)
    return bytes(data)


def ncsdk2():
    stages = (
        words(1, 0, 10) + words(0, 4, 0) + words(6, 4, 3, 6, 36, 2, 0, 1, 0, 0) + words(1, 1, 10, 20, 20, 2, 0, 2, 0, 0)
    )
    return bytes(34) + words(8708, 70 + len(stages), 2, 1, 1, 70, 0, 0, 72) + stages


def blob(version=6):
    """Version 5 has its shapes in the tables, and 6 among the constants."""
    constants = bytearray()

    def entry(name, dtype, order, extents, strides, offset=0):
        lists = words(*extents, *strides)
        if version > 5:
            locations = words(3, len(constants), 3, len(constants) + len(lists) // 2)
            constants.extend(lists)
            lists = locations
        return words(0, offset, 16) + name.ljust(16, b"\0") + words(dtype, order, len(extents)) + lists

    inputs = entry(b"image", 1, 0x4213, (3, 6, 4, 1), (1, 3, 18, 72))
    outputs = entry(b"boxes", 0, 0x43, (5, 9), (2, 10)) + entry(b"boxes@shape", 2, 0x3, (2,), (4,), 128)
    end = 132 + len(inputs) + len(outputs)
    header = words(
        9709, end + len(constants), version, 0, 1, 2, 0, 72, 136, 1, 0, 4, 4, 0, 1, 0, 132, 132 + len(inputs), end, end
    )
    return b"\x7felf".ljust(52, b"\0") + header + inputs + outputs + constants


def superblob():
    return struct.pack(">17Q", len(blob()), *[0] * 16) + blob()


def nn_archive(compression="xz"):
    image = {"name": "image", "input_type": "image", "preprocessing": {"mean": [1, 2, 3], "scale": [4, 4, 4]}}
    config = {"config_version": "1.0", "model": {"metadata": {"path": "tiny.blob"}, "inputs": [image], "outputs": []}}
    return tar({"config.json": json.dumps(config).encode(), "tiny.blob": blob()}, compression)

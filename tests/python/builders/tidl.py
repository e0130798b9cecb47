"""TIDL descriptors and directories."""

import io
import struct
import tarfile
from dataclasses import dataclass

import numpy as np

TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32"]
INPUT_FIELDS = (
    "- - - - width height channels dim dim pitch one left top right bottom - - type zero - id scale name size"
)
OUTPUT_FIELDS = "width height dim dim channels pitch one left top right bottom - type id name scale zero - size rank"


@dataclass
class Slot:
    name: str
    chw: tuple
    dtype: str = "uint8"
    scale: float = 1
    zero: int = 0
    border: tuple = (0, 0, 0, 0)  # left, top, right, bottom
    id: int = 0
    rank: int = 4

    def fields(self):
        channels, height, width = self.chw
        left, top, right, bottom = self.border
        pitch = (left + width + right) * (top + height + bottom)
        return (
            locals()
            | vars(self)
            | {"-": 0, "one": 1, "dim": 1, "type": TYPES.index(self.dtype), "size": pitch * channels}
        )


def tidl_descriptor(inputs, outputs, sdk=10):
    header = [len(inputs), len(outputs)] + ([] if sdk == 8 else [1, 0, 0, 0])
    data = np.array(header, "<i4").tobytes()
    for slots, fields, capacity in ((inputs, INPUT_FIELDS, 32), (outputs, OUTPUT_FIELDS, 32 if sdk == 8 else 128)):
        for field in fields.split():
            if sdk == 8 and field in ("dim", "size", "rank"):
                continue
            code = {"name": "512s", "scale": "<f"}.get(field, "<i")
            values = [slot.name.encode() if field == "name" else slot.fields()[field] for slot in slots]
            data += b"".join(struct.pack(code, value) for value in values).ljust(
                capacity * struct.calcsize(code), b"\0"
            )
    return data


PARAMETERS = b"""
task_type: detection
metric: {label_offset_pred: {0: 1, 1: 2, 2: 3}}
postprocess: {formatter: null, normalized_detections: false, resize_with_pad: true, detection_threshold: 0.3}
preprocess: {resize: 32, crop: 32, data_layout: NCHW, reverse_channels: true,
  resize_with_pad: [true, corner], pad_color: [114, 114, 114]}
session:
  input_mean: null
  input_scale: null
  input_details: [{name: images, shape: [1, 3, 32, 32], type: tensor(uint8)}]
  output_details:
  - {name: dets, shape: [1, 4, 5], type: tensor(float)}
  - {name: labels, shape: [1, 4], type: tensor(int64)}
"""


def tidl_detector(sdk=10):
    """The files of a detector with `dets` and `labels`, by their paths."""
    outputs = [Slot("dets", (1, 4, 5), "float32", id=7, rank=3), Slot("labels", (1, 1, 4), "float32", id=8, rank=2)]
    return {
        "param.yaml": PARAMETERS,
        "dataset.yaml": b"categories: [{id: 1, name: ant}, {id: 2, name: bee}, {id: 3, name: cat}]",
        "artifacts/subgraph_0_tidl_io_1.bin": tidl_descriptor(
            [Slot("images_original", (3, 32, 32), border=(1, 1, 0, 2))], outputs, sdk
        ),
        "artifacts/subgraph_0_tidl_net.bin": struct.pack("<I12x", 0x20240401),
    }


def tar(files, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()

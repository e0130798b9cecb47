"""Small models of each format, written byte by byte."""

from builders.graphs import onnx_model
from builders.movidius import blob, ncsdk1, ncsdk2, nn_archive, superblob
from builders.rknn import rknn1
from builders.tflite import tflite_model
from builders.tidl import Slot, tar, tidl_descriptor, tidl_detector
from builders.xmodel import xmodel

__all__ = [
    "Slot",
    "blob",
    "ncsdk1",
    "ncsdk2",
    "nn_archive",
    "onnx_model",
    "rknn1",
    "superblob",
    "tar",
    "tflite_model",
    "tidl_descriptor",
    "tidl_detector",
    "xmodel",
]

"""Paths, the CLI, and a NumPy interpretation of descriptors that shares no code with npuio."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "examples/demo"
FIXTURES = ROOT / "tests/fixtures"
FAKES = ROOT / "build/dev/tests/cpp/fakes"
CORPUS = Path(os.environ.get("NPUIO_CORPUS", ROOT.parent / "shared/corpus"))
CLI_PATH = Path(sys.executable).with_name("npuio")

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="there is no corpus of real models; set NPUIO_CORPUS")


def run_cli(*arguments, status=0, memory=None):
    """Runs the CLI, with an address-space limit in bytes if `memory` is given."""
    cap = memory and (lambda: resource.setrlimit(resource.RLIMIT_AS, (memory, memory)))
    done = subprocess.run([CLI_PATH, *map(str, arguments)], capture_output=True, text=True, preexec_fn=cap, timeout=60)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run_cli_json(*arguments, status=0):
    return json.loads(run_cli(*arguments, "--json", status=status).stdout)


def write_files(path, content):
    """Writes bytes, text, or a dictionary of files as a directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        for name, each in content.items():
            write_files(path / name, each)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
    return path


def get_element_offsets(desc):
    """Each element's byte offset."""
    total = np.full(desc.shape, desc.memory.offset)
    rest = list(np.indices(desc.shape))
    for dim in reversed(desc.memory.dims):
        total += rest[dim.axis] % dim.extent * dim.stride
        rest[dim.axis] //= dim.extent
    return total


def get_element_byte_indices(desc):
    return get_element_offsets(desc)[..., None] + np.arange(np.dtype(desc.dtype).itemsize)


def store_values(desc, stored):
    """The buffer that holds these stored values, with the zero point as padding."""
    dtype = np.dtype(desc.dtype)
    buffer = np.full(desc.nbytes // dtype.itemsize, desc.zero_point or 0, dtype).view(np.uint8)
    buffer[get_element_byte_indices(desc)] = np.ascontiguousarray(stored, dtype)[..., None].view(np.uint8)
    return buffer


def load_values(desc, buffer):
    """The stored values in a buffer."""
    return np.ascontiguousarray(np.frombuffer(buffer, np.uint8)[get_element_byte_indices(desc)]).view(desc.dtype)[
        ..., 0
    ]


def dequantize(desc, stored):
    if not desc.quantization:
        return stored.astype(np.float32)
    return (stored.astype(np.float32) - np.float32(desc.zero_point)) * np.float32(desc.scale)


def quantize(desc, real):
    if not desc.quantization:
        return np.asarray(real).astype(desc.dtype)
    limits = np.iinfo(desc.dtype)
    return np.clip(np.rint(np.float32(real) / np.float32(desc.scale)) + desc.zero_point, limits.min, limits.max).astype(
        desc.dtype
    )


def get_finding_codes(report, *severities):
    return {finding.code for finding in report if not severities or finding.severity in severities}

"""Configures the fake runtimes of tests/fakes."""

import ctypes

import numpy as np

from rknn_answers import encode_answers, predict_answers
from support import FAKES


def compute_fake_output(inputs, index, size):
    """What a fake runtime that copies bytes writes to output `index`, given the inputs' bytes."""
    return np.resize(np.roll(np.concatenate([np.frombuffer(each, np.uint8) for each in inputs]), -2 * index), size)


def make_rknn_environment(path):
    """The environment variables under which the fake RKNN runtime answers for this model."""
    return {"FAKE_TENSORS": encode_answers(predict_answers(path))}


class FakeRuntime:
    def __init__(self, name):
        self.path = FAKES / f"libfake_{name}.so"
        self.library = ctypes.CDLL(str(self.path))
        self.library.fake_take_faults.restype = ctypes.c_char_p
        self.library.fake_take_events.restype = ctypes.c_char_p

    def take_events(self, name):
        """The values of the events of one name since the last call."""
        events = [line.partition(" ") for line in self.library.fake_take_events().decode().splitlines()]
        return [value for event_name, _, value in events if event_name == name]

    def check_clean(self):
        self.library.fake_take_events()
        assert self.library.fake_take_faults() == b""
        assert self.library.fake_get_live_handle_count() == 0

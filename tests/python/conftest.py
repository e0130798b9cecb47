import gc

import numpy as np
import pytest

import npuio
from fakes import FakeRuntime
from rknn_answers import encode_answers, predict_answers


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def fake_runtime():
    """Gives a fake runtime by name, and afterwards checks that it saw no misuse and no leak."""
    used = []
    yield lambda name: used.append(FakeRuntime(name)) or used[-1]
    gc.collect()
    for each in used:
        each.check_clean()


@pytest.fixture
def open_rknn(fake_runtime, monkeypatch):
    """Opens an RKNN model on the fake runtime for its runtime."""

    def open_session(source, answers=None, runtime=None, **options):
        answers = answers or predict_answers(source)
        monkeypatch.setenv("FAKE_TENSORS", encode_answers(answers))
        return npuio.InferenceSession(source, library=fake_runtime(runtime or answers.runtime).path, **options)

    return open_session

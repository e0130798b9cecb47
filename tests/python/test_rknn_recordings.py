"""The reader and the backend against what Rockchip's real runtimes answered, for deliberately awkward models."""

import dataclasses
import json

import numpy as np
import pytest

import npuio
from rknn_answers import check_stored_values, predict_answers
from support import CORPUS

DIRECTORY = CORPUS.parent / "corpus-rknn"
if not DIRECTORY.is_dir():
    pytest.skip("there is no corpus-rknn beside the corpus; set NPUIO_CORPUS", allow_module_level=True)

RECORDINGS = [
    pytest.param(DIRECTORY / name, recording, id=f"{name} {runtime}")
    for name, runtimes in json.loads((DIRECTORY / "answers.json").read_text()).items()
    for runtime, recording in runtimes.items()
]
STORED = {"dequantize": False, "normalized": True}


def make_recorded_answers(path, recording):
    """The recording, with the chip and the normalization that only the file shows."""
    predicted = predict_answers(path)
    shape_set = {
        side: [tensor | recorded for tensor, recorded in zip(tensors, recording[side], strict=True)]
        for side, tensors in predicted.shape_sets[0].items()
    }
    return dataclasses.replace(predicted, shape_sets=[shape_set])


@pytest.mark.parametrize("vendor_conversion", [False, True])
@pytest.mark.parametrize(("path", "recording"), RECORDINGS)
def test_every_recording_opens_and_reads_correctly(path, recording, vendor_conversion, open_rknn, random):
    """A warning would be an error here, so the reader also agrees with the runtime."""
    answers = make_recorded_answers(path, recording)
    session = open_rknn(path, answers, vendor_conversion=vendor_conversion and answers.runtime == "rknnrt", **STORED)
    check_stored_values(session, answers, random)


@pytest.mark.parametrize(("path", "recording"), [each for each in RECORDINGS if "1.4.0" not in each.id])
def test_the_predictions_and_the_vendor_fields_equal_the_native_query(path, recording):
    model, predicted = npuio.load(path), predict_answers(path).shape_sets[0]
    for side in ("inputs", "outputs"):
        for desc, tensor, recorded in zip(getattr(model, side), predicted[side], recording[side], strict=True):
            assert tensor["native"] == recorded["native"]
            keys = ("dims", "n_elems", "w_stride", "size_with_stride")
            assert [desc.vendor[key] for key in keys] == [recorded["native"][key] for key in keys]


def test_the_second_item_of_a_graphs_batch_skips_the_spare_planes():
    """rknn_outputs_get reads it at byte 3072."""
    assert npuio.load(DIRECTORY / "n2o.rk3588.rknn").outputs[0].memory.dims[0].stride == 3072


@pytest.mark.parametrize("stem", ["dyn1", "dyne", "dyneh"])
def test_dynamic_models_set_their_shapes_and_bind_exact_sizes(stem, open_rknn, random):
    path = DIRECTORY / f"{stem}.rk3588.rknn"
    assert predict_answers(path).is_dynamic
    check_stored_values(open_rknn(path, **STORED), predict_answers(path), random)


@pytest.mark.parametrize(("path", "recording"), [each for each in RECORDINGS if each.id.startswith("bool4")])
def test_a_boolean_input_is_shown_and_taken_as_one(path, recording, open_rknn):
    session = open_rknn(path, make_recorded_answers(path, recording))
    assert [node.type for node in session.get_inputs()] == ["tensor(bool)", "tensor(float)"]
    (output,) = session.run(None, [np.ones((1, 2, 3, 5), bool), np.ones((1, 2, 3, 5), np.float32)])
    assert (output == 1).all()

"""The RKNN backend, on the fake runtimes. Expected values never come from npuio's descriptors."""

import dataclasses
import shutil

import numpy as np
import pytest

import builders
import npuio
from fakes import make_rknn_environment
from rknn_answers import check_stored_values, compute_stored_outputs, predict_answers
from support import DEMO, FIXTURES, run_cli_json

ODD = FIXTURES / "rknn/odd_plane.rk3588.rknn"
MODELS = sorted(FIXTURES.glob("rknn/*.rknn"))
FULL_RUNTIME_MODELS = [path for path in MODELS if predict_answers(path).runtime == "rknnrt"]
PIXELS = np.arange(105, dtype=np.uint8).reshape(1, 5, 7, 3)
NAMES = ["pixels", "left", "right"]
STORED = {"dequantize": False, "normalized": True}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_native_layouts_and_shape_sets(path, open_rknn, random):
    check_stored_values(open_rknn(path, **STORED), predict_answers(path), random)


@pytest.mark.parametrize("path", FULL_RUNTIME_MODELS, ids=lambda path: path.stem)
def test_vendor_conversion_gives_the_same_values(path, open_rknn, random):
    check_stored_values(open_rknn(path, vendor_conversion=True, **STORED), predict_answers(path), random)


def test_the_mini_runtime_has_no_vendor_conversion(open_rknn):
    with pytest.raises(npuio.Error, match="no converting calls"):
        open_rknn(FIXTURES / "rknn/odd_plane.rv1106.rknn", vendor_conversion=True)


@pytest.mark.parametrize("options", [{}, {"vendor_conversion": True}, {"mean": 9, "std": 7, "vendor_conversion": True}])
def test_the_normalization_is_applied_once_and_outputs_are_dequantized(options, open_rknn):
    answers = predict_answers(ODD)
    given, output = (answers.shape_sets[0][side][0]["native"] for side in ("inputs", "outputs"))
    mean, deviation = options.get("mean", [1, 2, 3]), options.get("std", [4, 5, 6])
    real = ((np.float32(PIXELS) - np.float32(mean)) / np.float32(deviation)).transpose(0, 3, 1, 2)
    stored = np.clip(np.rint(real / np.float32(given["scale"])) + given["zp"], -128, 127)
    expected = compute_stored_outputs(answers, answers.shape_sets[0], [stored])[0].astype(np.float32)
    session = open_rknn(ODD, **options)
    np.testing.assert_array_equal(
        session.run(["map0"], {"pixels": PIXELS})[0], (expected - output["zp"]) * np.float32(output["scale"])
    )
    assert session.get_modelmeta().custom_metadata_map["rknn_custom_string"] == "made for npuio"


def test_the_runtimes_strides_win_and_the_disagreement_is_reported(open_rknn, random):
    answers = predict_answers(ODD)
    answers.shape_sets[0]["inputs"][0]["native"] |= {"w_stride": 32, "size_with_stride": 480}
    with pytest.warns(UserWarning, match="480 bytes"):
        session = open_rknn(ODD, answers, **STORED)
    assert session.get_native_inputs()[0].stored_shape == (1, 5, 32, 3)
    check_stored_values(session, answers, random)


@pytest.mark.parametrize(
    ("side", "change"),
    [
        ("outputs", {"fmt": 7}),
        ("outputs", {"size_with_stride": 4096}),
        ("outputs", {"dims": [1, 2, 5, 8, 16], "size_with_stride": 1280}),
        ("inputs", {"size_with_stride": 512}),
    ],
)
def test_an_unknown_native_layout_falls_back_to_the_copying_calls(side, change, open_rknn, random):
    answers = predict_answers(ODD)
    tensor = answers.shape_sets[0][side][0]
    tensor["native"] = tensor["native"] | change
    with pytest.warns(UserWarning, match="not one that npuio knows.*copying calls") as warnings:
        session = open_rknn(ODD, answers, **STORED)
    check_stored_values(session, answers, random)
    assert len(warnings) == 1


def test_the_mini_runtime_rejects_an_unknown_native_layout(open_rknn):
    path = FIXTURES / "rknn/odd_plane.rv1106.rknn"
    answers = predict_answers(path)
    answers.shape_sets[0]["outputs"][0]["native"]["fmt"] = 7
    with pytest.raises(npuio.Error, match="no copying calls"):
        open_rknn(path, answers)


@pytest.mark.parametrize("source", [ODD, builders.rknn1(names=NAMES)], ids=["toolkit2", "toolkit1"])
def test_a_runtime_with_no_memory_falls_back_to_the_copying_calls(source, open_rknn, random, monkeypatch):
    monkeypatch.setenv("FAKE_FAIL", "rknn_create_mem -1")
    with pytest.warns(UserWarning, match="no zero-copy memory"):
        session = open_rknn(source, **STORED)
    check_stored_values(session, predict_answers(source), random)


def test_a_runtime_with_no_native_query_falls_back_to_the_copying_calls(open_rknn, random, monkeypatch):
    monkeypatch.setenv("FAKE_NO_NATIVE_QUERY", "1")
    with pytest.warns(UserWarning, match="copying calls"):
        session = open_rknn(ODD, **STORED)
    check_stored_values(session, predict_answers(ODD), random)


@pytest.mark.parametrize("vendor_conversion", [False, True])
def test_toolkit1_with_names(vendor_conversion, open_rknn, random):
    model = builders.rknn1(names=NAMES)
    session = open_rknn(model, vendor_conversion=vendor_conversion, **STORED)
    assert session.input_names + session.output_names == NAMES
    check_stored_values(session, predict_answers(model), random)


def test_toolkit1_copies_nameless_tensors(open_rknn, random):
    with pytest.warns(UserWarning, match="no distinct names"):
        session = open_rknn(builders.rknn1(), **STORED)
    check_stored_values(session, predict_answers(builders.rknn1()), random)


def test_device_selects_among_an_rk3399pros_npus(open_rknn, fake_runtime, random, monkeypatch):
    monkeypatch.setenv("FAKE_DEVICES", "on-chip usb-stick")
    model = builders.rknn1(names=NAMES)
    for device, device_id in enumerate(["on-chip", "usb-stick"]):
        with pytest.warns(UserWarning, match="no zero-copy memory"):
            session = open_rknn(model, runtime="rk3399pro", device=device, **STORED)
        assert fake_runtime("rk3399pro").take_events("device") == [device_id]
        check_stored_values(session, predict_answers(model), random)
    with pytest.raises(npuio.Error, match="'on-chip', 'usb-stick'"):
        open_rknn(model, runtime="rk3399pro", device=2)
    with pytest.raises(npuio.Error, match="one NPU"):
        open_rknn(ODD, device=1)


def test_a_compiled_batch_runs_in_one_context_on_all_cores(open_rknn, fake_runtime, random):
    model = (FIXTURES / "rknn/batch.rk3566.rknn").read_bytes().replace(b"rk3566", b"rk3588")
    answers = dataclasses.replace(predict_answers(model), core_count=3)
    assert (open_rknn(model, answers).workers, fake_runtime("rknnrt").take_events("batch_cores")) == (1, ["3"])
    session = open_rknn(model, answers, workers=2, **STORED)
    for worker in range(2):
        session.create_infer_request(worker).run()
    check_stored_values(session, answers, random)


def test_custom_operators_are_registered_together(open_rknn, fake_runtime, tmp_path):
    runtime = fake_runtime("rknnrt")
    open_rknn(ODD, custom_op_libraries=[runtime.path, shutil.copy(runtime.path, tmp_path)])
    assert runtime.take_events("operator") == ["FakeOperator"] * 2


def test_another_chips_model_is_named(open_rknn, monkeypatch):
    monkeypatch.setenv("FAKE_OTHER_CHIP", "1")
    with pytest.raises(npuio.Error, match=r"returned -6.*another chip.*rk3588"):
        open_rknn(ODD)


def test_core_masks_are_those_that_the_runtime_takes(open_rknn, fake_runtime):
    open_rknn(ODD, core_masks=[0xFFFF])
    assert fake_runtime("rknnrt").take_events("core_mask") == ["7"]
    for mask, cause in ((5, "rejects"), (6, "rejects"), (8, "does not have")):
        with pytest.raises(npuio.Error, match=cause):
            open_rknn(ODD, core_masks=[mask])


@pytest.mark.parametrize(("raise_priority", "flags"), [(True, 0), (False, 0x2000)])
def test_the_process_can_keep_its_priority(raise_priority, flags, open_rknn, fake_runtime):
    open_rknn(ODD, raise_priority=raise_priority)
    assert fake_runtime("rknnrt").take_events("init") == [str(flags)]


def test_an_option_of_another_backend_is_reported(open_rknn):
    with pytest.warns(UserWarning, match="intra_op_num_threads has no effect"):
        open_rknn(ODD, intra_op_num_threads=2)


def test_a_batch_is_spread_over_the_chosen_cores(open_rknn, fake_runtime, monkeypatch):
    monkeypatch.setenv("FAKE_LATENCY", "3000")
    session = open_rknn(ODD, provider_options=npuio.make_provider_options(schedule="0,2", layout="nhwc"))
    batch = np.concatenate([PIXELS + 9 * index for index in range(7)])
    expected = np.concatenate([session.run(None, item[None])[0] for item in batch])
    np.testing.assert_array_equal(session.run(None, batch, {"ztu_modelrt_dispatch_batch": True})[0], expected)
    assert (fake_runtime("rknnrt").take_events("core_mask"), session.get_inputs()[0].shape) == (
        ["1", "4"],
        [1, 5, 7, 3],
    )
    results = [session.run_pipeline(item[None], depth=3) for item in batch]
    assert results[:3] == [None] * 3
    np.testing.assert_array_equal(
        np.concatenate([outputs[0] for outputs in results[3:] + session.drain_pipeline()]), expected
    )


def test_shared_weights_outlive_their_first_session(open_rknn, random):
    check_stored_values(open_rknn(ODD, share_weights=open_rknn(ODD), **STORED), predict_answers(ODD), random)


def test_a_full_queue_times_out(open_rknn, monkeypatch):
    monkeypatch.setenv("FAKE_LATENCY", "300000")
    with open_rknn(ODD, workers=1, queue_depth=1, timeout=0.01) as session:
        session.run_async(None, PIXELS)
        with pytest.raises(npuio.Timeout):
            session.run_async(None, PIXELS)


@pytest.mark.parametrize("call", ["rknn_init", "rknn_query", "rknn_set_core_mask", "rknn_set_io_mem", "rknn_run"])
def test_each_error_names_the_call(call, open_rknn, monkeypatch):
    for code in range(-14, 0):
        monkeypatch.setenv("FAKE_FAIL", f"{call} {code}")
        with pytest.raises(npuio.Error, match=rf"{call} returned {code}: (?!the code is undocumented)"):
            open_rknn(ODD, core_masks=[1]).run(None, PIXELS)


def test_a_session_recovers_from_a_timeout(open_rknn, monkeypatch):
    session = open_rknn(ODD)
    expected = session.run(None, PIXELS)[0]
    monkeypatch.setenv("FAKE_FAIL", "rknn_run -2")
    assert isinstance(session.run_async(None, PIXELS).exception(), npuio.Timeout)
    monkeypatch.delenv("FAKE_FAIL")
    np.testing.assert_array_equal(session.run(None, PIXELS)[0], expected)


def test_bench_reports_each_stage(fake_runtime, monkeypatch):
    monkeypatch.setenv("FAKE_TENSORS", make_rknn_environment(DEMO / "model.rknn")["FAKE_TENSORS"])
    report = run_cli_json("bench", DEMO / "model.rknn", "--library", fake_runtime("rknnrt").path, "--seconds", 0.1)
    stages = ["pre-process", "convert in", "inference", "convert out", "decode"]
    assert [stage["stage"] for stage in report["stages"]] == stages

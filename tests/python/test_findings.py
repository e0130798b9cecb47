import numpy as np
import pytest

import builders
import npuio
from builders.graphs import make_onnx_stub
from support import DEMO, FIXTURES, get_finding_codes, quantize, run_cli, run_cli_json, store_values, write_files

IMAGE = {"x": [1, 3, 8, 8]}


@pytest.mark.parametrize(
    ("source", "compiled", "code"),
    [
        ({"a": [1, 2], "b": [1, 3], "c": [1, 4], "d": [1, 5]}, {"a": [1, 2]}, "missing"),
        ({"a": [1, 2]}, {"a": [1, 2], "b": [1, 3]}, "added"),
        ({"a": [1, 2]}, {"z": [1, 2]}, "renamed"),
        ({"mh": [1, 2], "den": [1, 2], "n": [1, 2]}, {"den": [1, 2], "mh": [1, 2], "n": [1, 2]}, "reordered"),
        ({"a": [1, 2, 5, 5]}, {"a": [1, 1, 1, 2, 5, 5]}, "reshaped"),
        ({"a": [1, 2, 4, 6]}, {"a": [1, 4, 6, 2]}, "transposed"),
        ({"a": [1, 1, 4, 6]}, {"a": [1, 4, 6, 1]}, "transposed"),
        ({"a": ["n", 2]}, {"a": [1, 2]}, "frozen"),
        ({"a": [1, 2], "b": [1, 2]}, {"y": [1, 2], "z": [1, 2]}, "ambiguous"),
    ],
)
def test_diff_names_each_change(source, compiled, code):
    assert code in get_finding_codes(npuio.diff(make_onnx_stub(IMAGE, source), make_onnx_stub(IMAGE, compiled)))
    assert not get_finding_codes(npuio.diff(make_onnx_stub(IMAGE, source), make_onnx_stub(IMAGE, source)))


def test_only_what_breaks_the_sources_code_is_more_than_a_note():
    findings = run_cli_json("diff", DEMO / "model.onnx", DEMO / "model.rknn", status=1)["findings"]
    assert [finding["code"] for finding in findings if finding["severity"] != "note"] == ["normalization-folded"]
    assert {"retyped", "requantized", "transposed"} <= {finding["code"] for finding in findings}


def test_diff_stores_the_sources_names(tmp_path):
    source = write_files(
        tmp_path / "source.onnx", make_onnx_stub({"x": [1, 3, 4, 6]}, {"wide": [1, 9], "narrow": [1, 5]})
    )
    compiled = write_files(tmp_path / "model.rknn", builders.rknn1(outputs=[(1, 5), (1, 9)]))
    run_cli("diff", source, compiled, "--write-spec", status=1)
    assert [desc.name for desc in npuio.load(compiled).outputs] == ["narrow", "wide"]


def make_affine_type(scale, zero_point=0):
    return builders.rknn.AFFINE | {"scale": scale, "zero_point": zero_point}


@pytest.mark.parametrize(
    ("model", "keywords", "code"),
    [
        (builders.rknn1((1, 3, 640, 640), [(1, 84, 8400)], make_affine_type(640 / 255)), {}, "collapsed-scores"),
        (builders.rknn1(outputs=[(1, 5)]), {"mean": 0, "std": 1}, "input-range"),
        (
            builders.rknn1(outputs=[(1, 5)], output_type=make_affine_type(0.1, 128)),
            {"head": "classification", "scores": "probabilities"},
            "logit-scores",
        ),
        (
            builders.tidl_descriptor([builders.Slot("x", (512, 512, 3))], [builders.Slot("y", (1, 1, 5))]),
            {},
            "three-on-spatial-axis",
        ),
        (builders.rknn1(), {}, "indistinguishable"),
        (builders.rknn1(outputs=[(1, 5)]), {"head": "classification", "labels": ["a", "b"]}, "label-count"),
        (
            builders.tidl_descriptor(
                [builders.Slot("x", (3, 9, 9))], [builders.Slot("y", (1, 2048, 288), border=(0, 0, 4320, 0))]
            ),
            {},
            "heavy-padding",
        ),
        (
            builders.tar(builders.tidl_detector() | {"param.yaml": builders.tidl.PARAMETERS.replace(b"32", b"64")}),
            {},
            "side-file-mismatch",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_check_names_each_fault(model, keywords, code):
    assert code in get_finding_codes(npuio.check(model, **keywords))


def test_the_demo_has_no_fault():
    assert run_cli_json("check", DEMO / "model.rknn")["findings"] == []


class SimulatedBoard:
    """Dumps of a model with padded outputs, made through the twin."""

    def __init__(self, directory, random, compiled, channels):
        self.compiled = compiled
        self.model = npuio.load(compiled)
        shape = self.model.inputs[0].shape
        weights = {f"k{i}": random.normal(0, 0.3, (count, 3, 1, 1)).astype("f") for i, count in enumerate(channels)}
        outputs = {f"map{i}": ("float32", [1, count, *shape[2:]]) for i, count in enumerate(channels)}
        nodes = [("Conv", ["pixels", kernel], [name]) for kernel, name in zip(weights, outputs, strict=True)]
        self.source = write_files(
            directory / "source.onnx", builders.onnx_model(nodes, {"pixels": ("float32", shape)}, outputs, weights)
        )
        self.pixels = random.integers(0, 256, shape).astype(np.float32)

    def compute_stored(self, pixels=None, **options):
        session = npuio.InferenceSession(self.compiled, twin=self.source, **options)
        outputs = session.run(None, self.pixels if pixels is None else pixels)
        return [quantize(desc, values) for desc, values in zip(self.model.outputs, outputs, strict=True)]

    def make_dumps(self, stored):
        return [store_values(desc, values) for desc, values in zip(self.model.outputs, stored, strict=True)]

    def verify(self, dumps):
        return npuio.verify(self.source, self.compiled, self.pixels, dumps, form="device")


@pytest.fixture
def board(tmp_path, random):
    return SimulatedBoard(tmp_path, random, FIXTURES / "rknn/odd_plane.rk3588.rknn", [20, 5])


def normalize_pixels(pixels):
    return (pixels - np.float32([1, 2, 3])[:, None, None]) / np.float32([4, 5, 6])[:, None, None]


def make_dense_dumps(board, order):
    return [
        np.resize(values.transpose(order).ravel(), desc.nbytes)
        for desc, values in zip(board.model.outputs, board.compute_stored(), strict=True)
    ]


def make_unpadded_dumps(board):
    descs = [npuio.TensorDesc(desc.shape, "int8", "NCHW", "NCHW16c") for desc in board.model.outputs]
    return [
        np.resize(store_values(unpadded_desc, values), desc.nbytes)
        for unpadded_desc, desc, values in zip(descs, board.model.outputs, board.compute_stored(), strict=True)
    ]


FAULTY_DUMPS = {
    "layout-misread": lambda board: make_dense_dumps(board, (0, 1, 2, 3)),
    "padding-ignored": make_unpadded_dumps,
    "red-blue-swapped": lambda board: board.make_dumps(board.compute_stored(board.pixels[:, ::-1])),
    "normalization-missing": lambda board: board.make_dumps(board.compute_stored(normalized=True)),
    "normalization-twice": lambda board: board.make_dumps(board.compute_stored(normalize_pixels(board.pixels))),
    "scale-inverted": lambda board: board.make_dumps(
        [
            quantize(desc, (values - float(desc.zero_point)) * desc.scale**3)
            for desc, values in zip(board.model.outputs, board.compute_stored(), strict=True)
        ]
    ),
    "unexplained": lambda board: [
        np.random.default_rng(2).integers(0, 256, desc.nbytes, np.uint8) for desc in board.model.outputs
    ],
}


def test_a_correct_dump_passes(board):
    assert board.verify(board.make_dumps(board.compute_stored())).passed


@pytest.mark.parametrize("code", FAULTY_DUMPS)
def test_verify_names_an_injected_fault(code, board):
    report = board.verify(FAULTY_DUMPS[code](board))
    assert get_finding_codes(report, "error", "warning") == {code}, str(report)


def test_verify_names_a_dropped_zero_point(tmp_path):
    run_cli("run", DEMO / "model.rknn", DEMO / "photo.png", "--twin", DEMO / "model.onnx", "-o", tmp_path)
    desc = npuio.load(DEMO / "model.rknn").outputs[0]
    correct = quantize(desc, np.load(next(tmp_path.glob("*.npy"))))
    arguments = ("verify", DEMO / "model.onnx", DEMO / "model.rknn", DEMO / "photo.png", "--dump")
    assert run_cli_json(*arguments, write_files(tmp_path / "good.bin", correct.tobytes()))["outputs"][0]["agrees"]
    dropped = np.clip(correct.astype(int) - desc.zero_point, -128, 127).astype(np.int8)
    assert "zero-point-dropped" in str(
        run_cli_json(*arguments, write_files(tmp_path / "bad.bin", dropped.tobytes()), status=1)
    )


def test_ambiguous_outputs_are_paired_by_name_or_else_by_values(tmp_path, random):
    board = SimulatedBoard(tmp_path, random, FIXTURES / "rknn/twins.rk3588.rknn", [6, 6])
    assert "ambiguous" not in get_finding_codes(npuio.diff(board.source, board.compiled))
    assert get_finding_codes(board.verify(board.make_dumps(board.compute_stored())[::-1]), "error", "warning") == {
        "outputs-swapped"
    }

    named = SimulatedBoard(
        tmp_path, random, write_files(tmp_path / "named.rknn", builders.rknn1(names=["pixels", "map1", "map0"])), [2, 2]
    )
    dumps = named.make_dumps(named.compute_stored())
    named.compiled = write_files(tmp_path / "nameless.rknn", builders.rknn1())
    report = named.verify(dumps)
    assert {pair["compiled"]: pair["source"] for pair in report.to_dict()["pairs"] if pair["by"] == "values"} == {
        "output_0": "map1",
        "output_1": "map0",
    }


def test_a_tflite_models_output_keeps_its_order_although_its_input_is_transposed():
    source = make_onnx_stub({"pixels": [1, 6, 6, 3]}, {"map0": [1, 6, 6, 6]})
    findings = npuio.diff(source, FIXTURES / "rknn/tflite.rk3588.rknn")
    assert [(finding.code, finding.tensor) for finding in findings if finding.severity != "note"] == [
        ("transposed", "pixels")
    ]

import pickle

import numpy as np
import pytest

import builders
import npuio
from builders.graphs import quantized_onnx
from support import DEMO, get_element_offsets, run_cli, run_cli_json, write_files


def test_onnx_lists_symbolic_dims_and_skips_weights_that_are_inputs():
    inputs = {"x": ("float32", ["batch", None, 3]), "w": ("float32", [3])}
    model = npuio.load(
        builders.onnx_model([("Add", ["x", "w"], ["y"])], inputs, {"y": ("float32", None)}, {"w": np.ones(3, "f")})
    )
    assert [(desc.name, desc.shape, desc.memory) for desc in model.inputs] == [("x", ("batch", None, 3), None)]
    assert model.outputs[0].shape is None


def test_onnx_quantization_is_found_behind_a_transpose():
    model = npuio.load(quantized_onnx([0.5, 0.25, 2]))
    per_channel = model.inputs[0].quantization
    assert (per_channel.scale, per_channel.zero_point, per_channel.axis) == ((0.5, 0.25, 2), (3, 3, 3), 3)
    assert (model.outputs[0].scale, model.outputs[0].zero_point) == (0.125, 7)
    assert npuio.load(quantized_onnx(0.5)).inputs[0].scale == 0.5


def test_tflite_has_signatures_dynamic_dims_and_appended_metadata():
    model = npuio.load(builders.tflite_model((-1, 2, 2, 3)))
    assert (model.input("x").shape, model.input("x").scale, model.input("x").zero_point) == ((None, 2, 2, 3), 0.5, -3)
    assert [signature.name for signature in model.signatures] == ["serving_default"]
    described = npuio.load(builders.tflite_model(metadata={"names": {"0": "a", "1": "b", "2": "c"}, "stride": 1}))
    assert described.head["labels"]["value"] == ["a", "b", "c"]


def test_nameless_rknn_tensors_get_generated_names_and_their_layers_as_aliases():
    model = npuio.load(builders.rknn1())
    assert [(desc.name, desc.name_origin, desc.aliases) for desc in model.outputs] == [
        ("output_0", "generated", ["layer_1"]),
        ("output_1", "generated", ["layer_2"]),
    ]
    assert (model.output("layer_2").scale, model.inputs[0].normalization.mean) == (1 / 32, [100, 110, 120])
    assert model.inputs[0].vendor["qnt_type"] == "RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC"


@pytest.mark.parametrize("sdk", [8, 10])
def test_tidl_borders_and_divisors(sdk):
    slot = builders.Slot("in", (2, 3, 4), "int16", scale=8, border=(1, 2, 0, 1), id=5)
    desc = npuio.load(builders.tidl_descriptor([slot], [builders.Slot("out", (1, 1, 1))], sdk)).inputs[0]
    assert (desc.shape, desc.scale, desc.vendor["data_id"]) == ((1, 2, 3, 4), 1 / 8, 5)
    assert get_element_offsets(desc)[0, 1, 2, 3] == 2 * (5 * 6 + (2 + 2) * 5 + 1 + 3)


def test_a_tidl_directory_and_its_archive_explain_dets_and_labels(tmp_path):
    directory = write_files(tmp_path / "model", builders.tidl_detector())
    for source in (directory, directory / "artifacts", builders.tar(builders.tidl_detector(), "gz")):
        model = npuio.load(source)
        assert (model.output("labels").dtype, model.output("labels").source_dtype) == ("float32", "int64")
        assert [desc.name for desc in model.inputs] == ["images"]
    assert "x1, y1, x2, y2, score" in run_cli("inspect", directory).stdout


def test_repeated_keys_in_a_vendors_yaml_are_read_as_its_tools_read_them(tmp_path):
    files = builders.tidl_detector()
    files["param.yaml"] = b"task_type: classification\n" + files["param.yaml"]
    assert npuio.load(write_files(tmp_path, files)).head["task"]["value"] == "detection"


def test_xmodel_scales_point_both_ways():
    model = npuio.load(builders.xmodel())
    dpu, cpu = model.subgraphs
    assert (dpu.device, cpu.device, dpu.input("image").quantization.rounding) == ("npu", "cpu", "half_up")
    assert (npuio.get_input_scale(dpu.inputs), npuio.get_output_scale(dpu.outputs[0])) == ([64], 1 / 8)
    assert model.outputs[0].dtype == "float32"


@pytest.mark.parametrize(("graph", "name"), [(builders.ncsdk1(), "prob"), (builders.ncsdk2(), "output_0")])
def test_ncsdk_graphs(graph, name):
    model = npuio.load(graph)
    assert (model.inputs[0].shape, model.inputs[0].dtype, model.inputs[0].vendor["hStride"]) == (
        (1, 4, 6, 3),
        "float16",
        36,
    )
    assert (model.outputs[0].name, model.outputs[0].shape) == (name, (1, 1, 1, 10))


@pytest.mark.parametrize(
    "file", [builders.blob(5), builders.blob(6), builders.superblob(), builders.nn_archive()], ids=range(4)
)
def test_myriad_blobs_fold_shape_entries(file):
    model = npuio.load(file)
    assert (model.format, model.inputs[0].shape, model.inputs[0].layout) == ("myriad", (1, 3, 4, 6), "NHWC")
    assert [(desc.name, desc.shape) for desc in model.outputs] == [("boxes", (9, 5))]


def test_formats_are_recognised_by_content_and_many_are_listed_at_once(tmp_path):
    files = [write_files(tmp_path / "a.onnx", builders.xmodel()), write_files(tmp_path / "b.xmodel", builders.rknn1())]
    assert [model["format"] for model in run_cli_json("inspect", *files)] == ["xmodel", "rknn"]


@pytest.mark.parametrize(
    "source", [DEMO / "model.rknn", builders.xmodel(), builders.tar(builders.tidl_detector())], ids=range(3)
)
def test_models_pickle_whole(source):
    model = npuio.load(source)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.to_dict() == model.to_dict()
    assert (copy.inputs, hash(copy.inputs[0])) == (model.inputs, hash(model.inputs[0]))

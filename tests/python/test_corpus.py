"""Real public models, against their reference results and their vendors' own runtimes."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import npuio
from support import CORPUS, get_finding_codes, needs_corpus, run_cli, run_cli_json, write_files

pytestmark = needs_corpus

# What each model does not say of itself.
SPECS = {
    "onnx/squeezenet_fp16.onnx": "{head: classification, channels: bgr, mean: [103.939, 116.779, 123.68], std: 1}",
    "onnx/mobilenet_v1_0.5_128_quant.onnx": "head: classification",
    "onnx/mnist_winml.onnx": "{head: classification, mean: 0, std: 1}",
    "onnx/yolox_nano.onnx": "{head: yolox, threshold: 0.3}",
    "onnx/ultraface_rfb_320.onnx": "{mean: 127, std: 128, threshold: 0.7, box_units: normalized, "
    "outputs: {scores: {columns: [ignore, score]}, boxes: {columns: [x1, y1, x2, y2]}}}",
    "onnx/yolov8n_dynamic_int8.onnx": "",
    "tflite/mobilenet_v1_0.25_224_quant.tflite": "",
    "tflite/mobilenet_v1_0.5_128_quant.tflite": "head: classification",
    "tflite/coco_ssd_mobilenet_v1_quant.tflite": "threshold: 0.5",
    "tflite/deeplabv3_mnv2_dm05_quant.tflite": "head: segmentation",
    "tflite/yolov8n_full_integer_224.tflite": "",
}


@pytest.mark.parametrize("name", SPECS)
def test_reference_results(name, tmp_path):
    """Under 1% of resized pixels differ from the references' by one level, which fully quantized models amplify."""
    references = json.loads((CORPUS / "results.json").read_text())["models"][name]["images"]
    options = ["--labels", CORPUS / "labels/pascal_voc.txt"] if "deeplab" in name else []
    frames = run_cli_json(
        "run",
        CORPUS / name,
        *(CORPUS / image for image in references),
        "--spec",
        write_files(tmp_path / "spec.yaml", SPECS[name]),
        *options,
    )["frames"]
    for frame, expected in zip(frames, references.values(), strict=True):
        if "top5" in expected:
            best = expected["top5"][0]
            scores = {each["class"]: each["score"] for each in frame["classes"]}
            assert [scores[best["index"]], max(scores.values())] == pytest.approx([min(best["score"], 1)] * 2, abs=0.08)
        elif "pixels" in expected:
            fractions = {each["label"]: each["share"] for each in frame["segments"]}
            for label, pixels in expected["pixels"].items():
                assert fractions.get(label, 0) == pytest.approx(pixels / 513**2, abs=0.04)
        else:
            assert sorted(each["class"] for each in frame["detections"]) == sorted(
                each["index"] for each in expected["boxes"]
            )
            for box in expected["boxes"]:
                found = min(frame["detections"], key=lambda each: np.abs(np.subtract(each["box"], box["xyxy"])).max())
                assert (found["box"], found["score"]) == (
                    pytest.approx(box["xyxy"], abs=12 if "tflite" in name else 3),
                    pytest.approx(box["score"], abs=0.16 if "tflite" in name else 0.04),
                )


def resize_exactly(pixels, width, height):
    for axis, size in ((1, width), (0, height)):
        last = pixels.shape[axis] - 1
        at = np.clip((np.arange(size) + 0.5) * (last + 1) / size - 0.5, 0, last)
        weight = np.expand_dims(at % 1, (1 - axis, 2))
        first = at.astype(int)
        pixels = pixels.take(first, axis) * (1 - weight) + pixels.take(np.minimum(first + 1, last), axis) * weight
    return np.floor(pixels + 0.5)


@pytest.mark.parametrize("name", [name for name in SPECS if "yolo" in name or "ssd" in name or "ultra" in name])
def test_detectors_match_closely_from_the_references_own_pixels(name, tmp_path):
    session = npuio.InferenceSession(CORPUS / name, spec=write_files(tmp_path / "spec.yaml", SPECS[name]))
    pre, decoder = npuio.Preprocessor(session.model.inputs[0]), npuio.Decoder(session)
    for image, expected in json.loads((CORPUS / "results.json").read_text())["models"][name]["images"].items():
        pixels = np.asarray(Image.open(CORPUS / image).convert("RGB"))
        _, placement = pre(pixels)
        x, y, width, height = placement.target
        canvas = np.full((*placement.input_size, 3), 114, np.uint8)
        canvas[y : y + height, x : x + width] = resize_exactly(pixels, width, height)
        found = decoder(session.run(None, pre(canvas)[0]), placement)
        assert found.classes.tolist() == [box["index"] for box in expected["boxes"]]
        assert found.scores.tolist() == pytest.approx([box["score"] for box in expected["boxes"]], abs=0.02)
        assert found.boxes.ravel().tolist() == pytest.approx(
            [at for box in expected["boxes"] for at in box["xyxy"]], abs=2
        )


def make_random_input(node, random):
    shape = [size if isinstance(size, int) else 64 if axis else 1 for axis, size in enumerate(node.shape)]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16) if node.desc.dtype == "bfloat16" else None
    return random.uniform(0, 9, shape).astype(dtype or node.desc.dtype)


def make_silero_feed(random):
    return {
        "input": random.normal(0, 0.2, (1, 576)).astype("f"),
        "sr": np.array(16000),
        "state": np.zeros((2, 1, 128), "f"),
    }


@pytest.mark.parametrize("path", sorted(CORPUS.glob("onnx/*.onnx")), ids=lambda path: path.stem)
def test_sessions_return_what_onnx_runtime_returns(path, random):
    session, reference = npuio.InferenceSession(path), onnxruntime.InferenceSession(path)
    nodes = session.get_inputs() + session.get_outputs()
    assert [(n.name, n.type, n.shape) for n in nodes] == [
        (n.name, n.type, n.shape) for n in reference.get_inputs() + reference.get_outputs()
    ]
    feed = (
        make_silero_feed(random)
        if "silero" in path.name
        else {node.name: make_random_input(node, random) for node in session.get_inputs()}
    )
    if "qtdnn" in path.name:  # It declares a shape that its own first layer rejects.
        for runtime in (session, reference):
            with pytest.raises(Exception, match="Invalid input shape"):
                runtime.run(None, feed)
        return
    if "several" in path.name:  # ONNX Runtime takes bfloat16 only as a value of its own.
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
        values = {name: wrap(array, onnx.helper.np_dtype_to_tensor_dtype(array.dtype)) for name, array in feed.items()}
        expected = [value.numpy() for value in reference.run_with_ort_values(None, values)]
    else:
        expected = reference.run(None, feed)
    np.testing.assert_equal(session.run(None, feed), expected)


def test_tflite_outputs_whose_shape_the_graph_computes(random):
    path = CORPUS / "tflite/dilated_conv_dynamic.tflite"
    session = npuio.InferenceSession(path)
    for side in (8, 1, 33, 33, 16):
        data = random.random((2, side, side, 3), np.float32)
        reference = Interpreter(str(path))
        reference.resize_tensor_input(reference.get_input_details()[0]["index"], data.shape)
        reference.allocate_tensors()
        reference.set_tensor(reference.get_input_details()[0]["index"], data)
        reference.invoke()
        expected = reference.get_tensor(reference.get_output_details()[0]["index"])
        np.testing.assert_allclose(session.run(None, data)[0], expected, atol=1e-5, strict=True)


def test_a_hundred_chunks_of_silero(random):
    path = CORPUS / "onnx/silero_vad_16k_op15.onnx"
    stream, reference = (
        npuio.InferenceSession(path).stream(state={"stateN": "state"}),
        onnxruntime.InferenceSession(path),
    )
    state = np.zeros((2, 1, 128), "f")
    for _ in range(100):
        feed = make_silero_feed(random)
        expected, state = reference.run(None, feed | {"state": state})
        del feed["state"]
        np.testing.assert_array_equal(stream.run(["output"], feed)[0], expected)


@pytest.mark.parametrize(
    "name", ["sdk8.x_am62a_bean-yolo", "sdk9.0_yolo-448-no-normalize", "sdk9.0_yolov5s6_dfg_no_normalize"]
)
def test_real_ti_dumps_give_boxes(name):
    directory = CORPUS / "tidl" / name
    dump = next(directory.rglob("*stats_tool_out.bin"))
    found = [
        each
        for frame in run_cli_json("unpack", directory, dump, "--threshold", 0.01)["frames"]
        for each in frame["detections"]
    ]
    rows = np.fromfile(dump, "f").reshape(-1, 6)
    assert found
    np.testing.assert_allclose(sorted(each["score"] for each in found), np.sort(rows[rows[:, 4] > 0.01, 4]), atol=1e-4)


def copy_od_8200(config, directory):
    directory.mkdir()
    shutil.copy(next(CORPUS.glob("tidl/sdk11.1_j721e_onnx_yolo_8200_416/*.bin")), directory)
    shutil.copy(config, directory / "config.yaml")
    return directory


def test_od_8220s_config_explains_dets_and_labels(tmp_path):
    directory = copy_od_8200(next(CORPUS.glob("tidl/od-8220*/*.yaml")), tmp_path / "od")
    model = npuio.load(directory)
    assert (model.output("labels").dtype, model.output("labels").source_dtype) == ("float32", "int64")
    assert "x1, y1, x2, y2, score" in run_cli("inspect", directory).stdout
    arrays = [np.zeros(desc.shape, "f") for desc in model.outputs]
    for desc, array in zip(model.outputs, arrays, strict=True):
        array.flat[:5] = [10, 20, 30, 40, 0.9] if desc.name == "dets" else 41
    found = run_cli_json("unpack", directory, write_files(tmp_path / "tidl_out.bin", b"".join(map(bytes, arrays))))[
        "frames"
    ][0]["detections"]
    assert [(each["label"], each["box"]) for each in found] == [("cup", [10, 20, 30, 40])]


def test_every_zoo_config_is_imported(tmp_path):
    configs = sorted(CORPUS.glob("tidl/zoo_configs/**/*.yaml"))
    assert len(configs) == 120
    for index, config in enumerate(configs):
        assert npuio.load(copy_od_8200(config, tmp_path / str(index))).head["task"]["origin"] == "side file", config


@pytest.mark.parametrize(
    ("name", "head", "class_count", "scores"),
    [
        ("rknn/mini_160_rv1103_yolov5_320.rknn", "yolov5", 80, "probabilities"),
        ("rknn/mini_220_rv1103_yolov8_320.rknn", "yolov8", 2, "probabilities"),
        ("xmodel/vai35_yolox_nano_b4096.xmodel", "yolox", 80, "logits"),
        ("rknn/v2_120_rk3588_yolov5.rknn", "yolov5", 2, "probabilities"),
        ("rknn/v2_150_rk3566_yolov8n.rknn", "yolov8", 80, "probabilities"),
        ("rknn/v2_160_rk3566_yolov5n.rknn", "yolov5", 80, "probabilities"),
    ],
)
def test_yolo_models_are_recognised(name, head, class_count, scores):
    actual = npuio.load(CORPUS / name).head
    assert actual["questions"] == []
    assert [actual[key]["value"] for key in ("name", "classes", "scores")] == [head, class_count, scores]


@pytest.mark.parametrize("name", ["4in_3out", "hwc_input"])
def test_maps_with_no_sigmoid_may_be_yolov3s_or_yolov5s(name):
    head = npuio.load(CORPUS / f"rknn/v1_172_rv1126_yolov5_{name}.rknn").head
    assert (head["name"], head["questions"][0]["specs"][:2]) == (
        None,
        [["head: yolov5", "classes: 80"], ["head: yolov3", "classes: 80"]],
    )


@pytest.mark.parametrize("directory", ["onnx", "tflite", "rknn", "xmodel", "movidius", "tidl"])
def test_a_decoder_resolves_the_head_that_inspect_shows(directory):
    names = [name for name in json.loads((CORPUS / "expected.json").read_text()) if name.startswith(directory)]
    decoded_count = 0
    for name in names:
        try:
            model = npuio.load(CORPUS / name)
        except npuio.Error:
            continue  # the corpus also has files that must be rejected
        if model.head["name"] is None or model.head["questions"]:
            continue
        if model.head["task"]["value"] not in ("classification", "detection", "segmentation"):
            with pytest.raises(npuio.Error, match="unsupported"):
                npuio.Decoder(model)
            continue
        if model.head["box_units"] and not any(desc.image for desc in model.inputs):
            continue  # no input gives the size that boxes need
        head = npuio.Decoder(model).head
        assert [head[key] for key in ("name", "classes", "scores")] == [
            model.head[key] for key in ("name", "classes", "scores")
        ]
        decoded_count += 1
    assert decoded_count > 0


def test_two_builds_of_one_mobilenet_pair_up():
    report = npuio.diff(*(CORPUS / f"{kind}/mobilenet_v1_0.5_128_quant.{kind}" for kind in ("tflite", "onnx")))
    assert not get_finding_codes(report) & {"missing", "added", "ambiguous"}

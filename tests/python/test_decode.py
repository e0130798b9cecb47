"""One planted object, encoded in each head's form, must come back as it went in."""

import cv2
import numpy as np
import pytest

import builders
import npuio
from builders.graphs import make_onnx_stub
from builders.heads import Graph, make_constant_model
from npuio import Decoder, TensorDesc
from support import DEMO, quantize, run_cli, run_cli_json, store_values, write_files

SIZE = (640, 640)
BOX = [72, 136, 136, 200]  # centred on cell (6, 10) of the map with stride 16
CENTERED = [104, 168, 64, 64]
CLASS = 41


def decode(arrays, head=None, names=None, **options):
    descs = [
        TensorDesc(array.shape, array.dtype, name=name)
        for array, name in zip(arrays, names or [""] * len(arrays), strict=True)
    ]
    return Decoder(descs, head=head, input_size=SIZE, **options)(arrays)


def assert_detected(found, score=0.8, tolerance=0.01):
    assert found.classes.tolist() == [CLASS]
    np.testing.assert_allclose(found.boxes, [BOX], atol=tolerance)
    np.testing.assert_allclose(found.scores, [score], atol=tolerance / 100 + 0.005)


def make_fused_yolov8(scale=1):
    fused = np.zeros((1, 84, 8400), "f")
    fused[0, :4, 77:79] = np.transpose([CENTERED]) / scale
    fused[0, 4 + CLASS, 77:79] = 0.8, 0.7
    return fused


def make_split_yolov8(with_sums):
    maps = []
    for side in (80, 40, 20):
        boxes, scores = np.zeros((1, 64, side, side), "f"), np.zeros((1, 80, side, side), "f")
        if side == 40:
            boxes[0, 2::16, 10, 6] = 20
            scores[0, CLASS, 10, 6] = 0.8
        maps += [boxes, scores] + [scores.sum(1, keepdims=True)] * with_sums
    return maps


def make_raw_yolov5():
    maps = [np.zeros((1, 255, side, side), "f") for side in (80, 40, 20)]
    maps[1][0, 85:90, 10, 6] = 0.5, 0.5, np.sqrt(64 / 62) / 2, np.sqrt(64 / 45) / 2, 1
    maps[1][0, 90 + CLASS, 10, 6] = 0.8
    return maps


def test_yolov8_fused_and_split_in_any_order(random):
    assert_detected(decode([make_fused_yolov8()]))
    for maps in (make_split_yolov8(False), make_split_yolov8(True)):
        assert_detected(decode([maps[i] for i in random.permutation(len(maps))], "yolov8"))


def test_yolov5_fused_and_raw_decode_alike():
    fused = np.zeros((1, 25200, 85), "f")
    fused[0, 5, :5], fused[0, 5, 5 + CLASS] = [*CENTERED, 1], 0.8
    assert_detected(decode([fused]))
    assert_detected(decode(make_raw_yolov5(), "yolov5"))


def test_yolov3_has_its_own_box_formula():
    maps = [np.full((1, 255, side, side), -20, "f") for side in (80, 40, 20)]
    maps[1][0, :5, 10, 6] = 0, 0, np.log(64 / 30), np.log(64 / 61), 20  # the 30x61 anchor
    maps[1][0, 5 + CLASS, 10, 6] = np.log(4)
    assert_detected(decode(maps, "yolov3", scores="logits"))


@pytest.mark.parametrize("record_length", [7, 12])
def test_tidl_native_follows_its_headers_offset_and_record_size(record_length):
    header = [2, 4 * record_length, 0, 20, 0]
    padding = [0] * (record_length - 7)
    records = [[0, 3, 0.1, 0, 0, 1, 1], [1, CLASS, 0.8, *np.divide(BOX, 640)], [2, 3, 0.9, 0, 0, 1, 1]]
    buffer = np.float32([header + [value for record in records for value in record + padding]])
    assert_detected(decode([buffer], "tidl_native"))
    buffer[0, 1] = 8
    with pytest.raises(npuio.Error, match="TI's detection header"):
        decode([buffer], "tidl_native")


def test_yolox():
    rows = np.zeros((1, 8400, 85), "f")
    rows[0, 6400 + 406, :5], rows[0, 6400 + 406, 5 + CLASS] = [0.5, 0.5, np.log(4), np.log(4), 1], 0.8
    assert_detected(decode([rows], "yolox"))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
@pytest.mark.parametrize("logits", [False, True])
def test_quantized_maps_are_read_in_place_and_their_range_tells_logits(layout, logits):
    maps = make_split_yolov8(False)
    score_range = {"scale": 0.1, "zero_point": 0} if logits else {"scale": 1 / 255, "zero_point": -128}
    descs = [
        TensorDesc(each.shape, "int8", "NCHW", layout, **(score_range if each.shape[1] == 80 else {"scale": 0.2}))
        for each in maps
    ]
    if logits:
        maps[1::2] = [np.where(each > 0, np.log(4), -9) for each in maps[1::2]]
    assert_detected(
        Decoder(descs, input_size=SIZE)(
            [store_values(desc, quantize(desc, each)) for desc, each in zip(descs, maps, strict=True)]
        )
    )


def test_an_eight_bit_range_of_one_means_normalized_boxes():
    desc = TensorDesc((1, 84, 8400), "uint8", scale=1 / 255)
    assert_detected(
        Decoder([desc], head="yolov8", input_size=SIZE)([quantize(desc, make_fused_yolov8(640))]), tolerance=2.5
    )


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_tflite_ssd_in_either_order(order):
    boxes = np.float32([[[136, 72, 200, 136], [0, 0, 9, 9], [0, 0, 9, 9]]]) / 640
    arrays = [boxes, np.float32([[CLASS, 2, 2]]), np.float32([[0.8, 0.1, 0.9]]), np.float32([2])]
    assert_detected(decode([arrays[i] for i in order], "tflite_ssd"))


def test_lists():
    padded = lambda row, rows=20: np.float32([row] + [[0] * len(row)] * (rows - 1))  # noqa: E731
    fractions = list(np.divide(BOX, 640))
    assert_detected(decode([padded([*BOX, 0.8, CLASS], 300)[None]], "end2end"))
    assert_detected(decode([np.full((1, 20), CLASS), padded([*BOX, 0.8])[None]], names=["labels", "dets"]))
    ended = np.float32([[0, CLASS, 0.8, *fractions], [-1] * 7, [0, 1, 0.9, 0, 0, 1, 1]])
    assert_detected(decode([ended[None, None]], "detection_output"))
    counted = np.float32([[1] + [0] * 6, [0, CLASS, 0.8, *fractions], [0, 1, 0.9, 0, 0, 1, 1]])
    assert_detected(decode([counted.reshape(1, 1, 1, -1)], "ncsdk_ssd"))


def test_nms_equals_opencvs_on_a_crowded_scene(random):
    fused = np.zeros((1, 7, 8400), "f")
    fused[0, :2], fused[0, 2:4] = random.uniform(100, 540, (2, 8400)), random.uniform(5, 150, (2, 8400))
    fused[0, 4:] = random.permutation(3 * 8400).reshape(3, -1) / (3 * 8400)
    scores, classes = fused[0, 4:].max(0), fused[0, 4:].argmax(0)
    corners = np.concatenate([fused[0, :2] - fused[0, 2:4] / 2, fused[0, 2:4]]).T
    kept = cv2.dnn.NMSBoxesBatched(corners.tolist(), scores.tolist(), classes.tolist(), 0.3, 0.45)
    np.testing.assert_array_equal(decode([fused], "yolov8", threshold=0.3).scores, np.sort(scores[kept])[::-1])


def test_boxes_return_to_the_frames_pixels():
    pre = npuio.Preprocessor(TensorDesc((1, 640, 640, 1), "uint8", axes="NHWC"), fit="letterbox", mean=0, std=1)
    _, placement = pre(np.zeros((720, 1280), np.uint8))
    found = Decoder([TensorDesc((1, 84, 8400), "float32")], head="yolov8")(make_fused_yolov8(), placement)
    np.testing.assert_allclose(found.boxes, [[144, 0, 272, 120]])


def test_classes_masks_and_batches():
    logits = np.log(np.float32([[1, 6, 3], [5, 1, 4]]))
    first, second = decode([logits], "classification", scores="logits", labels=["a", "b", "c"], top_k=2)
    assert (first.labels, second.labels) == (["b", "c"], ["a", "c"])
    np.testing.assert_allclose(first.scores, [0.6, 0.3], rtol=1e-5)
    mask = np.arange(48).reshape(6, 8) % 3
    planes = np.eye(3, dtype="f")[mask].transpose(2, 0, 1)[None]
    np.testing.assert_array_equal(
        Decoder([TensorDesc(planes.shape, "float32", "NCHW")], head="segmentation")([planes]).mask, mask
    )


def test_two_interpretations_are_listed_and_not_guessed():
    with pytest.raises(npuio.Error, match=r"yolov5 with 80 classes.*yolox with 80 classes.*--head"):
        decode([np.zeros((1, 8400, 85), "f")])
    with pytest.raises(TypeError, match="did you mean 'threshold'"):
        decode([make_fused_yolov8()], treshold=0.5)


@pytest.mark.parametrize("shape", [(1, 6, 10, 20), (1, 3, 5, 20)])
def test_a_channels_last_map_is_segmented_rightly_though_labelled_nchw(shape, random):
    scores = random.random(shape, np.float32)
    found = Decoder([TensorDesc(shape, "float32", "NCHW")], "segmentation", (6, 10))([scores])
    np.testing.assert_array_equal(found.mask, scores[0].argmax(2))


def make_row_list(row, row_count=300):
    rows = np.zeros((1, row_count, len(row)), "f")
    rows[0, 3] = row
    return rows


@pytest.mark.parametrize("bin_count", [8, 17])
@pytest.mark.parametrize("flatten", [False, True])
def test_dfl_heads_with_any_bin_count_as_maps_or_rows(bin_count, flatten):
    boxes = [np.zeros((1, 4 * bin_count, side, side), "f") for side in (80, 40, 20)]
    scores = [np.zeros((1, 79, side, side), "f") for side in (80, 40, 20)]
    boxes[1][0, 2::bin_count, 10, 6], scores[1][0, CLASS, 10, 6] = 20, 0.8
    arrays = boxes + scores
    if flatten:
        tables = [np.concatenate([each.reshape(1, each.shape[1], -1) for each in maps], 2) for maps in (boxes, scores)]
        arrays = [np.ascontiguousarray(table.transpose(0, 2, 1)) for table in tables]
    assert_detected(decode(arrays, "yolov8"))


def test_detr_and_yolo_nas():
    box = np.divide(CENTERED, 640)
    logits = np.full((1, 300, 80), -9, "f")
    logits[0, 3, CLASS] = np.log(4)
    assert_detected(decode([logits, make_row_list(box)], "rtdetr"))
    assert_detected(decode([make_row_list([*box, 0.8, CLASS])], "detr"))
    assert_detected(decode([make_row_list([*box, *np.eye(80)[CLASS] * 0.8])], "detr"))
    assert_detected(decode([make_row_list(BOX, 8400), make_row_list(np.eye(80)[CLASS] * 0.8, 8400)], "yolo_nas"))


def test_rtdetr_metadata_selects_its_rows_and_a_stretched_image(tmp_path):
    metadata = {"task": "detect", "head": "RTDETRDecoder", "stride": "32", "names": "{0: 'a', 1: 'b'}"}
    model = make_constant_model([1, 3, 64, 64], {"y": make_row_list([0.5, 0.5, 0.25, 0.5, 0.9, 1])}, metadata=metadata)
    cv2.imwrite(str(tmp_path / "image.png"), np.zeros((400, 800, 3), np.uint8))
    (found,) = run_cli_json("run", write_files(tmp_path / "model.onnx", model), tmp_path / "image.png")["frames"][0][
        "detections"
    ]
    assert (found["box"], found["label"]) == ([300, 100, 500, 300], "b")


def test_rows_of_best_score_and_class_get_nms():
    rows = make_row_list([*BOX, 0.8, CLASS], 8400)
    rows[0, 9] = *BOX, 0.7, CLASS
    assert_detected(decode([rows], "boxes"))


def test_percent_scores():
    rows = make_row_list([*CENTERED, 100, *np.eye(80)[CLASS] * 80], 25200)
    assert_detected(decode([rows], "yolov5", scores="percent"))
    with pytest.raises(npuio.Error, match="--scores percent"):
        decode([rows], "yolov5")


def test_combined_nms_outputs_are_bound_by_name(random):
    outputs = {
        "detection_boxes": make_row_list(np.divide([136, 72, 200, 136], 640), 10),
        "detection_scores": make_row_list([0.8], 10)[..., 0],
        "detection_classes": make_row_list([CLASS], 10)[..., 0],
        "num_detections": np.float32([4]),
    }
    for _ in range(4):
        names = random.permutation(list(outputs)).tolist()
        assert_detected(decode([np.ascontiguousarray(outputs[name]) for name in names], names=names))
    with pytest.raises(npuio.Error, match="tflite_ssd"):
        decode([np.ascontiguousarray(array) for array in outputs.values()])


def test_boxes_grouped_by_class():
    row = [*np.divide([136, 72, 200, 136], 640), 0.8]
    table = np.zeros((1, 80, 5, 100), "f")
    table[0, CLASS, :, 7] = row
    assert_detected(decode([table], "boxes_by_class"))
    flat = np.zeros((1, 80 * 501), "f")
    flat[0, CLASS : CLASS + 6] = 1, *row
    assert_detected(decode([flat], "boxes_by_class"))
    flat[0, 0] = 0.5
    with pytest.raises(npuio.Error, match=r"row count 0\.5"):
        decode([flat], "boxes_by_class")
    outputs = {0: {"columns": ["y1", "x1", "y2", "x2", "score"], "axis": 2}}
    with pytest.raises(npuio.Error, match="boxes_by_class"):
        Decoder(npuio.load(make_onnx_stub({"x": [1, 3, 64, 64]}, {"y": table.shape}), outputs=outputs))


@pytest.mark.parametrize(("batch_size", "expected"), [(3, [[1], [2], []]), ("n", [[1], [2]])])
def test_one_list_for_a_batch_gives_each_image_its_rows(batch_size, expected):
    rows = np.float32([[1, *BOX, 2, 0.9], [0, *BOX, 1, 0.9]])
    model = npuio.load(make_onnx_stub({"x": [batch_size, 3, 640, 640]}, {"y": ["rows", 7]}), head="yolov7_end2end")
    assert [found.classes.tolist() for found in Decoder(model)([rows])] == expected


def test_run_decodes_every_item_of_a_dynamic_batch(tmp_path):
    model = builders.onnx_model([("Softmax", ["x"], ["y"])], {"x": ("float32", ["n", 3])}, {"y": ("float32", ["n", 3])})
    np.save(tmp_path / "x.npy", np.float32([[0, 0, 9], [9, 0, 0], [0, 9, 0]]))
    frames = run_cli_json("run", write_files(tmp_path / "model.onnx", model), tmp_path / "x.npy")["frames"]
    assert [frame["classes"][0]["class"] for frame in frames] == [2, 0, 1]


def test_a_dynamic_models_boxes_use_the_size_that_it_ran_at(tmp_path):
    metadata = {"names": "{0: 'a'}", "stride": "32", "task": "detect", "imgsz": "[64, 64]", "end2end": "True"}
    rows = make_row_list([90, 90, 140, 110, 0.9, 0])
    path = write_files(tmp_path / "model.onnx", make_constant_model([1, 3, "h", "w"], {"y": rows}, metadata=metadata))
    np.save(tmp_path / "x.npy", np.zeros((1, 3, 96, 128), "f"))
    assert run_cli_json("run", path, tmp_path / "x.npy")["frames"][0]["detections"][0]["box"] == [90, 90, 128, 96]
    assert Decoder(npuio.load(path))(rows).boxes.tolist() == [[90, 90, 140, 110]]
    with pytest.raises(npuio.Error, match="input_size"):
        Decoder(npuio.load(path), box_units="normalized")(rows)


@pytest.mark.parametrize(("scale", "units"), [(640, "pixels"), (640, None), (1, "normalized")])
def test_boxes_in_the_wrong_units_are_an_error(scale, units):
    with pytest.raises(npuio.Error, match="box_units"):
        decode([make_fused_yolov8(scale)], box_units=units)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_a_nan_is_reported_wherever_it_is(dtype, nan, random):
    for row, cell in [(0, 77), *zip(random.integers(4, 84, 4), random.integers(0, 8400, 4), strict=True)]:
        fused = make_fused_yolov8().astype(dtype)
        fused[0, row, cell] = nan
        with pytest.raises(npuio.Error, match="NaN"):
            decode([fused])
    for head, shape in [("classification", (1, 9)), ("segmentation", (1, 3, 20, 20)), ("end2end", (1, 300, 6))]:
        with pytest.raises(npuio.Error, match="NaN"):
            decode([np.full(shape, nan, dtype)], head)


def test_rows_after_a_lists_end_may_hold_nans():
    rows = np.float32([[0, CLASS, 0.8, *np.divide(BOX, 640)], [-1] * 7, [np.nan] * 7])
    assert_detected(decode([rows[None, None]], "detection_output"))


@pytest.mark.parametrize(("scores", "value"), [("probabilities", 0.8), ("logits", np.log(4))])
def test_a_binary_classifier_has_one_score(scores, value):
    found = decode([np.float32([[value]])], "classification", scores=scores)
    assert (found.classes.tolist(), found.scores.tolist()) == ([0], [pytest.approx(0.8)])


def test_a_class_map_needs_no_batch_axis():
    mask = np.arange(48).reshape(6, 8) % 3
    np.testing.assert_array_equal(decode([mask], "segmentation").mask, mask)


def test_a_one_channel_logit_mask_is_cut_at_zero_and_its_label_names_the_foreground():
    graph = Graph((8, 8))
    model = graph.build([(graph.add("Resize", graph.conv(1), "", np.ones(4, "f")), [1, 1, 8, 8])])
    logits = np.float32([-1] * 48 + [0.1] * 16).reshape(1, 1, 8, 8)
    found = Decoder(npuio.load(model, labels=["person"]))([logits])
    assert (found.labels, found.scores.tolist()) == ([None, "person"], [0.75, 0.25])


def test_an_ssds_class_zero_skips_the_placeholder_label():
    arrays = [make_row_list([0.1, 0.1, 0.5, 0.5], 9), np.zeros((1, 9), "f"), np.eye(9, dtype="f")[3:4], np.float32([9])]
    assert decode(arrays, "tflite_ssd", labels=["???", "person"]).labels == ["person"]


def test_nms_of_crossing_thin_boxes_equals_opencvs(random):
    """Such boxes crowd the uniform grid, so that NMS changes to its index by size."""
    count = 6000
    corners, sizes = random.uniform(0, 600, (count, 2)), np.tile([[600, 0.05], [0.05, 600]], (count // 2, 1))
    corners[sizes == 600] = 0
    corners, sizes = np.round(corners * 64) / 64, np.round(sizes * 64) / 64
    scores = np.float32(0.3 + 0.7 * random.permutation(count) / count)
    rows = np.column_stack([corners, corners + sizes, scores, np.zeros(count)]).astype("f")[None]
    kept = cv2.dnn.NMSBoxes(np.column_stack([corners, sizes]).tolist(), scores.tolist(), 0.25, 0.45)
    assert len(kept) < count
    np.testing.assert_array_equal(decode([rows], "end2end", nms=True).scores, scores[kept])


@pytest.mark.parametrize("shape", [(1, 0, 5, 30), (1, 30, 5, 0)])
def test_an_empty_map_is_rejected(shape):
    with pytest.raises(npuio.Error, match="not a map"):
        decode([np.zeros(shape, "f")], "segmentation")


def test_only_run_needs_a_decoder_for_the_task(tmp_path):
    metadata = {"task": "pose", "stride": "32", "names": "{0: 'a'}", "kpt_shape": "[5, 3]"}
    model = make_constant_model([1, 3, 64, 64], {"y": np.zeros((1, 20, 84))}, metadata=metadata)
    path = write_files(tmp_path / "model.onnx", model)
    assert "unsupported" in run_cli("run", path, DEMO / "photo.png", status=2).stderr
    assert "unsupported" in run_cli("run", path, DEMO / "photo.png", "-o", tmp_path).stderr
    assert np.load(tmp_path / "y.npy").shape == (1, 20, 84)
    assert "decode" not in run_cli("bench", path, "--seconds", 0).stderr

"""Each family's graph, in several sizes, class counts, output orders and names, must get its head or a question."""

import gzip
import json
import pickle

import numpy as np
import pytest

import builders
import npuio
from builders.graphs import make_onnx_stub
from builders.heads import Graph
from npuio import Decoder, TensorDesc
from support import CORPUS, run_cli, write_files

SIZES = [(320, 320), (256, 256), (384, 640)]
# 52 classes have the width of a pose model, 64 that of DFL bins, and 4 that of a box.
CLASS_COUNTS = [1, 2, 4, 15, 52, 64, 80]
variants = pytest.mark.parametrize(
    ("size", "class_count"), [(SIZES[index % 3], count) for index, count in enumerate(CLASS_COUNTS)]
)


def assert_head(model, **expected):
    head = npuio.load(model).head
    assert head["questions"] == []
    assert {key: (head[key] or {}).get("value") for key in expected} == expected


def get_candidates(model):
    """The spec lines of the open question's candidates."""
    head = npuio.load(model).head
    assert head["name"] is None
    return [lines for lines in head["questions"][0]["specs"] if lines]


@variants
@pytest.mark.parametrize("units", ["pixels", "normalized"])
def test_fused_rows_show_their_task_and_units(size, class_count, units, random):
    def build(extra_count=0, make_extra=None, is_rotated=False, has_prototypes=False):
        graph = Graph(size)
        angle = graph.concat_levels(1) if is_rotated else None
        parts = [graph.decode_boxes(normalized=units == "normalized", angle=angle), graph.make_scores(class_count)]
        parts += [make_extra(graph)] if make_extra else [angle] * is_rotated
        outputs = [(graph.concat(*parts), [1, 4 + class_count + extra_count, graph.count_cells()])]
        outputs += [(graph.conv(extra_count), [1, extra_count, size[0] // 4, size[1] // 4])] * has_prototypes
        return graph.build(outputs, random)

    common = {"name": "yolov8", "classes": class_count, "box_units": units}
    assert_head(build(), task="detection", scores="probabilities", **common)
    assert_head(build(1, is_rotated=True), task="rotated_detection", **common)
    masks = build(32, lambda graph: graph.concat_levels(32), has_prototypes=True)
    assert_head(masks, task="instance_segmentation", **common)
    for count, dimensions in [(17, 3), (4, 3), (6, 2)]:
        pose = build(count * dimensions, lambda graph, shape=(count, dimensions): graph.decode_keypoints(*shape))
        assert_head(pose, task="pose", keypoint_count=count, **common)


@variants
@pytest.mark.parametrize(("score_scale", "scores"), [(None, "probabilities"), (100, "percent")])
def test_anchor_rows_show_percent_scores(size, class_count, score_scale, scores):
    graph = Graph(size)
    levels = []
    for stride in (8, 16, 32):
        center, extent, score = graph.split(
            graph.add("Sigmoid", graph.conv(3 * (5 + class_count))), 2, 2, 1 + class_count
        )
        center = graph.add("Mul", graph.add("Add", center, graph.make_grid()), np.float32(stride))
        extent = graph.add("Mul", graph.add("Pow", extent, np.float32(2)), np.float32([10, 13]))
        score = graph.add("Mul", score, np.float32(score_scale)) if score_scale else score
        levels.append(graph.reshape(graph.concat(center, extent, score)))
    model = graph.build([(graph.concat(*levels), [1, 3 * graph.count_cells(), 5 + class_count])])
    assert_head(model, name="yolov5", classes=class_count, box_units="pixels", scores=scores)


@variants
def test_undecoded_yolox_rows_are_told_from_decoded_ones(size, class_count):
    graph = Graph(size)
    make_level = lambda: graph.concat(graph.conv(4), *(graph.add("Sigmoid", graph.conv(n)) for n in (1, class_count)))  # noqa: E731
    rows = graph.concat(*(graph.reshape(make_level()) for _ in range(3)))
    shape = [1, graph.count_cells(), 5 + class_count]
    assert_head(graph.build([(rows, shape)]), name="yolox", classes=class_count)
    graph = Graph(size)
    rows = graph.concat(graph.decode_boxes(), np.ones((1, 1, 1), "f"), graph.make_scores(class_count))
    assert_head(graph.build([(rows, shape)]), name="yolov5", classes=class_count)


@variants
@pytest.mark.parametrize("bin_count", [8, 16, 17])
def test_split_dfl_maps_in_any_order(size, class_count, bin_count, random):
    graph = Graph(size)
    outputs = []
    for grid in graph.get_grids():
        scores = graph.add("Sigmoid", graph.conv(class_count))
        outputs += [(graph.conv(4 * bin_count), [1, 4 * bin_count, *grid]), (scores, [1, class_count, *grid])]
        outputs += [(graph.add("Clip", graph.add("ReduceSum", scores)), [1, 1, *grid])]
    assert_head(graph.build(outputs, random), name="yolov8", task="detection", classes=class_count)


@variants
@pytest.mark.parametrize(("box_width", "keypoint_count"), [(64, 0), (68, 0), (64, 5)])
def test_joined_dfl_maps(size, class_count, box_width, keypoint_count, random):
    graph = Graph(size)
    widths = [box_width, class_count] + [3 * keypoint_count] * (keypoint_count > 0)
    outputs = [(graph.concat(*map(graph.conv, widths)), [1, sum(widths), *grid]) for grid in graph.get_grids()]
    expected = {"task": "pose" if keypoint_count else "detection", "keypoint_count": keypoint_count or None}
    assert_head(graph.build(outputs, random), name="yolov8", classes=class_count, scores="logits", **expected)


@variants
def test_split_maps_with_masks_key_points_or_angles(size, class_count, random):
    def build(extra_width, has_prototypes=False):
        graph = Graph(size)
        outputs = [(graph.conv(32), [1, 32, size[0] // 4, size[1] // 4])] * has_prototypes
        for grid in graph.get_grids():
            outputs += [(graph.conv(width), [1, width, *grid]) for width in (64, extra_width)]
            outputs += [(graph.add("Sigmoid", graph.conv(class_count)), [1, class_count, *grid])]
        return graph.build(outputs, random)

    assert_head(build(32, has_prototypes=True), task="instance_segmentation", classes=class_count)
    assert_head(build(51), task="pose", classes=class_count, keypoint_count=17)
    assert_head(build(1), task="rotated_detection", classes=class_count)


def test_an_end_to_end_list_with_dynamic_rows_and_a_class_from_a_modulo():
    graph = Graph()
    boxes, scores = graph.split(graph.reshape(graph.concat(graph.decode_boxes(True), graph.make_scores(7))), 4, 7)
    best, indices = graph.add("TopK", graph.reshape(scores), np.int64([300]), output_count=2)
    classes = graph.add("Cast", graph.add("Mod", indices, np.int64(7)), to=1)
    rows = graph.concat(graph.add("GatherElements", boxes, indices), graph.reshape(best), graph.reshape(classes))
    assert_head(graph.build([(rows, ["batch", "rows", 6])]), name="end2end", box_units="pixels")


@variants
def test_two_tables_show_their_box_format(size, class_count, random):
    for corners, name in [(True, "yolo_nas"), (False, "yolov8")]:
        graph = Graph(size)
        boxes, scores = graph.decode_boxes(corners), graph.make_scores(class_count)
        outputs = [(boxes, [1, graph.count_cells(), 4]), (scores, [1, graph.count_cells(), class_count])]
        assert_head(graph.build(outputs, random), name=name, classes=class_count, box_units="pixels")


@variants
def test_detr_queries(size, class_count, random):
    graph = Graph(size)
    boxes, logits = graph.add("Sigmoid", graph.dense(4)), graph.dense(class_count)
    expected = {"name": "detr", "classes": class_count, "box_units": "normalized"}
    assert_head(
        graph.build([(boxes, [1, 300, 4]), (logits, [1, 300, class_count])], random), scores="logits", **expected
    )
    rows = graph.concat(boxes, graph.add("Sigmoid", logits))
    assert_head(graph.build([(rows, [1, 300, 4 + class_count])]), scores="probabilities", **expected)


def test_lists_are_told_apart_by_their_last_operators():
    def build(arrange, shape):
        graph = Graph()
        boxes, scores = graph.decode_boxes(corners=True), graph.make_scores(3)
        best, classes = graph.add("ReduceMax", scores), graph.add("Cast", graph.add("ArgMax", scores), to=1)
        select = lambda value: graph.add("Gather", value, np.int64([0]))  # noqa: E731
        return graph.build([(graph.concat(*arrange(boxes, best, classes, select)), shape)])

    assert_head(build(lambda b, s, c, select: [b, s, c], [1, 2100, 6]), name="boxes", box_units="pixels")
    assert_head(build(lambda b, s, c, select: map(select, [b, s, c]), [1, 100, 6]), name="end2end", box_units="pixels")
    assert_head(build(lambda b, s, c, select: ["x", *map(select, [b, c, s])], ["n", 7]), name="yolov7_end2end")


@pytest.mark.parametrize("size", SIZES)
def test_face_detectors_by_their_widths(size, random):
    def build(widths, row_counts):
        graph = Graph(size)
        return graph.build([(graph.conv(w), [1, rows, w]) for w in widths for rows in row_counts], random)

    cells = [height * width for height, width in Graph(size).get_grids()]
    assert_head(build([1, 1, 4, 10], cells), name="yunet", task="pose", keypoint_count=5)
    assert_head(build([1, 4, 10], [2 * count for count in cells]), name="scrfd", keypoint_count=5)
    assert_head(build([2, 4, 10], [2 * sum(cells)]), name="retinaface", keypoint_count=5)
    assert_head(build([1, 18], [2 * cells[0] + 6 * cells[1]]), name="blazeface", keypoint_count=7)


@pytest.mark.parametrize("count", [2, 10, 128, 212])
def test_a_vector_is_class_scores_only_after_a_softmax(count):
    graph = Graph((48, 48))
    assert_head(
        graph.build([(graph.add("Softmax", graph.dense(count)), [1, count])]), name="classification", classes=count
    )
    graph = Graph((48, 48))
    model = graph.build([(graph.add("Sigmoid", graph.dense(count + 2)), [1, count + 2])])
    assert ["head: classification"] in get_candidates(model)
    assert npuio.load(model, labels=list(map(str, range(count + 2)))).head["name"]["value"] == "classification"


def test_text_heads():
    graph = Graph((96, 160))
    features = graph.conv(8, graph.concat(*(graph.conv(2) for _ in range(4))))
    for _ in range(2):
        features = graph.add("ConvTranspose", graph.add("Relu", features), np.zeros((8, 1, 2, 2), "f"))
    assert_head(graph.build([(graph.add("Sigmoid", features), [1, 1, 96, 160])]), task="text_detection")
    graph = Graph((96, 160))
    mask = graph.build([(graph.add("Sigmoid", graph.conv(1)), [1, 1, 96, 160])])
    assert get_candidates(mask) == [["head: segmentation"], ["head: dbnet"]]
    for shape in ([1, 40, 97], [1, 97, 40], [40, 1, 97]):
        graph = Graph((48, 320))
        assert_head(graph.build([(graph.dense(97), shape)]), task="text_recognition")


def test_a_convolution_alone_is_no_head():
    graph = Graph((42, 32))
    head = npuio.load(graph.build([(graph.conv(40), [1, 1, 40, 32])])).head
    assert (head["name"], head["questions"]) == (None, [])


def make_linear_maps():
    graph = Graph()
    return graph.build([(graph.conv(75), [1, 75, *grid]) for grid in graph.get_grids()])


def make_softmax_grid():
    graph = Graph((96, 96))
    return graph.build([(graph.add("Softmax", graph.conv(3)), [1, 3, 12, 12])])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (make_onnx_stub({"x": [1, 3, 256, 256]}, {"y": [1, 56, 1344]}), {"classes: 52", "keypoint_count: 17"}),
        (make_onnx_stub({"x": [1, 3, 320, 320]}, {"y": [1, 7, 2100]}), {"classes: 3", "task: rotated_detection"}),
        (make_onnx_stub({"x": [1, 3, 64, 64]}, {"y": ["n", 7]}), {"head: yolov7_end2end", "head: detection_output"}),
        (make_onnx_stub({"x": [1, 3, 64, 64]}, {"y": [1, 5010]}), {"head: boxes_by_class", "head: classification"}),
        (make_linear_maps(), {"head: yolov3", "head: yolov5"}),
        (make_softmax_grid(), {"head: fomo", "head: segmentation"}),
    ],
    ids=range(6),
)
def test_each_candidates_spec_lines_select_it(model, expected, tmp_path):
    candidates = get_candidates(model)
    assert expected <= {line for lines in candidates for line in lines}
    for lines in candidates:
        head = npuio.load(model, spec=write_files(tmp_path / "spec.yaml", "\n".join(lines))).head
        settings = dict(line.split(": ") for line in lines)
        settings["name"] = settings.pop("head")
        assert ({key: str(head[key]["value"]) for key in settings}, head["questions"]) == (settings, [])


def test_metadata_divides_raw_pose_maps():
    metadata = {"task": "pose", "stride": "32", "names": "{0: 'face'}", "kpt_shape": "[5, 3]"}
    graph = Graph()
    model = graph.build([("x", [1, 80, *grid]) for grid in graph.get_grids()], metadata=metadata)
    assert_head(model, task="pose", classes=1, keypoint_count=5)


def test_a_wide_range_over_boxes_and_scores_means_logits():
    descs = [TensorDesc((1, side, side, 144), "int8", scale=0.175, zero_point=2) for side in (28, 7, 14)]
    assert Decoder(descs, input_size=(224, 224)).head["scores"]["value"] == "logits"


def make_pose_model():
    graph = Graph()
    rows = graph.concat(graph.decode_boxes(), graph.make_scores(1), graph.decode_keypoints(17, 3))
    return graph.build([(rows, [1, 56, 2100])])


def test_a_task_with_no_decoder_is_unsupported_and_gives_boxes_only_on_request():
    model = pickle.loads(pickle.dumps(npuio.load(make_pose_model())))
    for source in (model, model.outputs):
        with pytest.raises(npuio.Error, match=r"pose .* unsupported"):
            Decoder(source, input_size=(320, 320))
    rows = np.full((1, 56, 2100), 0.5, "f")
    rows[0, :5] = 0
    rows[0, :5, 9] = 50, 50, 20, 20, 0.75
    found = Decoder(model, task="detection")(rows)
    assert (found.boxes.tolist(), found.scores.tolist()) == ([[40, 40, 60, 60]], [0.75])


def test_inspect_shows_the_evidence_for_each_inferred_value(tmp_path):
    path = write_files(tmp_path / "model.onnx", make_pose_model())
    head = npuio.load(path).head
    inferred = {key for key, fact in head.items() if isinstance(fact, dict) and fact.get("origin") == "inferred"}
    assert set(head["evidence"]) == inferred - {"name"} | {"head"}
    assert "evidence for box_units: the graph's constants" in run_cli("inspect", "-v", path).stdout
    assert "evidence" not in run_cli("inspect", path).stdout


def test_a_cyclic_or_very_deep_graph_is_described():
    sides = {"x": ("float32", [1, 3, 8, 8])}, {"y": ("float32", [1, 4])}
    cycle = [("Add", ["y", "z"], ["y"]), ("Concat", ["y", "z"], ["z"], {"axis": 1})]
    chain = [("Add", [f"v{index + 1}"] * 2, [f"v{index}" if index else "y"]) for index in range(5000)]
    for nodes in (cycle, chain):
        assert npuio.load(builders.onnx_model(nodes, *sides)).head["name"] is None


MEANING_CORPUS = CORPUS.with_name("corpus-meaning")


@pytest.mark.skipif(not MEANING_CORPUS.is_dir(), reason="there is no corpus of models with known heads")
def test_no_real_model_gets_a_wrong_head():
    truths = json.loads((MEANING_CORPUS / "meaning.json").read_text())
    named_count = 0
    for name, truth in truths.items():
        path = MEANING_CORPUS / name
        data = path.read_bytes() if path.exists() else gzip.decompress(path.with_name(path.name + ".gz").read_bytes())
        head = npuio.load(data).head
        if head["name"] is None or head["questions"]:
            continue
        named_count += 1
        for key in {"task", "classes", "keypoint_count", "box_units"} & set(truth):
            accepted = truth[key] if isinstance(truth[key], list) else [truth[key]]
            assert (head[key] or {}).get("value") in accepted, (name, key)
    assert named_count >= 50

"""Label files, and the YAML of spec files and sidecar files, as people and tools write them."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import pytest

import builders
import npuio
from support import write_files

MODEL = builders.rknn1(outputs=[(1, 3)])

LABEL_MAP = r"""
# From a TensorFlow data set.
item {
  name: "/m/01g317"
  id: 1
  display_name: "person"
}
item { id: 4 name: 'caf\303\251 "au" ' "lait" }
item: { id: 2, name: 'it\'s \x41\u00e9' }
"""


def read_labels(directory: Path, text: str) -> list[str]:
    return list(npuio.load(MODEL, labels=write_files(directory / "labels.txt", text)).head["labels"]["value"])


def load_with_spec(directory: Path, text: str) -> npuio.Model:
    return npuio.load(MODEL, spec=write_files(directory / "spec.yaml", text))


def load_with_parameters(directory: Path, old: bytes, new: bytes) -> npuio.Model:
    """Loads a TIDL directory whose param.yaml has one edit."""
    assert old in builders.tidl.PARAMETERS
    files = builders.tidl_detector() | {"param.yaml": builders.tidl.PARAMETERS.replace(old, new)}
    return npuio.load(write_files(directory / "model", files))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 c\n0 a\n1 b\n", ["a", "b", "c"]),
        ("1 a\n2 b\n4 c\n", ["", "a", "b", "", "c"]),
        ("2: a\n3: b\n", ["", "", "a", "b"]),
        ('"0","a"\n"1","b, ""big"""\n', ["a", 'b, "big"']),
        ("0;a;;\n1;b;;\n;;;\n", ["a", "b"]),
        ("id,name\n0,a\n,\n1,b\n", ["a", "b"]),
        ("0,0\n1,1\n2,2\n", ["0", "1", "2"]),
        ("0 ,\n1 ;\n2 a\n", [",", ";", "a"]),
    ],
)
def test_leading_indices_select_the_class(text: str, expected: list[str], tmp_path: Path) -> None:
    assert read_labels(tmp_path, text) == expected


@pytest.mark.parametrize(
    "labels",
    [
        ["1 euro", "2 euro", "5 euro"],
        ["0 degrees", "90 degrees", "180 degrees"],
        ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"],
        ["1 euro", "1 cent", "2 euro"],
        ["1 Pfennig", "10 Heller", "2 Mark"],
        ["20 km/h", "30 mph"],
        ["16:9", "4:3"],
        ["0", "1", "007"],
        [",", ";", "."],
        ["???", "person", "car"],
        ["[PAD]", "a", "[UNK]"],
        ["item", "items", "no"],
    ],
    ids=lambda labels: labels[0],
)
def test_other_lines_are_read_verbatim(labels: list[str], tmp_path: Path) -> None:
    assert read_labels(tmp_path, "\n".join(labels)) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 euro\n2 euro\n50 cent\n", "ambiguous.*double quotes"),
        ("0: a\n1: b\n1: c\n", "index 1 appears twice"),
        ("0,a\nn/a,b\n2,c\n", "'n/a,b' has no index"),
        ('```json\n["a"]\n```', "Markdown"),
        ("item { name: 'a' }", "item 1 .*`id`"),
        ("item { id: 1 name: 'a' } item { id: 1 name: 'b' }", "id 1 appears twice"),
        ("item {\n id: 1\n name: 'a\n", "line 4"),
        ('{"cat": 0, "dog": 1}', "map from index to name"),
    ],
)
def test_invalid_label_files_are_rejected_with_the_cause(text: str, message: str, tmp_path: Path) -> None:
    with pytest.raises(npuio.Error, match=rf"labels\.txt.*{message}"):
        read_labels(tmp_path, text)


def test_comments_before_a_list_are_skipped(tmp_path: Path) -> None:
    assert read_labels(tmp_path, '// exported\n# by a tool\n["a",\n "b"]') == ["a", "b"]


def test_quotes_resolve_ambiguous_labels(tmp_path: Path) -> None:
    assert read_labels(tmp_path, '"1 euro"\n"2 euro"\n"50 cent"\n') == ["1 euro", "2 euro", "50 cent"]


def test_a_tensorflow_label_map_starts_at_id_1(tmp_path: Path) -> None:
    expected = ["person", "it's Aé", "", 'café "au" lait']
    assert read_labels(tmp_path, LABEL_MAP) == expected
    assert read_labels(tmp_path, "item { id: 0 name: 'background' }" + LABEL_MAP) == expected
    assert read_labels(tmp_path, "item { id: 0 name: 'a' }\nitem { id: 1 name: 'b' }") == ["a", "b"]


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_escapes_are_decoded(indent: int | str | None, tmp_path: Path) -> None:
    labels = ["\U0001f697", 'a/"b"\\', "é"]
    configuration = {"dropout": 0.1, "id2label": dict(enumerate(labels))}
    for document in (labels, configuration):
        assert read_labels(tmp_path, json.dumps(document, indent=indent).replace("/", r"\/")) == labels


def test_labels_that_look_like_numbers_or_booleans_keep_their_spelling(tmp_path: Path) -> None:
    labels = ["no", "Yes", "OFF", "True", "007", "0x72", "+1", "1.10", "1e3", "1_000", "-0"]
    sequence = f"[{', '.join(labels)}]"
    assert read_labels(tmp_path, f"names: {sequence}") == labels
    assert read_labels(tmp_path, "[1.10, 2.50]") == ["1.10", "2.50"]
    assert load_with_spec(tmp_path, f"labels: {sequence}").head["labels"]["value"] == labels


@pytest.mark.parametrize(
    ("text", "expected"),
    [("+0.5", 0.5), (".5", 0.5), ("-5E-1", -0.5), ("0x72", 114), ("-0x10", -16), ("0o17", 15), ("1_000", 1000)],
)
def test_spec_numbers_take_any_yaml_spelling(text: str, expected: float, tmp_path: Path) -> None:
    assert load_with_spec(tmp_path, f"mean: {text}").inputs[0].normalization.mean == [expected]


@pytest.mark.parametrize("text", ["010", "0x", "0x-1", "+-1", ".inf", "nan", "1,5"])
def test_invalid_or_ambiguous_spec_numbers_are_rejected(text: str, tmp_path: Path) -> None:
    with pytest.raises(npuio.Error, match="mean"):
        load_with_spec(tmp_path, f"mean: {text}")


def test_sidecar_files_are_read_as_yaml_1_1(tmp_path: Path) -> None:
    for spelling, channels in ((b"yes", "bgr"), (b"On", "bgr"), (b"no", "rgb"), (b"OFF", "rgb")):
        model = load_with_parameters(tmp_path, b"reverse_channels: true", b"reverse_channels: " + spelling)
        assert model.inputs[0].image["channels"]["value"] == channels
    model = load_with_parameters(tmp_path, b"pad_color: [114, 114, 114]", b"<<: {pad_color: [0x72, +7, 010]}")
    assert model.inputs[0].image["pad"]["value"] == [114, 7, 8]


def test_merge_keys_supply_the_missing_values(tmp_path: Path) -> None:
    model = load_with_spec(tmp_path, "mean: 7\n<<: [{mean: 1, std: 2}, {std: 3, channels: bgr}]")
    assert (model.inputs[0].normalization.mean, model.inputs[0].normalization.std) == ([7], [2])
    assert model.inputs[0].image["channels"]["value"] == "bgr"
    with pytest.raises(npuio.Error, match="merge key"):
        load_with_spec(tmp_path, "<<: 5")


def test_a_second_document_is_rejected_unless_it_is_empty(tmp_path: Path) -> None:
    assert load_with_spec(tmp_path, "---\nmean: 7\n---\n# end\n").inputs[0].normalization.mean == [7]
    with pytest.raises(npuio.Error, match=r"spec\.yaml: line 3: a second YAML document"):
        load_with_spec(tmp_path, "mean: 7\n---\nstd: 2\n")
    with pytest.raises(npuio.Error, match="invalid YAML"):
        load_with_spec(tmp_path, "{mean: 7},")


@pytest.mark.parametrize(
    "make_text",
    [
        lambda count: "".join(f"{index} label{index}\n" for index in range(count)),
        lambda count: "".join(f"item {{ id: {index + 1} name: 'a' }}\n" for index in range(count)),
        lambda count: json.dumps(dict.fromkeys(range(count), "a")),
        lambda count: "names:\n" + "".join(f"  {index}: a\n" for index in range(count)),
        lambda count: f"names: [{', '.join(['a'] * count)}]",
    ],
    ids=["lines", "pbtxt", "json", "yaml map", "yaml list"],
)
def test_parsing_time_is_linear(make_text: Callable[[int], str], tmp_path: Path) -> None:
    def measure_cpu_seconds(count: int) -> float:
        text = make_text(count)
        start = time.thread_time()
        assert len(read_labels(tmp_path, text)) == count
        return time.thread_time() - start

    # With 16 times as many labels, quadratic time would be 256 times as long.
    assert min(measure_cpu_seconds(32000) for _ in range(2)) < 64 * measure_cpu_seconds(2000)

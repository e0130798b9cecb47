"""tools/check_layering.py, on small source trees."""

import subprocess
import sys

import pytest

from support import ROOT, write_files


def run_layering_check(source_root):
    command = [sys.executable, ROOT / "tools/check_layering.py", source_root]
    return subprocess.run(command, capture_output=True, text=True)


def test_includes_of_earlier_layers_pass(tmp_path):
    includes = '#include <vector>\n#include "npuio/check.hpp"\n#include "decode/nms.hpp"\n#include "heads/head.hpp"\n'
    result = run_layering_check(write_files(tmp_path, {"heads/yolo.cpp": includes}))
    assert (result.returncode, result.stdout) == (0, "layering: 1 files, 0 violations\n")


@pytest.mark.parametrize(
    "include", ['#include "heads/head.hpp"', "#  include <heads/head.hpp>", '#include "../heads/head.hpp"']
)
def test_an_include_of_a_later_layer_fails(include, tmp_path):
    result = run_layering_check(
        write_files(tmp_path, {"decode/nms.hpp": f"#pragma once\n{include}\n", "heads/head.hpp": ""})
    )
    assert result.returncode == 1
    assert "nms.hpp:2: decode/ includes" in result.stdout


def test_an_unknown_directory_fails(tmp_path):
    result = run_layering_check(write_files(tmp_path, {"utilities/text.cpp": ""}))
    assert result.returncode == 1
    assert "utilities is not a layer" in result.stdout


def test_an_empty_directory_is_an_error(tmp_path):
    assert run_layering_check(tmp_path).returncode == 2

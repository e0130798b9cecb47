"""An installed copy: the examples built against it, its exported symbols, its notices and its search for runtimes."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from support import DEMO, ROOT

# With no virtual environment, ONNX Runtime comes from the build's prefix, and needs that prefix's libstdc++.
BARE_ENVIRONMENT = {"PATH": os.defpath}
ENVIRONMENTS = [{"VIRTUAL_ENV": sys.prefix}, BARE_ENVIRONMENT]


def run_command(*command, environment=None):
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    run_command("cmake", "--install", ROOT / "build/dev", "--prefix", directory)
    return directory


@pytest.fixture(scope="module")
def exported_symbols(prefix):
    options = ("--dynamic", "--defined-only", "--demangle", "--just-symbols")
    return run_command("nm", *options, prefix / "lib/libnpuio.so").splitlines()


def read_public_headers(prefix, pattern):
    text = "".join(header.read_text() for header in (prefix / "include/npuio").glob(pattern))
    return re.sub(r"//.*|/\*[\s\S]*?\*/", "", text)


def test_cpp_through_find_package(prefix, tmp_path):
    run_command("cmake", "-G", "Ninja", "-S", ROOT / "examples/cpp", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run_command("cmake", "--build", tmp_path)
    for environment in ENVIRONMENTS:
        output = run_command(tmp_path / "detect", DEMO / "model.rknn", DEMO / "model.onnx", environment=environment)
        label, _, left, top = output.replace(",", "").split()
        assert (label, float(left), float(top)) == ("red", pytest.approx(200, abs=3), pytest.approx(100, abs=3))


def test_c_through_pkg_config(prefix, tmp_path):
    search_path = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run_command(ROOT / ".deps/native/bin/pkgconf", "--cflags", "--libs", "npuio", environment=search_path)
    flags = ["-std=c99", "-Wall", "-Werror", *shlex.split(flags), f"-Wl,-rpath,{prefix}/lib"]
    example = tmp_path / "run"
    run_command("cc", ROOT / "examples/c/run.c", *flags, "-o", example)
    for environment in ENVIRONMENTS:
        output = run_command(example, DEMO / "model.rknn", DEMO / "model.onnx", environment=environment)
        assert output == "output0: 1.00\n"
    rejected = subprocess.run([example, tmp_path / "absent.rknn"], capture_output=True, text=True)
    assert (rejected.returncode, "absent.rknn" in rejected.stderr) == (2, True)


def test_the_library_exports_only_what_the_headers_declare(prefix, exported_symbols):
    headers = read_public_headers(prefix, "*")
    declared_names = set(re.findall(r"\w+", headers))
    defined_classes = set(re.findall(r"(?:class|struct) (\w+)[^;{]*\{", headers))

    def is_public(symbol):
        symbol = re.sub(r"^(typeinfo name|typeinfo|vtable) for |\[abi:\w+\]", "", symbol)
        if symbol.startswith("npuio_"):
            return symbol in declared_names
        namespace, *names = re.match(r"[\w:~]*", symbol)[0].split("::")
        if namespace != "npuio":
            return False
        return set(names[:-1]) <= defined_classes and names[-1].lstrip("~") in declared_names

    assert [symbol for symbol in exported_symbols if not is_public(symbol)] == []


def test_the_library_exports_the_free_functions_and_the_exceptions(prefix, exported_symbols):
    c_functions = re.findall(r"(npuio_\w+)\(", read_public_headers(prefix, "*.h"))
    cpp_headers = read_public_headers(prefix, "*.hpp")
    # A declaration that starts in the first column and has no body.
    cpp_functions = re.findall(r"^(?!using|static_assert)\S[^(){};=\n]* (\w+)\([^;\n]*\);$", cpp_headers, re.MULTILINE)
    exceptions = re.findall(r"class (\w+) : public (?:Error|std::runtime_error)", cpp_headers)
    assert {"npuio_load", "version", "Error", "Timeout"} <= {*c_functions, *cpp_functions, *exceptions}

    expected = {*c_functions, *(f"npuio::{name}" for name in cpp_functions)}
    expected |= {f"typeinfo for npuio::{name}" for name in exceptions}
    assert expected - {re.split(r"[(\[]", symbol)[0] for symbol in exported_symbols} == set()


def test_every_listed_library_has_its_licence_text(prefix):
    titles = re.findall(r'npuio_declare_library\(\w+ "([^"]+)"', (ROOT / "cmake/Libraries.cmake").read_text())
    _, *parts = re.split(r"^={80}\n", (prefix / "share/doc/npuio/THIRD_PARTY_NOTICES.txt").read_text(), flags=re.M)
    notices = dict(zip(map(str.strip, parts[::2]), parts[1::2], strict=True))
    assert list(notices) == titles
    assert [title for title, text in notices.items() if not re.search("(?i)permission|redistribution", text)] == []
    assert "based in part on the work of the Independent JPEG Group" in notices["libjpeg-turbo"]


def test_an_onnxruntime_package_with_no_library_is_explained(prefix, tmp_path):
    package = tmp_path / "lib/python3.10/site-packages/onnxruntime/capi"
    package.mkdir(parents=True)
    # Hide the copy in the build's prefix, but not the CLI's own libraries beside it.
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    for library in (ROOT / ".deps/native/lib").glob("*.so.*"):
        if "onnxruntime" not in library.name:
            (libraries / library.name).symlink_to(library)
    executable = prefix / "bin/npuio"
    loader = re.search(r"interpreter: (.+)\]", run_command("readelf", "--program-headers", executable))[1]
    command = [loader, "--inhibit-rpath", "", "--inhibit-cache", "--library-path", libraries, executable]
    command += ["run", DEMO / "model.onnx", DEMO / "photo.png"]

    result = subprocess.run(command, capture_output=True, text=True, env={"VIRTUAL_ENV": str(tmp_path)})
    assert result.returncode == 2
    assert f"{package} holds no such file" in result.stderr
    assert "pip install 'onnxruntime>=1.19'" in result.stderr

# Builds what goes into dist/: wheels, the sdist and the board archives. ./dev sources this file.

WHEEL_PYTHON_VERSIONS=(3.10 3.11 3.12 3.13)

build_board_archive() { # aarch64 | armv7
  local directory=dist/npuio-$1
  install_board_dependencies "$1"
  set_up
  build_preset "board-$1" --target npuio_cli npuio fake_rknnrt fake_rknnmrt fake_rknnmrt_static
  rm -rf "$directory"
  cmake --install "build/board-$1" --strip --prefix "$directory" >/dev/null
  tar --create --gzip --owner=0 --group=0 --file "$directory.tar.gz" --directory dist "npuio-$1"
  NPUIO_BOARD=$1 pytest tests/python/test_boards.py
}

# A directory for qemu's -L, with Debian's aarch64 libraries and a Cortex-A53's /proc/cpuinfo. Recent versions of
# ONNX Runtime crash on the host's file.
create_qemu_root() { # DIRECTORY
  local index
  mkdir -p "$1/proc"
  ln -sfn /usr/aarch64-linux-gnu/lib "$1/lib"
  for ((index = 0; index < $(nproc --all); ++index)); do
    printf '%s\n' "processor : $index" "Features : fp asimd aes pmull sha1 sha2 crc32 cpuid" "CPU implementer : 0x41" \
      "CPU architecture: 8" "CPU variant : 0x0" "CPU part : 0xd03" "CPU revision : 4" ""
  done >"$1/proc/cpuinfo"
}

# Installs a Python into PREFIX. PREFIX/bin/wheel-python runs it, under qemu if the host has another architecture.
create_wheel_python() { # PREFIX ARCHITECTURE VERSION
  local prefix=$1 architecture=$2 version=$3 conda_platform=linux-$2
  [[ $architecture == x86_64 ]] && conda_platform=linux-64
  create_conda_prefix "$prefix" --platform "$conda_platform" --no-pyc "python=$version"
  python -m pip install --quiet --upgrade --no-compile --target "$prefix/lib/python$version/site-packages" \
    --python-version "$version" --only-binary :all: --platform "manylinux_2_28_$architecture" \
    --platform "manylinux2014_$architecture" --requirement deps/wheel.txt
  if [[ $architecture == "$(uname -m)" ]]; then
    ln -s "python$version" "$prefix/bin/wheel-python"
  else
    # -0 makes this script sys.executable, so that child interpreters and virtual environments are emulated too.
    printf '#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a53 -L "%s" -0 "$0" "%s" "$@"\n' \
      "$PWD/.deps/qemu-root" "$PWD/$prefix/bin/python$version" >"$prefix/bin/wheel-python"
    chmod +x "$prefix/bin/wheel-python"
  fi
}

# Every Python of one architecture uses the same build directory, so only the extension is compiled again.
build_wheel() { # PYTHON ARCHITECTURE
  local python=$1 architecture=$2
  local options=(-Cbuild-dir="build/wheel-$architecture")
  local definitions=(NPUIO_VART=OFF NPUIO_BUNDLE_LIBRARIES=OFF NPUIO_FETCH_LIBRARIES=OFF NPUIO_REQUIRE_NOTICES=ON)
  if [[ $architecture == "$(uname -m)" ]]; then
    definitions+=("CMAKE_PREFIX_PATH=$PWD/.deps/native")
  else
    definitions+=("CMAKE_PREFIX_PATH=$PWD/.deps/board-aarch64" CMAKE_SKIP_RPATH=ON
      "CMAKE_TOOLCHAIN_FILE=$PWD/cmake/aarch64-glibc-2.17.cmake")
  fi
  rm -rf build/unrepaired
  # Without CC and CXX, the build would use the compiler command that this Python was built with.
  CC=${CC:-cc} CXX=${CXX:-c++} "$python" -m build --no-isolation --wheel --outdir build/unrepaired "${options[@]}" \
    "${definitions[@]/#/-Ccmake.define.}"
  auditwheel repair --wheel-dir dist build/unrepaired/*.whl
}

build_wheels() { # ARCHITECTURE [PYTHON_VERSION...]
  local architecture=$1 versions=("${@:2}") version prefix
  ((${#versions[@]})) || versions=("${WHEEL_PYTHON_VERSIONS[@]}")
  if [[ $architecture != "$(uname -m)" ]]; then
    [[ $architecture == aarch64 ]] || die "the architecture is '$architecture'; it must be aarch64 or the host's"
    install_board_dependencies aarch64
    create_qemu_root .deps/qemu-root
  fi
  install_dependencies
  install_python_packages deps/dist.txt
  for version in "${versions[@]}"; do
    prefix=.deps/python-$architecture-$version
    install_if_changed deps/wheel.txt "$prefix" create_wheel_python "$prefix" "$architecture" "$version"
    rm -f dist/npuio-*-"cp${version/./}"-*_"$architecture".whl
    build_wheel "$PWD/$prefix/bin/wheel-python" "$architecture"
  done
  NPUIO_WHEEL_ARCHITECTURE=$architecture NPUIO_WHEEL_PYTHONS="${versions[*]}" pytest tests/python/test_wheels.py
}

build_host_distributions() {
  install_build_dependencies
  install_python_packages deps/dist.txt
  rm -f dist/npuio-*_"$(uname -m)".whl dist/npuio-[0-9]*.tar.gz
  python -m build --no-isolation --sdist --outdir dist
  build_wheel python "$(uname -m)"
}

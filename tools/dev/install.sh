# Installs what ./dev needs. Apart from Debian packages, everything stays in the checkout. ./dev sources this file.

# Runs COMMAND unless LIST is the same as when it last succeeded for DIRECTORY.
install_if_changed() { # LIST DIRECTORY COMMAND...
  local list=$1 stamp
  stamp=$2/.installed-$(basename "$1")
  shift 2
  cmp -s "$list" "$stamp" && return
  echo "Installing $list into $(dirname "$stamp")"
  "$@"
  cp --remove-destination "$list" "$stamp"
}

create_conda_prefix() { # PREFIX CONDA_ARGUMENT...
  local conda
  conda=$(type -P micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" | head -n 1) || true
  [[ -n $conda ]] || die "micromamba or conda is needed for the C++ libraries: https://mamba.readthedocs.io"
  rm -rf "$1"
  "$conda" create --quiet --yes --override-channels --channel conda-forge --prefix "$PWD/$1" "${@:2}"
}

install_conda_packages() { # LIST PREFIX
  install_if_changed "$1" "$2" create_conda_prefix "$2" --file "$1"
}

install_python_packages() { # LIST [ENVIRONMENT]
  local environment=${2:-.venv}
  if [[ ! -x $environment/bin/pip ]]; then
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "./dev needs Python 3.11 or later"
    python3 -c 'import ensurepip' 2>/dev/null || install_debian_packages "to create a Python environment" python3-venv
    python3 -m venv "$environment"
  fi
  install_if_changed "$1" "$environment" "$environment/bin/pip" install --quiet --requirement "$1"
}

install_debian_packages() { # REASON PACKAGE...
  local reason=$1 package missing=() as_root=()
  shift
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing the Debian packages ${missing[*]} as root; they are needed $reason."
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

install_build_dependencies() {
  command -v "${CXX:-c++}" >/dev/null || die "a C++20 compiler is needed, such as g++ 12: apt-get install g++"
  install_python_packages deps/build.txt
  python -c 'import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' ||
    install_debian_packages "to compile the Python extension" python3-dev
  install_conda_packages deps/conda.txt .deps/native
}

install_dependencies() {
  install_build_dependencies
  install_python_packages deps/python.txt
}

# With these, the VART plug-in is built and tested.
install_vart() { install_debian_packages "to test against VART" libvart-dev libxir-dev libunilog-dev libgoogle-glog-dev; }

install_baselines() {
  install_vart
  install_debian_packages "as baselines in the benchmark" libxnnpack-dev libpthreadpool-dev libyuv-dev time
  install_dependencies
  install_conda_packages deps/conda-bench.txt .deps/bench
}

# Debian's cross compiler, qemu, and the static libraries for one architecture.
install_arm_dependencies() { # aarch64 | armv7
  local debian_architecture
  case $1 in
    aarch64) debian_architecture=arm64 ;;
    armv7) debian_architecture=armhf ;;
    *) die "the architecture is '$1'; it must be aarch64 or armv7" ;;
  esac
  install_debian_packages "to test for Arm" g++-aarch64-linux-gnu g++-arm-linux-gnueabihf qemu-user googletest
  install_build_dependencies
  install_if_changed tools/board_libraries.sh ".deps/board-$1" tools/board_libraries.sh "$debian_architecture" ".deps/board-$1"
}

# Adds what links against the boards' old glibc.
install_board_dependencies() { # aarch64 | armv7
  install_arm_dependencies "$1"
  if [[ $1 == aarch64 ]]; then
    install_conda_packages deps/conda-cross.txt .deps/cross
  else
    install_if_changed deps/armv7-glibc.txt .deps/armv7-glibc tools/armv7_glibc.sh .deps/armv7-glibc
  fi
}

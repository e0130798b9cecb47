#!/usr/bin/env bash
# Usage: board_libraries.sh DEBIAN_ARCHITECTURE PREFIX
# Fills PREFIX with the headers, static libraries and licences that a board build needs. Nothing is installed on the host.
set -euo pipefail
debian_architecture=$1
prefix=$(realpath -m "$2")

rm -rf "$prefix"
mkdir -p "$prefix"/{include,lib,share/doc,apt/lists/partial}
for header_only in CLI flatbuffers fmt hwy magic_enum nlohmann onnxruntime utf8 utf8.h; do
  ln -s "../../native/include/$header_only" "$prefix/include/$header_only"
done

cd "$prefix/apt"
apt=(apt-get -qq -o "APT::Architecture=$debian_architecture" -o "APT::Architectures=$debian_architecture"
  -o "Dir::State=$PWD" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" download libarchive-dev libjpeg62-turbo-dev liblzma-dev libpng-dev libyaml-cpp-dev zlib1g-dev
for package in *.deb; do dpkg --extract "$package" root; done
cp -r root/usr/include/* root/usr/include/*-linux-*/* ../include
cp root/usr/lib/*/*.a ../lib
cp -r root/usr/share/doc/* ../share/doc
cd .. && rm -r apt

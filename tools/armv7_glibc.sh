#!/usr/bin/env bash
# Fills DIRECTORY with the start-up files and link-time libraries of glibc 2.28 for armv7. The libraries hold only
# symbols and their versions, so a binary that links against them needs nothing newer. Zig generates them.
set -euo pipefail
directory=$(realpath -m "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python -m pip install --quiet --no-compile --target "$scratch" --requirement deps/armv7-glibc.txt
echo 'int main(void) { return 0; }' >"$scratch/main.c"
ZIG_GLOBAL_CACHE_DIR=$scratch/cache ZIG_LOCAL_CACHE_DIR=$scratch/cache "$scratch/ziglang/zig" cc \
  -target arm-linux-gnueabihf.2.28 -O2 -fPIE -pie "$scratch/main.c" -o "$scratch/main"

rm -rf "$directory"
mkdir -p "$directory"
cd "$directory"
cp "$scratch"/cache/o/*/{Scrt1.o,libc_nonshared.a,libc.so.6,libm.so.6,libdl.so.2,libpthread.so.0,librt.so.1} .
cp "$scratch"/cache/o/*/libld.so.* ld-linux-armhf.so.3
ln -s Scrt1.o crt1.o
for library in libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1; do ln -s $library "${library%.*}"; done
echo 'GROUP ( libc.so.6 libc_nonshared.a AS_NEEDED ( ld-linux-armhf.so.3 ) )' >libc.so

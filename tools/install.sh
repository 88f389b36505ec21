#!/usr/bin/env bash
# Installs what is missing, builds the release configuration and installs it.
#
# usage: tools/install.sh PREFIX
set -euo pipefail

if (($# != 1)) || [[ -z $1 || $1 == -* ]]; then
  echo "usage: tools/install.sh PREFIX" >&2
  exit 2
fi
prefix=$(realpath --canonicalize-missing "$1")
if ! mkdir -p "$prefix" 2>/dev/null || [[ ! -w $prefix ]]; then
  echo "install: cannot write to $prefix; name a folder of your own, or run this as root" >&2
  exit 1
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools/setup.sh
tools/build.sh release -DSEMBLAS_TESTS=OFF
cmake --install build/release --prefix "$prefix" >/dev/null

if grep -q '^SEMBLAS_CUBLAS:.*/\.deps/' build/release/CMakeCache.txt; then
  echo "semblas loads cuBLAS from $PWD/.deps/cuda/lib. If that moves, name it in LD_LIBRARY_PATH."
fi
echo "Installed in $prefix. To run a program on the GPUs:"
if [[ $prefix == *\ * ]]; then
  # The loader splits LD_PRELOAD at spaces, but finds a bare name by the search path.
  printf '  LD_LIBRARY_PATH=%q LD_PRELOAD=libsemblas.so PROGRAM\n' "$prefix/lib"
else
  printf '  LD_PRELOAD=%q PROGRAM\n' "$prefix/lib/libsemblas.so"
fi

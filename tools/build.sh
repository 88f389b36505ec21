#!/usr/bin/env bash
# Configures and builds a preset in build/PRESET, through ccache if there is one.
#
# usage: tools/build.sh PRESET [CMAKE OPTION...]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

preset=${1:?usage: tools/build.sh PRESET [CMAKE OPTION...]}
shift
if command -v ccache >/dev/null; then
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
  export CMAKE_CUDA_COMPILER_LAUNCHER=ccache
fi
cmake --preset "$preset" --log-level=WARNING "$@" >/dev/null
echo "Building the $preset configuration in build/$preset"
# On a terminal Ninja keeps its progress to one line.
[[ -t 1 ]] && quiet=() || quiet=(--quiet)
cmake --build --preset "$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" -- "${quiet[@]}"

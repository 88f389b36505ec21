#!/usr/bin/env bash
# Installs what is missing, builds the release configuration and runs the tests: on the simulator,
# and once more on the GPU if there is one.
#
# usage: tools/test.sh [CTEST OPTION...]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools/setup.sh test
tools/build.sh release
ctest --preset release --parallel "$(nproc)" "$@"

if nvidia-smi --list-gpus 2>/dev/null | grep -q '^GPU'; then
  echo "Running the tests on the GPU"
  SEMBLAS_TEST_GPU=1 ctest --preset release "$@"
else
  echo "There is no GPU here: the tests ran on the simulator only."
fi

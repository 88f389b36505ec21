#!/usr/bin/env bash
# Debian's NumPy, preloaded: the answer is right, and the report shows each factor sent once.
#
# usage: np_chain.sh LIBRARY_FOLDER
set -euo pipefail

report=$(mktemp)
trap 'rm -f "$report"' EXIT
[[ ${SEMBLAS_TEST_GPU:-} == 1 ]] || export SEMBLAS_SIMULATE=h100

ONLY='^np_chain$' SIZE=0.6 "$(dirname "${BASH_SOURCE[0]}")/../../bench/apps/run.sh" \
  env LD_LIBRARY_PATH="$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" LD_PRELOAD=libsemblas.so \
  SEMBLAS_OFFLOAD=always SEMBLAS_GPUS=1 SEMBLAS_WRITEBACK=eager SEMBLAS_REPORT="$report"

# There are 23 products of 8 factors of order 600, and no result is sent.
jq --exit-status --null-input 'input.routines.dgemm | debug |
  .calls == 23 and .offloaded_calls == 23 and .bytes_to_device <= 1.02 * 8 * (600 * 600 * 8)' "$report"

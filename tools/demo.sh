#!/usr/bin/env bash
# Runs an unmodified Fortran program with and without semblas, on the GPUs or else on a simulated
# one. Fails unless the answers agree, its products were offloaded, and matrices were reused.
#
# usage: tools/demo.sh [PREFIX]     an installation to try; by default one is built in build/demo
set -euo pipefail

fail() {
  echo "demo: $*" >&2
  exit 1
}

tools=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
if (($# > 1)) || [[ ${1:-} == -* ]]; then
  echo "usage: tools/demo.sh [PREFIX]" >&2
  exit 2
elif (($# == 0)); then
  "$tools/setup.sh" demo
  set -- "$tools/../build/demo"
  "$tools/install.sh" "$1"
fi
[[ -f $1/lib/libsemblas.so ]] || fail "$1 is not an installation: it has no lib/libsemblas.so"
libraries=$(realpath "$1/lib")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
gfortran -O2 "$tools/demo/markov.f90" -lblas -o markov

settings=(SEMBLAS_OFFLOAD=always)
# The loader would split a path in LD_PRELOAD at its spaces.
preloaded() {
  rm -f report.json
  env "${settings[@]}" SEMBLAS_REPORT=report.json LD_PRELOAD=libsemblas.so \
    LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$@"
  [[ -f report.json ]] || fail "no call reached semblas"
}
report() { jq --raw-output "$1" report.json; }

echo
preloaded ./markov 256 >/dev/null 2>probe.log || fail "$(cat probe.log)"
if [[ $(report '.devices | length') == 0 ]]; then
  echo "No GPU can be used here ($(report .no_gpu))."
  settings+=(SEMBLAS_SIMULATE=h100)
  preloaded ./markov 256 >/dev/null 2>probe.log || fail "$(cat probe.log)"
fi
if [[ $(report .simulated) == null ]]; then
  order=6144
  echo "Using the GPUs: $(report '[.devices[].name] | join(", ")')."
else
  order=1024
  echo "Using a simulated $(report .simulated). It computes on the CPU, so it shows what is sent to"
  echo "a GPU, but saves no time."
fi

echo
echo "\$ ./markov $order"
./markov "$order" | tee plain.txt
echo
echo "\$ ${settings[*]} LD_PRELOAD=libsemblas.so ./markov $order"
preloaded ./markov "$order" | tee offloaded.txt
echo

paste plain.txt offloaded.txt | awk '
  $1 == $3 && $4 ~ /^[0-9]/ && ($2 - $4) ^ 2 <= (1e-11 * $2) ^ 2 { agreed++ }
  END { exit !(NR > 0 && agreed == NR) }' || fail "the answers differ"
echo "The answers agree to 11 digits."

# shellcheck disable=SC2016  # These are variables of jq.
report 'def mib: . / 1048576 | round; .simulated as $simulated | .totals |
  "\(.offloaded_calls) of \(.calls) calls were offloaded. They took \(.offload_seconds * 1e4 | round / 10) ms" +
    if $simulated then " (modelled)." else ", after \(.startup_seconds * 1e3 | round) ms to start CUDA." end,
  "Copying for each call would have sent \(.bytes_to_device + .bytes_reused | mib) MiB to the GPU;" +
    " semblas sent \(.bytes_to_device | mib) MiB."'
[[ $(report '.totals | .calls > 0 and .offloaded_calls == .calls') == true ]] ||
  fail "not every product was offloaded"
[[ $(report '.totals.bytes_reused > 0') == true ]] || fail "no matrix was reused"

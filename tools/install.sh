#!/usr/bin/env bash
# Builds the release configuration and installs it. Where apt may be used, and no conda environment
# is active, it first installs what is missing. Elsewhere it says what that is.
#
# usage: tools/install.sh PREFIX [CMAKE OPTION...]
set -euo pipefail

fail() {
  echo "install: $*" >&2
  exit 1
}

may_use_apt() {
  [[ -z ${CONDA_PREFIX:-} ]] && command -v apt-get >/dev/null || return 1
  ((EUID != 0)) || return 0
  # Trying a sudo that one may not use would alarm the administrator.
  command -v sudo >/dev/null &&
    { [[ " $(id -nG) " =~ \ (sudo|admin)\  ]] || sudo --non-interactive --list >/dev/null 2>&1; }
}

# CMake finds all the rest, once it can run.
require_tools() {
  local version missing=''
  version=$(cmake --version 2>/dev/null) || true
  [[ $version =~ version\ ([0-9]+)\.([0-9]+) ]] && ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= 325)) ||
    missing+=$'\n - CMake 3.25 or later\n     apt, dnf, conda-forge or pip: cmake'
  [[ -n $(type -P ninja ninja-build make) ]] ||
    missing+=$'\n - Ninja or Make\n     apt or dnf: ninja-build | conda-forge or pip: ninja'
  [[ -n ${CXX:-} || -n $(type -P c++ g++) ]] ||
    missing+=$'\n - GCC 12 or later\n     apt: g++ | dnf: gcc-toolset-12 | conda-forge: gxx'
  [[ -z $missing ]] || fail "semblas cannot be built without:$missing
Load a module for each. Or, with no need of root, build in this environment, which has them all:
 conda env create --file $PWD/packaging/environment.yml
 conda activate semblas"
}

if (($# == 0)) || [[ -z $1 || $1 == -* ]]; then
  echo "usage: tools/install.sh PREFIX [CMAKE OPTION...]" >&2
  exit 2
fi
prefix=$(realpath --canonicalize-missing "$1")
shift
if ! mkdir -p "$prefix" 2>/dev/null || [[ ! -w $prefix ]]; then
  fail "cannot write to $prefix; name a folder of your own, or run this as root"
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.."
if ! mkdir -p build/release 2>/dev/null || [[ ! -w build/release ]]; then
  fail "cannot write to $PWD/build; build from a copy of your own"
fi

if may_use_apt; then tools/setup.sh; fi
require_tools
# Afresh, since CMake would remember the compiler and libraries of before a `module load`.
tools/build.sh release --fresh -DSEMBLAS_TESTS=OFF "$@"
cmake --install build/release --prefix "$prefix" >/dev/null

[[ -f build/release/lib/libsemblas-mp.so ]] ||
  echo "Left out \`semblas solve\` and libsemblas-mp.so, which need MPC, MPFR and GMP."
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

#!/usr/bin/env bash
# Configures semblas as users do, without building: what is missing must be said in one message.
set -euo pipefail

source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  cat log >&2
  echo "FAILED: $*" >&2
  exit 1
}
says() { for words in "$@"; do grep -qF -- "$words" log || fail "it does not say: $words"; done; }
configure() { cmake -S "$source" -B build -G Ninja -DSEMBLAS_TESTS=OFF "$@" >/dev/null 2>log; }
refuses() {
  ! configure "$@" || fail "it accepted $*"
  [[ $(grep -c '^CMake ' log) == 1 ]] || fail "there is not exactly one message"
}

refuses -DCMAKE_IGNORE_PATH=/usr/include -DSEMBLAS_NVCC=/bin/false -DSEMBLAS_HOST_LIBRARY=libnone.so.1
says libboost-dev libcli11-dev libfmt-dev nlohmann-json3-dev xxhash-devel libnone.so.1 \
  'CUDA Toolkit' 'setup.sh cuda' environment.yml

refuses -USEMBLAS_NVCC -UCMAKE_IGNORE_PATH -DSEMBLAS_HOST_LIBRARY=libm.so.6
says 'is no shared library with dgemm_'
! grep -qE 'Boost|CUDA' log || fail "it asks for what is there"

# The site's library, from a module that sets only LD_LIBRARY_PATH; and no MPFR.
mkdir site
echo 'void dgemm_(void) {}' | cc -shared -x c - -Wl,-soname,libsite.so.2 -o site/libsite.so.2
LD_LIBRARY_PATH=$scratch/site configure -DSEMBLAS_HOST_LIBRARY=libsite.so.2 \
  -DSEMBLAS_MULTIPRECISION=OFF || fail "it refused the site's library"
ninja -C build -t commands >log
says "-rpath,\"\\\$ORIGIN:$scratch/site\"" " $scratch/site/libsite.so.2 "
! grep -q mpfr log || fail "it uses MPFR"

# As a part of a project that names no build type.
cmake -S "$source/tests/tools/consumer" -B consumer -G Ninja -DSEMBLAS_URL=unused \
  -DSEMBLAS_COMMIT=unused -DFETCHCONTENT_SOURCE_DIR_SEMBLAS="$source" >log 2>&1 ||
  fail "FetchContent"
ninja -C consumer -t commands consumer >log
says libsemblas-cuda1 libsemblas-sim.so '-O2 -DNDEBUG'

# The install script, where there is neither apt nor a tool to build with.
mkdir bin
ln -s "$(type -P realpath)" "$(type -P mkdir)" "$(type -P dirname)" bin
! PATH=$scratch/bin CXX='' "$BASH" "$source/tools/install.sh" prefix 2>log || fail "it installed"
[[ $(grep -c '^install:' log) == 1 ]] || fail "there is not exactly one message"
says 'CMake 3.25' 'Ninja or Make' 'GCC 12' environment.yml

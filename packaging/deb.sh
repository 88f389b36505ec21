#!/usr/bin/env bash
# Builds a Debian package of the release configuration, for the system that this runs on.
#
# usage: packaging/deb.sh FOLDER [CMAKE OPTION...]
#   DEBFULLNAME, DEBEMAIL   the package's maintainer
set -euo pipefail

if (($# == 0)) || [[ $1 == -* ]]; then
  echo "usage: packaging/deb.sh FOLDER [CMAKE OPTION...]" >&2
  exit 2
fi
if ! mkdir -p "$1" || [[ ! -w $1 ]]; then
  echo "deb: cannot write to the folder $1" >&2
  exit 1
fi
output=$(realpath "$1")
shift
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools/setup.sh deb
tools/build.sh release --fresh -DSEMBLAS_TESTS=OFF "$@"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/debian/semblas
DESTDIR=$root cmake --install build/release --prefix /usr --strip >/dev/null
version=$(sed -n 's/^Version: //p' build/release/semblas.pc)
rm -r "$root/usr/share/modulefiles" # /usr needs none.
mv "$root/usr/share/doc/semblas/"{LICENSE,copyright}
gzip -9n "$root/usr/share/man/man1/semblas.1"

mkdir "$root/DEBIAN"
for script in postinst prerm; do
  sed "s/@MULTIARCH@/$(dpkg-architecture -qDEB_HOST_MULTIARCH)/g" "packaging/deb/$script" \
    >"$root/DEBIAN/$script"
  chmod +x "$root/DEBIAN/$script"
done

cd "$scratch"
touch debian/control
# NVIDIA's libraries come in too many ways to be depended on, and semblas works without them.
mapfile -d '' binaries < <(find "$root"/usr/{bin,lib} -type f \
  \( -name '*.so*' -o -name semblas -o -name semblas-solve \) ! -name 'libsemblas-cuda*' -print0)
if ! depends=$(dpkg-shlibdeps -O --ignore-missing-info -l"$root/usr/lib" -l"$root/usr/lib/semblas" \
  "${binaries[@]}" 2>errors); then
  cat errors >&2
  exit 1
fi
cuda=$(basename "$root"/usr/lib/semblas/libsemblas-cuda*.so .so)

# Were ours the only alternatives they would be selected, hence the dependency on another's.
cat >"$root/DEBIAN/control" <<CONTROL
Package: semblas
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The semblas project}${DEBEMAIL:+ <$DEBEMAIL>}
Section: libs
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends#*=}, libblas3 | libblas.so.3, liblapack3 | liblapack.so.3
Description: drop-in BLAS and LAPACK that runs on NVIDIA GPUs
 Runs an unmodified program on the GPUs, and keeps its matrices there between
 calls. Offers libblas.so.3 and liblapack.so.3 as alternatives, but does not
 select them. To use a GPU it needs NVIDIA's driver and the libraries of
 CUDA ${cuda##*cuda}.
CONTROL
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
chmod -R u+w,go=rX "$root"
dpkg-deb --root-owner-group --build "$root" "$output" >/dev/null
echo "Wrote $output/semblas_${version}_$(dpkg --print-architecture).deb"

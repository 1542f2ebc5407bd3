#!/bin/bash
# Packs an installed tree: deb.sh STAGE VERSION OUTPUT_DIRECTORY. STAGE ends in debian/memprof.
set -euo pipefail
umask 022
stage=$1 version=$2 output=$3
architecture=$(dpkg --print-architecture)

mkdir -p "$stage/DEBIAN" "$stage/usr/share/doc/memprof"
cp -r README.md docs examples "$stage/usr/share/doc/memprof"
chmod -R u=rwX,go=rX "$stage"
gzip -9n "$stage"/usr/share/man/man1/*.1
mapfile -t binaries < <(find "$stage/usr/bin" "$stage/usr/lib" -type f ! -name '*.pc')
strip --strip-unneeded "${binaries[@]}"

cd "$stage/../.."
touch debian/control # dpkg-shlibdeps wants to run in a source package
depends=$(dpkg-shlibdeps -O "${binaries[@]}")
echo 'activate-noawait ldconfig' >"$stage/DEBIAN/triggers"
echo 'libmemprof 1 memprof' >"$stage/DEBIAN/shlibs"
cat >"$stage/DEBIAN/control" <<END
Package: memprof
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The memprof developers} <${DEBEMAIL:-memprof@localhost}>
Installed-Size: $(du -sk "$stage/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Section: devel
Priority: optional
Description: memory-access profiler that finds false sharing
 memprof samples loads and stores, with or without a PMU. It tells false sharing
 from true, names the field, and reports latency hotspots and NUMA placement.
END
dpkg-deb --root-owner-group -Zgzip --build "$stage" "$output/memprof_${version}_$architecture.deb"

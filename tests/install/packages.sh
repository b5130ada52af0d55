#!/bin/sh
# Makes the packages, and uses each from a root of its own.
# shellcheck source=/dev/null disable=SC2154
. "$(dirname "$0")/common.sh"

cpack --config "$build/CPackConfig.cmake" -B packages >log || { cat log; exit 1; }
rm -r packages/_CPack_Packages

mkdir unpacked
tar -xzf packages/kiln-*.tar.gz -C unpacked --strip-components=1
use_cmake -DCMAKE_PREFIX_PATH="$work/unpacked"
use_pkg_config "$(dirname "$(find "$work/unpacked" -name libkiln.a)")"

set -- packages/kiln_*.deb
if [ ! -f "$1" ]; then
    echo "No Debian package was made: that needs dpkg-dev and file."
    exit
fi
depends=$(dpkg-deb --field "$1" Depends)
echo "$depends" | grep -q 'g++ | clang.*omp'
if echo "$depends" | grep -E 'mpi|cuda|libgl|libegl'; then exit 1; fi

# Configuring would only run ldconfig, which this root lacks.
mkdir -p root/var/lib/dpkg/updates
: >root/var/lib/dpkg/status
PATH="$PATH:/usr/sbin:/sbin" dpkg --root="$work/root" --log=/dev/null --force-not-root --unpack packages/*.deb
use_cmake -DCMAKE_PREFIX_PATH="$work/root/usr"
use_pkg_config "$(dirname "$(find "$work/root" -name libkiln.a)")"
root/usr/bin/kiln --version

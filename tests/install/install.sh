#!/bin/sh
# Installs a build, moves the result, and uses it as an outside project would.
# shellcheck source=/dev/null disable=SC2154
. "$(dirname "$0")/common.sh"

cmake --install "$build" --prefix "$work/first" >/dev/null
prefix=$work/moved
mv "$work/first" "$prefix"
lib=$(dirname "$(find "$prefix" -name libkiln.a)")

refuse() {
    if [ -n "$2" ]; then
        printf '%s:\n%s\n' "$1" "$2"
        exit 1
    fi
}
shared_names=$(nm -D --defined-only --format=just-symbols "$lib/libkiln.so")
static_names=$(nm -g --defined-only --format=just-symbols "$lib/libkiln.a")
refuse "the shared library exports private names" "$(echo "$shared_names" | grep -v '^kiln_[a-z]')"
refuse "the static library defines names outside kiln_" "$(echo "$static_names" | grep -v '^kiln_')"
refuse "the shared library needs more than the system's" \
    "$(objdump -p "$lib/libkiln.so" | grep NEEDED | grep -E 'cuda|nvrtc|xxhash|stdc\+\+')"
declared=$(cat "$prefix/include/kiln.h" "$prefix"/include/kiln/*.h |
    sed -n 's/^KILN_API[^(]*[ *]\(kiln_[a-z0-9_]*\)(.*/\1/p')
refuse "declared but not exported" "$(echo "$declared" | grep -vxF "$shared_names")"

use_cmake -DCMAKE_PREFIX_PATH="$prefix"

# An edit to an embedded header reaches the program, which then needs none of the files.
echo '#define VALUE 50' >consumer/kernels/include/value.h
cmake --build by-cmake
rm -r consumer/kernels
test "$(by-cmake/embedded)" = 52

use_pkg_config "$lib"
rm "$lib"/libkiln.so*
use_pkg_config "$lib" --static

export PKG_CONFIG_PATH="$lib/pkgconfig"
test "$("$prefix/bin/kiln" --version)" = "kiln $(pkg-config --modversion kiln)"

#!/bin/sh
# Installs a build, moves the result, and uses it as an outside project would. Usage: check.sh BUILD_DIR CC
set -eu
build=$1
export CC="$2"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export KILN_CACHE_DIR="$work/cache"

cmake --install "$build" --prefix "$work/first" >/dev/null
prefix=$work/moved
mv "$work/first" "$prefix"
cp -R "$(dirname "$0")/consumer" "$work/consumer"
cd "$work"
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

cmake -S consumer -B by-cmake -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build by-cmake
by-cmake/with_shared
by-cmake/with_static

# An edit to an embedded header reaches the program, which then needs none of the files.
test "$(by-cmake/embedded)" = 42
echo '#define VALUE 50' >consumer/kernels/include/value.h
cmake --build by-cmake
rm -r consumer/kernels
test "$(by-cmake/embedded)" = 52

export PKG_CONFIG_PATH="$lib/pkgconfig"
# shellcheck disable=SC2046 # the flags are meant to split
"$CC" consumer/main.c $(pkg-config --cflags --libs kiln) -o by-pkg-config
LD_LIBRARY_PATH="$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" ./by-pkg-config
rm "$lib"/libkiln.so*
# shellcheck disable=SC2046
"$CC" consumer/main.c $(pkg-config --static --cflags --libs kiln) -o by-pkg-config
./by-pkg-config

test "$("$prefix/bin/kiln" --version)" = "kiln $(pkg-config --modversion kiln)"

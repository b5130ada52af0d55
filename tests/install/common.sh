# shellcheck shell=sh
# What the scripts here start with. Their arguments are the build folder and the C compiler. They go on in a
# scratch folder, where consumer/ is an outside project whose main.c is the README's example.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
source=$here/../..
# shellcheck disable=SC2034 # for the scripts
build=$1
export CC="$2"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export KILN_CACHE_DIR="$work/cache"
cd "$work"
cp -R "$here/consumer" consumer

mkdir blocks
awk -v out=blocks -f "$source/tests/docs/extract.awk" "$source/README.md"
if [ -f blocks/readme.kiln.c ]; then
    cp blocks/readme.kiln.c consumer/main.c
else
    cp blocks/readme.h blocks/readme.kiln.inc consumer
fi

# The example tells of a failure on its standard error.
run_example() {
    "$@" 2>complaints && [ ! -s complaints ] && return
    echo "$* failed:"
    cat complaints
    exit 1
}

# Builds and runs the example with pkg-config, given the folder of the libraries and any more options.
use_pkg_config() {
    folder=$1
    shift
    flags=$(PKG_CONFIG_PATH="$folder/pkgconfig" pkg-config "$@" --cflags --libs kiln)
    # shellcheck disable=SC2086 # the flags are meant to split
    "$CC" consumer/main.c $flags -o by-pkg-config
    run_example env LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" ./by-pkg-config
}

# The same with CMake, in by-cmake/, given its options.
use_cmake() {
    rm -rf by-cmake
    cmake -S consumer -B by-cmake "$@" >/dev/null
    cmake --build by-cmake
    run_example by-cmake/with_shared
    run_example by-cmake/with_static
    test "$(by-cmake/embedded)" = 42
}

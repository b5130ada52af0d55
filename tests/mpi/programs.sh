#!/bin/bash
# programs.sh MPIEXEC BUILD_DIR CC MANUAL_PROGRAM: whole programs, as a user builds and starts them.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
start=("$here/mpirun.sh" "$1")
build=$2
export CC=$3
manual=$4
export KILN_CACHE_DIR=${KILN_CACHE_DIR:-$build/test-cache}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

echo "the library exports what it declares, and the main one needs no MPI"
cmake --install "$build" --prefix first >/dev/null
mv first prefix
lib=$(dirname "$(find "$work/prefix" -name libkiln-mpi.a)")
diff <(nm -D --defined-only --format=just-symbols "$lib/libkiln-mpi.so" | sort) \
    <(sed -n 's/^KILN_MPI_API[^(]*[ *]\(kiln_[a-z_]*\)(.*/\1/p' prefix/include/kiln/mpi.h | sort)
test "$(objdump -p "$lib/libkiln.so" | grep -c 'NEEDED.*mpi')" = 0

echo "the manual's program prints the same on any number of ranks, however it is built"
cp -R "$here/consumer" .
cp "$manual" consumer/main.c
cmake -S consumer -B by-cmake -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build by-cmake >/dev/null
read -ra flags < <(PKG_CONFIG_PATH="$lib/pkgconfig" pkg-config --cflags --libs kiln-mpi)
flags+=("-Wl,-rpath,$lib")
"$CC" -std=c11 -Wall -Wextra -Werror consumer/main.c "${flags[@]}" -o by-pkg-config
printed=$("${start[@]}" 1 by-cmake/with_static)
grep -qxF "$printed" "$here/../../docs/mpi.md"
test "$("${start[@]}" 2 by-cmake/with_shared)" = "$printed"
test "$("${start[@]}" 4 ./by-pkg-config)" = "$printed"

echo "a rank that ends early leaves nobody waiting"
c++ -std=c++17 -Wall -Wextra -Werror -x c++ "$here/ending.c" -x none "${flags[@]}" -o ending
"${start[@]}" 3 ./ending finalize >told
test "$(grep -c 'but rank 2 called kiln_mpi_close' told)" = 2
if "${start[@]}" 3 ./ending exit >/dev/null 2>&1; then exit 1; fi

if [ -x "$build/examples/mpi/mandelbrot" ]; then
    echo "the Mandelbrot example draws one device's picture"
    view=(--width 96 --height 61 --y 0.4)
    "$build/examples/mandelbrot" "${view[@]}" --out one.png
    "${start[@]}" 3 "$build/examples/mpi/mandelbrot" "${view[@]}" --out three.png
    cmp one.png three.png
fi

#!/bin/sh
# Compiles every macro of kiln.h as C11 and as C++17, with each compiler that is installed, and runs the result.
# shellcheck source=/dev/null disable=SC2154
. "$(dirname "$0")/common.sh"

find "$source/include" -name '*.h' ! -name mpi.h ! -name extend.h -exec \
    sed -n '/KILN_API/!s/^#define \(KILN_[A-Z]\w*\|kiln_[a-z]\w*\)[ (].*/\1/p' {} + |
    while read -r macro; do
        grep -qw "$macro" "$here/macros.c" || { echo "tests/install/macros.c does not use $macro"; exit 1; }
    done

for compiler in 'gcc -x c -std=c11' 'clang -x c -std=c11' 'g++ -x c++ -std=c++17' 'clang++ -x c++ -std=c++17'; do
    if ! command -v "${compiler%% *}" >/dev/null; then
        echo "${compiler%% *} is not installed"
        continue
    fi
    echo "$compiler"
    $compiler -O1 -Wall -Wextra -Wpedantic -Wshadow -Werror -I"$source/include" "$here/macros.c" \
        -L"$build" -Wl,-rpath,"$build" -lkiln -o macros
    ./macros
done

#!/bin/bash
# run.sh MPIEXEC BUILD_DIR: prints the figures of docs/mpi.md, from ranks of one thread each on this machine.
set -euo pipefail
start=("$(dirname "$0")/../../tests/mpi/mpirun.sh" "$1")
build=$2
export OMP_NUM_THREADS=1

"${start[@]}" 1 "$build/bench/mpi/overhead"
"${start[@]}" 2 "$build/bench/mpi/costs"

# The least of three runs, each in ms: the example's own time, and then the whole job's.
mandelbrot() {
    local ranks=$1 began
    shift
    for _ in 1 2 3; do
        began=$(date +%s%3N)
        KILN_DEVICE=cpu "${start[@]}" "$ranks" "$build/examples/mpi/mandelbrot" --out /dev/null "$@" 2>&1 |
            grep -o '[0-9.]* ms' | sed -n '1s/ ms//p' | tr '\n' ' '
        echo $(($(date +%s%3N) - began))
    done | sort -n | sed -n 1p
}

echo
echo '| Mandelbrot | one rank, ms | two ranks, ms | gain | gain with mpirun and the PNG file |'
echo '|---|--:|--:|--:|--:|'
for view in 'the usual view:0' 'all of the set in the top half:-1.2'; do
    echo "$(mandelbrot 1 --y "${view#*:}") $(mandelbrot 2 --y "${view#*:}")" | awk -v view="${view%:*}" \
        '{ printf "| %s | %.0f | %.0f | %.2f× | %.2f× |\n", view, $1, $3, $1 / $3, $2 / $4 }'
done

#!/bin/bash
# run.sh MPIEXEC BUILD_DIR: prints the figures of docs/mpi.md, from ranks of one thread each on this machine.
set -euo pipefail
start=("$(dirname "$0")/../../tests/mpi/mpirun.sh" "$1")
build=$2
export OMP_NUM_THREADS=1

"${start[@]}" 1 "$build/bench/mpi/overhead"
"${start[@]}" 2 "$build/bench/mpi/costs"

# The quicker of two runs, in ms: the example's own time, rank 0's CPU time, and the whole job's time.
mandelbrot() {
    local began own
    for _ in 1 2; do
        began=$(date +%s%3N)
        own=$(KILN_DEVICE=cpu "${start[@]}" "$1" "$build/examples/mpi/mandelbrot" --out /dev/null "$2" 2>&1)
        echo "$(grep -o '[0-9.]* ms' <<<"$own" | tr -d 'ms\n') $(($(date +%s%3N) - began))"
    done | sort -n | sed -n 1p
}

echo
echo "| Mandelbrot | one rank, ms | two ranks, ms | gain | in rank 0's CPU time | with mpirun and the PNG file |"
echo '|---|--:|--:|--:|--:|--:|'
for view in 'the usual view:--y=0' 'half of the set, all in the top half:--y=-1.2' '10,000 turns:--limit=10000'; do
    echo "$(mandelbrot 1 "${view#*:}") $(mandelbrot 2 "${view#*:}")" | awk -v view="${view%:*}" \
        '{ printf "| %s | %.0f | %.0f | %.2f× | %.2f× | %.2f× |\n", view, $1, $4, $1 / $4, $2 / $5, $3 / $6 }'
done

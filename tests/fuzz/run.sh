#!/bin/bash
# Fuzzes kiln's parsers with libFuzzer, ASan and UBSan. It needs clang, with its runtime and OpenMP.
# Usage: run.sh SECONDS [TARGET...]
# Mend what it finds, and keep the input as tests/fuzz/findings/TARGET-NAME.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:?give the seconds for each target}
shift
[ $# -gt 0 ] || set -- includes idioms heads npy entries bundles
build=$PWD/build-fuzz

cmake -S . -B "$build" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 \
    -DKILN_PROGRAMS=OFF -DKILN_SANITIZE=address,undefined,fuzzer-no-link
cmake --build "$build" -j "$(nproc)" --target fuzz_guided
for target; do
    mkdir -p "$build/corpus/$target"
    KILN_FUZZ_TARGET=$target KILN_FUZZ_SEEDS=$build/corpus/$target "$build/tests/fuzz_guided" \
        -max_total_time="$seconds" -max_len=4096 -timeout=20 -dict="$PWD/tests/fuzz/words.txt" \
        -artifact_prefix="$build/$target-" -print_final_stats=1 "$build/corpus/$target"
done

#!/bin/bash
# compile.sh KILN FOLDER: compiles each generated kernel for sm_90, and a sample for the oldest GPU as well.
set -euo pipefail
kiln=$1
kernels=("$2"/*.cu)

if ! "$kiln" compile examples/saxpy.cu --emit stats; then
    echo "skipped: there is no NVRTC"
    exit 77
fi

# Tests of error messages generate kernels that are meant to fail: the CPU's compiler refuses those too.
compile() {
    local log
    if log=$("$kiln" compile "$2" --arch "$1" --emit stats 2>&1); then return; fi
    if grep -q ': error: ' <<<"$("$kiln" run "$2" kiln_main --device cpu --threads 0 2>&1)"; then return; fi
    printf '%s for %s:\n%s\n' "$2" "$1" "$log"
    return 1
}
export kiln
export -f compile

for i in "${!kernels[@]}"; do
    printf '%s\0' sm_90 "${kernels[i]}"
    if ((i % 8 == 0)); then printf '%s\0' sm_75 "${kernels[i]}"; fi
done | xargs -0 -n 2 -P "$(nproc)" bash -c 'compile "$@"' compile
echo "compiled ${#kernels[@]} kernels"

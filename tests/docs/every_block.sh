#!/bin/bash
# every_block.sh KILN FOLDER: fails for statements that no test includes, and for device code that does not compile.
set -euo pipefail
shopt -s nullglob
status=0

for block in "$2"/*.inc; do
    if ! grep -rqF "#include <${block##*/}>" tests; then
        echo "no test includes ${block##*/}"
        status=1
    fi
done
for block in "$2"/*.cu; do
    # Only a source that compiles gets as far as the search for a kernel.
    log=$("$1" run "$block" nothing_of_this_name --device cpu 2>&1) || true
    if ! grep -q 'no kernel' <<<"$log"; then
        echo "$log"
        status=1
    fi
done
exit $status

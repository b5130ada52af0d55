#!/bin/sh
# Runs the Python tests under each interpreter that has NumPy: $PYTHON, or else the path's and the system's.
set -eu
here=$(dirname "$0")
export PYTHONPATH="$here/../../examples/python" PYTHONDONTWRITEBYTECODE=1
[ -z "${PYTHON:-}" ] || set -- "$PYTHON"
[ $# -gt 0 ] || set -- python3 /usr/bin/python3

tried=
for python; do
    numpy=$("$python" -c 'import numpy; numpy.from_dlpack; print(numpy.__file__)' 2>/dev/null) || continue
    [ "$numpy" = "$tried" ] || "$python" "$here/test_python.py"
    tried=$numpy
done
if [ -z "$tried" ]; then
    echo "skipped: no Python has NumPy 1.23 or later"
    exit 77
fi

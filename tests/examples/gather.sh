#!/bin/sh
# gather.sh FOLDER CUDA_HEADERS: makes the folder anew, with the kernels that the examples bring.
set -eu
rm -rf "$1"
mkdir "$1"
cp examples/*.cu examples/sph.h "$1"
sed -n '/__global__/,/^    });/p' examples/vector_add.c | sed '$s/);//' >"$1/vector_add.cu"
grep -q __global__ "$1/vector_add.cu"
if [ ! -e "$2/curand_kernel.h" ]; then
    echo "skipped: monte_carlo.cu needs the toolkit's curand_kernel.h"
    rm "$1/monte_carlo.cu"
fi

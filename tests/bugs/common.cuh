// Each kernel runs as 2 blocks of 64 threads, with 256 bytes of dynamic shared memory. `in` counts up from 0,
// `out` starts as zeros, and both have n = 128 elements.
#pragma once

#define ARGUMENTS const int *in, int *out, int n
#define INDEX int(blockIdx.x * blockDim.x + threadIdx.x)
#define ME int(threadIdx.x)

// Each kernel of the corpus reads 4,096 numbers below 256, which are also a 64 x 64 matrix, and writes to as
// many zeros. `n` is a little less, so that the last block is ragged.
#pragma once

#define ARGUMENTS const int *__restrict__ in, int *out, int n
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
constexpr int SIDE = 64;
constexpr unsigned ALL = 0xffffffff;

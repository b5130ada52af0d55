// The source of version1.bundle. That file stands for users' bundles, and is never made again. It came from
//   kiln compile shipped.cu 'put<double>' -I include -D BASE=40 --arch sm_80 --arch sm_90 -o version1.bundle
#include <shapes.h>

namespace tuning {
__constant__ int bias;
}
__device__ int calls;

__global__ void weigh(const int *x, int *y, weights w) {
    y[threadIdx.x] = apply(w, x[threadIdx.x]) + tuning::bias;
    atomicAdd(&calls, 1);
}

__global__ void corner(kiln_view<const int, 2> m, int row, int *out) { *out = m(row, 1); }

template <class T> __global__ void put(T *out, T value) { *out = value + BASE + tuning::bias; }

// Draws of each kind from XORWOW. With HOST_REFERENCE, this is host code over the toolkit's own header.
#ifdef HOST_REFERENCE
#define QUALIFIERS static inline
#include <cuda_runtime.h>
#endif
#include <curand_kernel.h>

extern "C" __device__ void draw(int which, double *out) {
    const unsigned long long wide = 0x9e3779b97f4a7c15 * which;
    curandState state;
    curand_init(wide + 1234, which < 8 ? which : wide, which % 4 == 3 ? ~wide : which % 4 * 1000, &state);
    out[0] = curand(&state);
    skipahead(which, &state);
    skipahead_sequence(3, &state);
    out[1] = curand(&state);
    out[2] = curand_uniform(&state);
    out[3] = curand_uniform_double(&state);
    out[4] = curand_normal(&state);
    out[5] = curand_normal_double(&state);
    out[6] = curand_normal(&state);
    out[7] = curand_log_normal(&state, 0.5f, 0.25f);
}

#ifndef HOST_REFERENCE
__global__ void draws(double *out) { draw(threadIdx.x, out + 8 * threadIdx.x); }
#endif

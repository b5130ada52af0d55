// Kernels without barriers.
#include "common.cuh"

__global__ void saxpy(ARGUMENTS) {
    int i = INDEX;
    if (i < n)
        out[i] = int(fmaf(2.0f, float(in[i]), 1.0f));
}

__global__ void grid_stride(const int *in, int *out, int n) {
    const int stride = gridDim.x * blockDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
        out[i] += 2 * in[i] + 1;
}

// Each turn reads what the thread's last turn wrote.
__global__ void grid_stride_chain(const int *in, int *out, int n) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
        out[i] = in[i];
        if (i < 192)
            continue;
        out[i] += out[i - 192];
    }
}

__global__ void stencil(ARGUMENTS) {
    int c = INDEX, r = blockIdx.y * blockDim.y + threadIdx.y, i = r * SIDE + c;
    if (r < 1 || c < 1 || r >= SIDE - 1 || c >= SIDE - 1)
        return;
    out[i] = in[i - 1] + in[i + 1] + in[i - SIDE] + in[i + SIDE];
}

__global__ void naive_product(ARGUMENTS) {
    int c = INDEX, r = blockIdx.y * blockDim.y + threadIdx.y, sum = 0;
    for (int k = 0; k < SIDE; k++)
        sum += __ldg(&in[r * SIDE + k]) * in[k * SIDE + c];
    out[r * SIDE + c] = sum;
}

__global__ void naive_transpose(ARGUMENTS) {
    int c = INDEX, r = blockIdx.y * blockDim.y + threadIdx.y;
    out[c * SIDE + r] = in[r * SIDE + c];
}

__global__ void volume(ARGUMENTS) {
    int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
    int i = (z * 16 + y) * 16 + x;
    if (i < n)
        out[i] += 2 * in[i] + 1;
}

__global__ void vector_loads(ARGUMENTS) {
    int4 v = reinterpret_cast<const int4 *>(in)[INDEX];
    reinterpret_cast<int4 *>(out)[INDEX] = make_int4(v.w, v.z, v.y, v.x);
}

__constant__ int weights[5] = {1, 4, 6, 4, 1};

__global__ void convolution(ARGUMENTS) {
    int i = INDEX;
    for (int k = -2; k <= 2 && i < n; k++)
        out[i] += weights[k + 2] * in[min(max(i + k, 0), n - 1)];
}

__global__ void local_sort(ARGUMENTS) {
    int v[4];
    for (int k = 0; k < 4; k++) {
        int at = k;
        for (; at && v[at - 1] > in[4 * INDEX + k]; at--)
            v[at] = v[at - 1];
        v[at] = in[4 * INDEX + k];
    }
    memcpy(out + 4 * INDEX, v, sizeof v);
}

__device__ int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
__global__ void recursion(ARGUMENTS) { out[INDEX] = gcd(in[INDEX], 120); }

__global__ void mathematics(ARGUMENTS) {
    float x = in[INDEX], s, c;
    sincosf(x, &s, &c);
    out[INDEX] = __float2int_rn(2 * expf(logf(x + 1)) - (s * s + c * c) * rsqrtf(x + 1) * sqrtf(x + 1));
}

__global__ void halves(ARGUMENTS) {
    out[INDEX] = int(__half2float(__hfma(__int2half_rn(in[INDEX]), half(2.0f), half(1.0f))));
}

__global__ void histogram(ARGUMENTS) {
    if (INDEX < n)
        atomicAdd(&out[in[INDEX]], 1);
}

__global__ void extremes(ARGUMENTS) {
    int v = in[INDEX] + 1, *bins = out + 8 * (v % 16);
    atomicMax(bins, v);
    atomicMin(bins + 1, -v);
    atomicOr(bins + 2, v);
    atomicXor(bins + 3, v);
    atomicSub(bins + 4, v);
    atomicInc((unsigned *)bins + 5, 6);
    atomicDec((unsigned *)bins + 6, 6);
}

__global__ void compare_and_swap(ARGUMENTS) {
    for (int seen = 0, found; INDEX < n; seen = found)
        if ((found = atomicCAS(out, seen, seen + in[INDEX])) == seen)
            break;
}

__global__ void spin_lock(ARGUMENTS) {
    if (threadIdx.x % 64)
        return;
    while (atomicCAS(&out[1], 0, 1)) {
    }
    __threadfence();
    int sum = *(volatile int *)out;
    for (int i = INDEX; i < INDEX + 64 && i < n; i++)
        sum += in[i];
    __nanosleep(1);
    *(volatile int *)out = sum;
    __threadfence();
    atomicExch(&out[1], 0);
}

// Each thread waits for the next one in its block.
__global__ void backward_chain(ARGUMENTS) {
    int after = 1;
    if (threadIdx.x + 1 < blockDim.x)
        while (!(after = atomicAdd(&out[INDEX + 1], 0))) {
        }
    atomicExch(&out[INDEX], after + in[INDEX]);
}

// Kernels with shared memory and barriers.
#include "common.cuh"

__global__ void tiled_product(ARGUMENTS) {
    __shared__ float left[16][16], right[16][16];
    int tx = threadIdx.x, ty = threadIdx.y, r = blockIdx.y * 16 + ty, c = blockIdx.x * 16 + tx;
    float sum = 0;
    for (int t = 0; t < SIDE; t += 16) {
        left[ty][tx] = in[r * SIDE + t + tx];
        right[ty][tx] = in[(t + ty) * SIDE + c];
        __syncthreads();
        for (int k = 0; k < 16; k++)
            sum += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    out[r * SIDE + c] = int(sum);
}

__global__ void tiled_transpose(ARGUMENTS) {
    __shared__ int tile[32][33];
    for (int y = threadIdx.y; y < 32; y += blockDim.y)
        tile[y][threadIdx.x] = in[(blockIdx.y * 32 + y) * SIDE + blockIdx.x * 32 + threadIdx.x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += blockDim.y)
        out[(blockIdx.x * 32 + y) * SIDE + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][y];
}

template <class T> __device__ T *scratch() {
    extern __shared__ __align__(16) unsigned char bytes[];
    return reinterpret_cast<T *>(bytes);
}

template <class T> __device__ __noinline__ T block_sum(T value) {
    T *s = scratch<T>();
    s[threadIdx.x] = value;
    for (unsigned step = blockDim.x / 2; step; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step)
            s[threadIdx.x] += s[threadIdx.x + step];
    }
    __syncthreads();
    return s[0];
}

__global__ void tree_sum(ARGUMENTS) {
    double sum = block_sum<double>(INDEX < n ? in[INDEX] : 0);
    if (threadIdx.x == 0)
        atomicAdd(out, int(sum));
}

__device__ unsigned finished;
__device__ int partials[64];

__global__ void last_block_sum(ARGUMENTS) {
    int sum = block_sum(INDEX < n ? in[INDEX] : 0);
    bool last = false;
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = sum;
        __threadfence();
        last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
    }
    if (__syncthreads_or(last))
        *out = block_sum(threadIdx.x < gridDim.x ? __ldcg(&partials[threadIdx.x]) : 0);
}

// The first threads of each block have returned before any thread waits.
__global__ void early_return(ARGUMENTS) {
    __shared__ int s[128];
    if (threadIdx.x < 64)
        return;
    s[threadIdx.x] = INDEX < n ? in[INDEX] + in[INDEX - 64] : in[INDEX - 64];
    __syncthreads();
    atomicAdd(out, s[191 - threadIdx.x]);
}

extern __shared__ int values[];

__device__ int block_scan(int value) {
    for (unsigned reach = 1; reach < blockDim.x; reach *= 2) {
        values[threadIdx.x] = value;
        __syncthreads();
        value += threadIdx.x >= reach ? values[threadIdx.x - reach] : 0;
        __syncthreads();
    }
    return value;
}

__global__ void doubling_scan(ARGUMENTS) { out[INDEX] = block_scan(in[INDEX]); }

__global__ void tree_scan(ARGUMENTS) {
    unsigned t = threadIdx.x, step = 1;
    values[t] = in[INDEX];
    for (; step < blockDim.x; step *= 2) {
        __syncthreads();
        if ((t + 1) % (2 * step) == 0)
            values[t] += values[t - step];
    }
    while (step /= 2) {
        __syncthreads();
        if ((t + 1) % (2 * step) == step && t > step)
            values[t] += values[t - step];
    }
    out[INDEX] = values[t];
}

// A block waits for the last result of the block before it.
__global__ void chained_scan(ARGUMENTS) {
    __shared__ int before;
    int sum = block_scan(in[INDEX] + 1);
    if (threadIdx.x == 0)
        for (before = 0; blockIdx.x && !before;)
            before = *(volatile int *)&out[INDEX - 1];
    __syncthreads();
    *(volatile int *)&out[INDEX] = before + sum;
}

__global__ void bitonic_sort(ARGUMENTS) {
    unsigned t = threadIdx.x;
    values[t] = in[INDEX];
    for (unsigned size = 2; size <= blockDim.x; size *= 2) {
        for (unsigned gap = size / 2; gap; gap /= 2) {
            __syncthreads();
            if (!(t & gap) && (values[t] > values[t | gap]) == !(t & size)) {
                int low = values[t];
                values[t] = values[t | gap];
                values[t | gap] = low;
            }
        }
    }
    __syncthreads();
    out[INDEX] = values[t];
}

__global__ void radix_sort(ARGUMENTS) {
    int value = in[INDEX];
    for (int bit = 0; bit < 8; bit++) {
        int one = value >> bit & 1, zeros = __syncthreads_count(!one), ones_so_far = block_scan(one);
        values[one ? zeros + ones_so_far - 1 : threadIdx.x - ones_so_far] = value;
        __syncthreads();
        value = values[threadIdx.x];
    }
    out[INDEX] = value;
}

__global__ void odd_even_sort(ARGUMENTS) {
    unsigned t = threadIdx.x;
    values[t] = in[INDEX];
    __syncthreads();
    for (int phase = 0, calm = 0; calm < 2; phase ^= 1) {
        bool swaps = t % 2 == phase && t + 1 < blockDim.x && values[t] > values[t + 1];
        if (swaps)
            values[t] = atomicExch(&values[t + 1], values[t]);
        calm = __syncthreads_and(!swaps) ? calm + 1 : 0;
    }
    out[INDEX] = values[t];
}

__global__ void shared_histogram(ARGUMENTS) {
    __shared__ float bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = INDEX; i < n; i += blockDim.x * gridDim.x)
        atomicAdd(&bins[in[i]], 1.0f);
    __syncthreads();
    atomicAdd(&out[threadIdx.x], int(bins[threadIdx.x]));
}

__global__ void halo_convolution(ARGUMENTS) {
    for (int k = threadIdx.x; k < blockDim.x + 4; k += blockDim.x)
        values[k] = in[min(max(int(blockIdx.x * blockDim.x) + k - 2, 0), n - 1)];
    __syncthreads();
    const int *w = values + threadIdx.x;
    if (INDEX < n)
        out[INDEX] = w[0] + 4 * w[1] + 6 * w[2] + 4 * w[3] + w[4];
}

// Counts the particles within a distance of each one.
__global__ void particles(ARGUMENTS) {
    __shared__ float2 tile[128];
    const float2 own = make_float2(in[2 * INDEX], in[2 * INDEX + 1]);
    for (int start = 0; start < 2048; start += 128) {
        tile[threadIdx.x] = make_float2(in[2 * (start + threadIdx.x)], in[2 * (start + threadIdx.x) + 1]);
        __syncthreads();
        for (float2 other : tile)
            out[INDEX] += hypotf(other.x - own.x, other.y - own.y) < 20.5f;
        __syncthreads();
    }
}

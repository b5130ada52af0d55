// Correct kernels that look like buggy ones. Each leaves 1 in out[0].
#include "common.cuh"

#include <algorithm>

__global__ void many_threads_raise_one_flag(ARGUMENTS) {
    __shared__ int found;
    if (ME == 0)
        found = 0;
    __syncthreads();
    if (in[INDEX] % 3 == 0)
        found = 1;
    __syncthreads();
    out[INDEX] = found;
}

__global__ void maximum_by_compare_and_swap(ARGUMENTS) {
    __shared__ int most;
    if (ME == 0)
        atomicExch(&most, -1);
    __syncthreads();
    for (int old = most, seen; old < ME && (seen = atomicCAS(&most, old, ME)) != old;)
        old = seen;
    __syncthreads();
    out[INDEX] = most == 63;
}

__global__ void sum_under_a_lock(ARGUMENTS) {
    __shared__ int lock, total;
    if (ME == 0)
        lock = total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {
    }
    total += ME;
    atomicExch(&lock, 0);
    __syncthreads();
    out[INDEX] = total == 63 * 32;
}

__global__ void message_behind_a_flag(ARGUMENTS) {
    __shared__ int message;
    __shared__ volatile int ready;
    if (ME == 0)
        ready = 0;
    __syncthreads();
    if (ME == 63) {
        message = 1;
        __threadfence_block();
        ready = 1;
    }
    while (!ready)
        __nanosleep(10);
    out[INDEX] = message;
}

__global__ void last_to_arrive_reads_all(ARGUMENTS) {
    __shared__ int parts[64], arrived;
    if (ME == 0)
        arrived = 0;
    __syncthreads();
    parts[ME] = ME;
    __threadfence_block();
    if (atomicAdd(&arrived, 1) == 63)
        out[blockIdx.x] = parts[1];
}

__global__ void order_passed_from_lane_to_lane(ARGUMENTS) {
    __shared__ int value;
    if (ME == 0)
        value = 1;
    if (ME < 2)
        __syncwarp(3);
    if (ME == 1 || ME == 2)
        __shfl_sync(6, 0, 1);
    if (ME == 2)
        out[blockIdx.x] = value;
}

__global__ void neighbouring_bytes(ARGUMENTS) {
    __shared__ unsigned char bytes[64];
    bytes[ME] = 0xA5;
    __syncthreads();
    out[INDEX] = bytes[63 - ME] == 0xA5;
}

struct padded {
    char tag;
    double value;
};

__device__ __noinline__ padded make_padded(int value) { return {'a', double(value)}; }

__global__ void structs_with_padding(ARGUMENTS) {
    __shared__ padded items[64];
    __shared__ float2 turns[64];
    items[ME] = make_padded(ME);
    sincosf(0, &turns[ME].x, &turns[ME].y);
    __syncthreads();
    padded other = items[63 - ME];
    out[INDEX] = other.value == 63 - ME && turns[63 - ME].y == 1;
}

__device__ void first_half_only(int *out) {
    if (ME >= 32)
        return;
    __syncthreads();
    out[INDEX] = 1;
}

__global__ void early_return_in_a_helper(ARGUMENTS) { first_half_only(out); }

#define SHARED __shared__

__device__ int depth_of(int levels) {
    int path[2] = {levels, 1};
    return levels ? depth_of(path[0] - 1) + path[1] : 0;
}

__global__ void local_arrays_of_all_kinds(ARGUMENTS) {
    SHARED int common[64];
    int sorted[] = {3, 1, 2}, grid[2][3] = {{0}}, *ends[2] = {sorted, sorted + 3};
    const char word[] = "kiln";
    std::sort(ends[0], ends[1]);
    for (int *cell = &grid[0][0]; cell < &grid[0][0] + 6; cell++)
        *cell = word[1];
    common[ME] = sorted[0];
    __syncthreads();
    out[INDEX] = common[63 - ME] * (sizeof sorted == 12) * (grid[1][2] == 'i') * (depth_of(50) == 50);
}

__global__ void heap_blocks(ARGUMENTS) {
    int *own = new int[ME + 1];
    own[ME] = 1;
    out[INDEX] = own[ME];
    delete[] own;
}

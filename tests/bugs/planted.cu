// Kernels with one bug each. "BUG:" marks the line that the report must start with, and gives words that it
// must have. A race or a barrier has a second place, marked "AND". A helper stands before its kernel.
#include "common.cuh"

#include <array>

// ---- Global memory ----

__global__ void write_past_the_end(ARGUMENTS) {
    if (INDEX < n)
        out[INDEX + 1] = 1; // BUG: write of 4 bytes at byte 512 of the global array of argument 2
}

__global__ void read_before_the_start(ARGUMENTS) {
    int left = in[INDEX - 1]; // BUG: read of 4 bytes at byte -4 of the global array of argument 1
    out[INDEX] = left;
}

__global__ void index_of_millions(ARGUMENTS) {
    out[INDEX + (ME == 9) * 100000 * n] = 1; // BUG: in thread (9, 0, 0) of block (0, 0, 0)
}

__global__ void wild_index(ARGUMENTS) {
    out[INDEX] = in[(long long)n << 50]; // BUG: far from any live array
}

__global__ void null_pointer(ARGUMENTS) {
    int *spare = n > 500 ? out : nullptr;
    spare[ME] = 1; // BUG: through a null pointer
}

__global__ void vector_load_of_the_tail(ARGUMENTS) {
    int4 four = make_int4(0, 0, 0, 0);
    if (4 * INDEX <= n)
        four = ((const int4 *)in)[INDEX]; // BUG: out-of-bounds read
    out[INDEX] = four.x + four.w;
}

__global__ void vector_store(ARGUMENTS) {
    ((int2 *)out)[INDEX] = make_int2(1, 2); // BUG: in thread (0, 0, 0) of block (1, 0, 0)
}

__global__ void atomic_on_a_missing_bin(ARGUMENTS) {
    atomicAdd(&out[in[INDEX] * 2], 1); // BUG: out-of-bounds atomic update
}

__global__ void cached_load(ARGUMENTS) {
    out[INDEX] = __ldg(in + INDEX + 1); // BUG: in thread (63, 0, 0) of block (1, 0, 0)
}

__global__ void copy_of_too_much(ARGUMENTS) {
    if (INDEX == 0)
        memcpy(out + 1, in, n * sizeof *in); // BUG: write of 512 bytes at byte 4
}

__global__ void grid_stride_one_too_far(ARGUMENTS) {
    for (int i = INDEX; i < n + 1; i += blockDim.x * gridDim.x)
        out[i] = i; // BUG: out-of-bounds write
}

__device__ int table[20];

__global__ void device_variable(ARGUMENTS) {
    int *entries = table;
    entries[ME] = 1; // BUG: at byte 80 of `table` in global memory, which has 80
}

__constant__ int weights[3] = {1, 2, 1};

__global__ void constant_table(ARGUMENTS) {
    out[INDEX] = weights[ME % 4]; // BUG: out-of-bounds index 3
}

__global__ void heap_block(ARGUMENTS) {
    static __device__ int *own;
    if (INDEX == 0) {
        own = (int *)malloc(5 * sizeof(int));
        own[in[5]] = 1; // BUG: at byte 20 of a global array, which has 20
    }
}

// ---- Shared and local arrays ----

__global__ void shared_too_small(ARGUMENTS) {
    __shared__ int tile[32];
    tile[ME] = in[INDEX]; // BUG: out-of-bounds index 32
    __syncthreads();
    out[INDEX] = tile[ME % 32];
}

__global__ void shared_inner_axis(ARGUMENTS) {
    __shared__ int tile[9][8];
    tile[ME / 8][ME % 8 + 1] = 1; // BUG: out-of-bounds index 8
}

__device__ void store(int *to, int at, int value) {
    to[at] = value; // BUG: at byte 256 of `first` in shared memory, which has 256
}

__global__ void shared_through_a_pointer(ARGUMENTS) {
    __shared__ int first[64], second[64];
    second[ME] = 0;
    store(first, ME + 1, in[INDEX]);
    __syncthreads();
    out[INDEX] = second[ME];
}

__global__ void dynamic_shared_too_small(ARGUMENTS) {
    extern __shared__ double wide[];
    wide[ME] = in[INDEX]; // BUG: at byte 256 of the dynamic shared memory, which has 256
}

__global__ void local_index(ARGUMENTS) {
    int counts[4] = {0};
    counts[in[INDEX] % 5]++; // BUG: out-of-bounds
    out[INDEX] = counts[0];
}

__device__ int sum_of(const int *values, int count) {
    int sum = 0;
    while (count--)
        sum += *values++; // BUG: at byte 12 of `few` in local memory, which has 12
    return sum;
}

__global__ void local_through_a_pointer(ARGUMENTS) {
    int few[] = {1, 2, 3}, more[8] = {0};
    __syncthreads();
    out[INDEX] = sum_of(more, 8) + sum_of(few, ME == 40 ? 4 : 3);
}

__global__ void standard_array(ARGUMENTS) {
    std::array<int, 4> few{};
    out[INDEX] = few[in[INDEX]]; // BUG: at byte 16 of `few` in local memory
}

__global__ void local_in_a_struct(ARGUMENTS) {
    struct {
        int values[4], count;
    } stack = {};
    stack.values[in[INDEX] - 1] = 1; // BUG: out-of-bounds index -1
    out[INDEX] = stack.count;
}

// ---- Races ----

__global__ void no_barrier_before_the_read(ARGUMENTS) {
    __shared__ int s[64];
    s[ME] = in[INDEX];            // BUG: race on byte 128 of `s` in shared memory
    out[INDEX] = s[32 + ME % 32]; // AND
}

__global__ void no_barrier_before_the_next_write(ARGUMENTS) {
    __shared__ int s[64];
    for (int round = 0; round < 2; round++) {
        s[ME] = 0; // AND
        __syncthreads();
        out[INDEX] += s[0]; // BUG: no barrier orders this read with the write by thread (0, 0, 0)
    }
}

__global__ void sum_without_atomics(ARGUMENTS) {
    __shared__ int total;
    if (ME == 0)
        total = 0;
    __syncthreads();
    total += in[INDEX]; // BUG: race on byte 0 of `total` AND
}

__global__ void two_writers(ARGUMENTS) {
    extern __shared__ int slots[];
    slots[ME / 2] = in[INDEX]; // BUG: this write with the write by thread (0, 0, 0) AND
}

__global__ void bins_read_too_soon(ARGUMENTS) {
    __shared__ int bins[64];
    bins[ME] = 0;
    __syncthreads();
    atomicAdd(&bins[in[INDEX] * 0], 1);    // BUG: this atomic update with the read by thread (0, 0, 0)
    out[INDEX] = bins[63 - ME] + bins[ME]; // AND
}

__global__ void warp_barrier_for_a_block(ARGUMENTS) {
    __shared__ int s[64];
    s[ME] = in[INDEX]; // AND
    __syncwarp();
    out[INDEX] = s[63 - ME]; // BUG: race
}

__global__ void lanes_taken_to_run_in_step(ARGUMENTS) {
    __shared__ volatile int s[64];
    s[ME] = in[INDEX];
    __syncthreads();
    for (int gap = 32; gap && ME < 32; gap /= 2)
        s[ME] += s[ME + gap]; // BUG: race AND
}

// ---- Barriers ----

__global__ void barrier_in_a_branch(ARGUMENTS) {
    if (ME < 48) {
        out[INDEX] = 1;
        __syncthreads(); // BUG: divergent barrier: only some threads reach it, and thread (48, 0, 0) ended
    }
}

__global__ void barrier_in_each_branch(ARGUMENTS) {
    if (ME % 2 == 0)
        __syncthreads(); // BUG: thread (1, 0, 0) waits at another
    else
        __syncthreads(); // AND
}

__global__ void barrier_in_an_uneven_loop(ARGUMENTS) {
    __shared__ int s[64];
    for (int i = ME; i < 100; i += 64) {
        s[ME] = i;
        __syncthreads(); // BUG: divergent barrier
    }
    out[INDEX] = s[0];
}

// ---- Shared memory that nothing wrote ----

__global__ void halo_left_out(ARGUMENTS) {
    __shared__ int s[65];
    s[ME] = in[INDEX];
    __syncthreads();
    out[INDEX] = s[ME] + s[ME + 1]; // BUG: uninitialized read: nothing has written byte 256 of `s`
}

__global__ void bins_not_cleared(ARGUMENTS) {
    extern __shared__ int bins[];
    atomicAdd(&bins[in[INDEX] % 8], 1); // BUG: uninitialized atomic update
}

__global__ void left_by_the_last_block(ARGUMENTS) {
    __shared__ int seed;
    if (INDEX == 0)
        seed = 7;
    __syncthreads();
    out[INDEX] = seed; // BUG: in thread (0, 0, 0) of block (1, 0, 0)
}

// ---- Division ----

__global__ void division(ARGUMENTS) {
    out[INDEX] = n / (in[INDEX] - 70); // BUG: integer division by zero, in thread (6, 0, 0) of block (1,
}

__global__ void wide_remainder(ARGUMENTS) {
    out[INDEX] = int(12345678901ULL % (unsigned)in[INDEX]); // BUG: integer division by zero
}

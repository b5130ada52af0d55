// Kernels with warp calls and cooperative groups.
#include "common.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;
#define LANE (threadIdx.x % warpSize)

__global__ void shuffle_sum(ARGUMENTS) {
    long long sum = INDEX < n ? in[INDEX] : 0;
    for (int gap = 16; gap; gap /= 2)
        sum += __shfl_down_sync(ALL, sum, gap);
    if (LANE == 0)
        atomicAdd(out, int(sum));
}

__global__ void shuffle_scan(ARGUMENTS) {
    float sum = in[INDEX];
    for (int reach = 1; reach < 8; reach *= 2) {
        float before = __shfl_up_sync(ALL, sum, reach, 8);
        sum += LANE % 8 >= reach ? before : 0;
    }
    out[INDEX] = int(sum);
}

__global__ void butterfly_reverse(ARGUMENTS) { out[INDEX] = __shfl_xor_sync(ALL, in[INDEX], 3); }

// A block of 20 threads is a partial warp.
__global__ void partial_warp(ARGUMENTS) {
    if (INDEX < 4080)
        out[INDEX] = __shfl_sync(0xfffff, in[INDEX], 19 - LANE);
}

__global__ void warp_sort(ARGUMENTS) {
    int value = in[INDEX], rank = 0;
    for (int lane = 0; lane < 32; lane++) {
        int other = __shfl_sync(ALL, value, lane);
        rank += other < value || (other == value && lane < LANE);
    }
    out[INDEX - LANE + rank] = value;
}

__global__ void ballot_compaction(ARGUMENTS) {
    unsigned odd = __ballot_sync(ALL, in[INDEX] & 1);
    if (in[INDEX] & 1)
        out[INDEX - LANE + __popc(odd & ((1U << LANE) - 1))] = in[INDEX];
}

// Each half of a warp votes on its own, in its own branch.
__global__ void half_votes(ARGUMENTS) {
    if (LANE < 16)
        out[INDEX] = __any_sync(0x0000ffff, in[INDEX] < 10);
    else
        out[INDEX] = !__all_sync(0xffff0000, in[INDEX] >= 10);
}

__global__ void matched_histogram(ARGUMENTS) {
    unsigned active = __ballot_sync(ALL, INDEX < n);
    if (INDEX >= n)
        return;
    int uniform;
    unsigned peers = __match_any_sync(active, in[INDEX]);
    __match_all_sync(peers, in[INDEX], &uniform);
    if (LANE == __ffs(peers) - 1 && uniform)
        atomicAdd(&out[in[INDEX]], __popc(peers));
}

__global__ void active_sum(ARGUMENTS) {
    if (INDEX < n && in[INDEX]) {
        unsigned active = __activemask();
        int sum = __reduce_add_sync(active, in[INDEX]);
        if (LANE == __ffs(active) - 1)
            atomicAdd(out, sum);
    }
}

// One warp goes on alone while the others wait at the barrier.
__global__ void last_warp_sum(ARGUMENTS) {
    __shared__ int s[128];
    s[threadIdx.x] = INDEX < n ? in[INDEX] : 0;
    __syncthreads();
    if (threadIdx.x < 32) {
        s[LANE] += s[LANE + 32] + s[LANE + 64] + s[LANE + 96];
        for (int gap = 16; gap; gap /= 2) {
            __syncwarp();
            s[LANE + (LANE < gap ? 0 : 32)] += LANE < gap ? s[LANE + gap] : 0;
        }
    }
    __syncthreads();
    if (threadIdx.x == 127)
        atomicAdd(out, s[0]);
}

__global__ void tile_sum(ARGUMENTS) {
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    int sum = cg::reduce(tile, INDEX < n ? in[INDEX] : 0, cg::plus<int>());
    if (tile.thread_rank() == tile.meta_group_rank() % 16)
        atomicAdd(out, sum);
}

__global__ void tile_scan(ARGUMENTS) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<8> tile = cg::tiled_partition<8>(cg::tiled_partition<32>(block));
    block.sync();
    out[INDEX] = cg::inclusive_scan(tile, in[INDEX]);
}

__global__ void coalesced_sum(ARGUMENTS) {
    if (INDEX < n && in[INDEX]) {
        cg::coalesced_group active = cg::coalesced_threads();
        int before = cg::exclusive_scan(active, in[INDEX]);
        if (active.thread_rank() == active.size() - 1)
            atomicAdd(out, before + in[INDEX]);
    }
}

__device__ int staged[4096];

__global__ void grid_transpose(ARGUMENTS) {
    cg::grid_group grid = cg::this_grid();
    for (int i = grid.thread_rank(); i < SIDE * SIDE; i += grid.size())
        staged[i] = in[i];
    grid.sync();
    for (int i = grid.thread_rank(); i < SIDE * SIDE; i += grid.size())
        out[i] = staged[i % SIDE * SIDE + i / SIDE];
}

// NVIDIA's device libraries at work. Each kernel is one block of 64 threads that fills 64 ints.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/std/tuple>
#include <mma.h>

// The sums of 0 to i, shuffled and sorted again.
__global__ void scan_and_sort(int *out) {
    using scan = cub::BlockScan<int, 64>;
    using sort = cub::BlockRadixSort<int, 64, 1>;
    __shared__ union {
        scan::TempStorage scanning;
        sort::TempStorage sorting;
    } room;
    int keys[1];
    scan(room.scanning).InclusiveSum((int)threadIdx.x, keys[0]);
    keys[0] = __shfl_xor_sync(~0U, keys[0], 21);
    __syncthreads();
    sort(room.sorting).Sort(keys);
    out[threadIdx.x] = keys[0];
}

// Each warp's sum of its threads' indices.
__global__ void warp_sums(int *out) {
    __shared__ cub::WarpReduce<int>::TempStorage room[2];
    auto both = cuda::std::make_tuple((int)threadIdx.x, threadIdx.x / 32);
    int sum = cub::WarpReduce<int>(room[cuda::std::get<1>(both)]).Sum(cuda::std::get<0>(both));
    out[threadIdx.x] = __shfl_sync(~0U, sum, 0);
}

// The first rows of a 16 x 16 matrix of twos, times one whose elements are their column's index.
__global__ void tensor_product(int *out) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half columns[256];
    __shared__ __align__(32) float product[256];
    for (int i = threadIdx.x; i < 256; i += 64)
        columns[i] = __int2half_rn(i % 16);
    __syncthreads();
    if (threadIdx.x < 32) {
        fragment<matrix_a, 16, 16, 16, half, row_major> a;
        fragment<matrix_b, 16, 16, 16, half, row_major> b;
        fragment<accumulator, 16, 16, 16, float> c;
        fill_fragment(a, __float2half(2));
        load_matrix_sync(b, columns, 16);
        fill_fragment(c, 0.0f);
        mma_sync(c, a, b, c);
        store_matrix_sync(product, c, 16, mem_row_major);
    }
    __syncthreads();
    out[threadIdx.x] = (int)product[threadIdx.x];
}

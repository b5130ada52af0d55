// A map. A block takes one tile, and each thread starts all its loads before any arithmetic.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln::gpu {

template <class S> KILN_INLINE void map(const typename S::Args &a) {
    using index = typename S::index;
    constexpr int stride = S::threads * S::lanes, tile = stride * S::unroll;
    index start = index(blockIdx.x) * tile;
    if constexpr (S::banded)
        start = (index(blockIdx.x) % a.bands * a.band_tiles + index(blockIdx.x) / a.bands) * tile;
    await_inputs();
    if constexpr (tile == S::threads) {
        if (start + index(threadIdx.x) < a.columns)
            map_one<S>(a, 0, start + index(threadIdx.x));
    } else if (start + tile <= a.columns) {
        const index first = start + index(threadIdx.x) * S::lanes;
        typename S::template Loaded<S::lanes> in[S::unroll];
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) S::load(a, in[u], 0, first + u * stride);
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) S::compute(a, in[u], 0, first + u * stride);
    } else {
        KILN_ROLLED for (index column = start + index(threadIdx.x); column < a.columns; column += S::threads)
            map_one<S>(a, 0, column);
    }
}

// A map after folds in the same launch, on the rows that this block folded. Lanes divide a row.
template <class S> KILN_INLINE void map_rows(const typename S::Args &a) {
    using index = typename S::index;
    const int bits = int(a.strand_bits), thread = threadIdx.x, stride = S::lanes << bits;
    const index row = index(blockIdx.x) * (S::threads >> bits) + (thread >> bits);
    if (row >= a.rows)
        return;
    KILN_ROLLED for (index first = (thread & ((1 << bits) - 1)) * S::lanes; first < a.columns;
                     first += stride * S::unroll) {
        typename S::template Loaded<S::lanes> in[S::unroll];
        KILN_UNROLL for (int u = 0; u < S::unroll; u++)
            S::load(a, in[u], row, least<index>(first + u * stride, a.columns - S::lanes));
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) if (first + u * stride < a.columns)
            S::compute(a, in[u], row, first + u * stride);
    }
}

} // namespace kiln::gpu

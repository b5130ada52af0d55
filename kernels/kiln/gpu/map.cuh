// A map. A block takes one tile, and each thread starts all its loads before any arithmetic.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln::gpu {

template <class S> KILN_INLINE void map(const typename S::Args &a) {
    using index = typename S::index;
    const index block = block_in_order(a);
    constexpr int stride = S::threads * S::lanes, tile = stride * S::unroll;
    index start = block * tile;
    if constexpr (S::banded)
        start = (block % a.bands * a.band_tiles + block / a.bands) * tile;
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

} // namespace kiln::gpu

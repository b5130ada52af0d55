// A map with loads that run across the rows. A block makes those loads with neighbouring threads in
// neighbouring rows, parks them in a padded shared tile, and then computes along the rows.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

template <class S> KILN_INLINE void transpose(const typename S::Args &a) {
    using index = typename S::index;
    using Across = typename S::template Across<1>;
    constexpr int height = S::tile_rows, width = S::tile_columns, turns = height * width / S::threads;
    constexpr int padding = height < warp_size ? warp_size / height : 1;
    __shared__ words_of<Across> tile[height][width + padding];
    const index top = index(blockIdx.x) / a.tiles_across * height,
                left = index(blockIdx.x) % a.tiles_across * width;
    const int thread = threadIdx.x;
    await_inputs();

    // Loads have no effect, so those beyond the edge repeat the last row or column in place of a branch.
    Across loaded[turns];
    const index row_across = least<index>(top + thread % height, a.rows - 1);
    KILN_UNROLL for (int turn = 0; turn < turns; turn++) {
        index column = left + thread / height + turn * (S::threads / height);
        S::load_across(a, loaded[turn], row_across, least<index>(column, a.columns - 1));
    }
    KILN_UNROLL for (int turn = 0; turn < turns; turn++)
        tile[thread % height][thread / height + turn * (S::threads / height)] = to_words(loaded[turn]);
    __syncthreads();

    KILN_ROLLED for (int first = 0; first < turns; first += S::unroll) {
        typename S::template Loaded<1> in[S::unroll];
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
            int place = (first + u) * S::threads + thread, y = place / width, x = place % width;
            in[u].across = from_words(tile[y][x]);
            S::load(a, in[u], least<index>(top + y, a.rows - 1), least<index>(left + x, a.columns - 1));
        }
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
            int place = (first + u) * S::threads + thread, y = place / width, x = place % width;
            if (top + y < a.rows && left + x < a.columns)
                S::compute(a, in[u], top + y, left + x);
        }
    }
}

} // namespace kiln::gpu

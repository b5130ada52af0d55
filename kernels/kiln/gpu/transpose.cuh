// A map with loads that run across the rows. A block makes those loads with neighbouring threads in
// neighbouring rows, parks them in a padded shared tile, and then computes along the rows.
//
// Tiles are numbered along the array's shorter side, so that those which share lines of memory run together.
// Where rows start off a sector's boundary, each row's columns are shifted left by less than `skew` to the
// boundary, so that stores fill whole sectors; the tile has a margin for that.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

template <class S> KILN_INLINE void transpose(const typename S::Args &a) {
    using index = typename S::index;
    using Across = typename S::template Across<1>;
    constexpr int height = S::tile_rows, width = S::tile_columns, in_turn = S::threads / height;
    constexpr int margin = S::skew > 1 ? (S::skew + in_turn - 1) / in_turn * in_turn : 0;
    constexpr int loads = (margin + width) / in_turn, padding = height < warp_size ? warp_size / height : 1;
    __shared__ words_of<Across> tile[height][margin + width + padding];
    const index line = index(blockIdx.x) / a.tiles_in_line, in_line = index(blockIdx.x) % a.tiles_in_line;
    const index top = (a.down_first ? in_line : line) * height,
                left = (a.down_first ? line : in_line) * width;
    const int thread = threadIdx.x;

    // Loads have no effect, so those beyond the edge repeat the nearest row or column in place of a branch.
    auto row_near = [&](int y) { return least<index>(top + y, a.rows - 1); };
    auto column_near = [&](int x) {
        return least<index>(margin ? most<index>(left + x, 0) : left + x, a.columns - 1);
    };
    await_inputs();

    Across loaded[loads];
    KILN_UNROLL for (int turn = 0; turn < loads; turn++) S::load_across(
        a, loaded[turn], row_near(thread % height), column_near(thread / height + turn * in_turn - margin));
    KILN_UNROLL for (int turn = 0; turn < loads; turn++)
        tile[thread % height][thread / height + turn * in_turn] = to_words(loaded[turn]);
    __syncthreads();

    KILN_ROLLED for (int first = 0; first < width / in_turn; first += S::unroll) {
        typename S::template Loaded<1> in[S::unroll];
        int x[S::unroll], y[S::unroll];
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
            unsigned place = (first + u) * S::threads + thread;
            y[u] = place / width;
            x[u] = int(place % width) - int(unsigned(top + y[u]) * unsigned(a.columns) % S::skew);
            in[u].across = from_words(tile[y[u]][margin + x[u]]);
            S::load(a, in[u], row_near(y[u]), column_near(x[u]));
        }
        KILN_UNROLL for (int u = 0; u < S::unroll;
                         u++) if (top + y[u] < a.rows && is_below<index>(left + x[u], a.columns))
            S::compute(a, in[u], top + y[u], left + x[u]);
    }
}

} // namespace kiln::gpu

// A fold whose rows make a matrix, in which each load ignores either the line or the place in it: a matrix
// product, or the distances between two sets of points. A thread takes a small tile of the matrix, so that
// its loads are shared along both sides, and neighbouring threads take a patch of tiles.
//
// S has the place as its row, and finds the line in its arguments.
#pragma once
#include <kiln/gpu/fold.cuh>

namespace kiln::gpu {

template <class S> struct tiled_stage : S {
    using index = typename S::index;
    using Args = typename S::Args;
    using Item = typename S::Item;
    static constexpr int lanes = S::tile_lines * S::tile_places, runs = lanes / S::lanes;
    using Run = Item[S::lanes];

    template <int> struct Loaded { typename S::template Loaded<S::lanes> at[runs]; };

    // Calls f(args, run, place). Runs that overhang the matrix repeat the last.
    template <class F> KILN_INLINE static void each_run(Args a, index row, F f) {
        const index tile = row / fixed<lanes>(), strip = tile / a.patch_width, patch = strip / a.patch_height;
        const index top = (patch / a.patches * a.patch_height.value + strip % a.patch_height) * S::tile_lines;
        const index left = (patch % a.patches * a.patch_width.value + tile % a.patch_width) * S::tile_places;
        KILN_UNROLL for (int run = 0; run < runs; run++) {
            a.line = least<index>(top + run * S::lanes / S::tile_places, a.lines - 1);
            f(a, run, least<index>(left + run * S::lanes % S::tile_places, a.places - S::lanes));
        }
    }

    KILN_INLINE static void load(const Args &a, Loaded<lanes> &in, index row, index column) {
        each_run(a, row, [&](const Args &b, int run, index place) { S::load(b, in.at[run], place, column); });
    }
    KILN_INLINE static void compute(const Args &a, const Loaded<lanes> &in, index row, index column,
                                    Item (&made)[lanes]) {
        each_run(a, row, [&](const Args &b, int run, index place) {
            S::compute(b, in.at[run], place, column, ((Run *)made)[run]);
        });
    }
    KILN_INLINE static void finish(const Args &a, index row, index column, const Item (&results)[lanes]) {
        each_run(a, row, [&](const Args &b, int run, index place) {
            S::finish(b, place, column, ((const Run *)results)[run]);
        });
    }
};

template <class S> KILN_INLINE void fold_tiles(typename S::Args a) {
    a.rows = a.tiled_rows;
    fold<tiled_stage<S>>(a);
}

} // namespace kiln::gpu

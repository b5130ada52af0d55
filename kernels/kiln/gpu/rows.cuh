// Stages that share a launch, in which a block takes the same rows through them all. A row's threads, its
// strands, take turns along it, and lanes divide it. Folds that must keep their order use fold.cuh.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

template <class S> struct row_walker {
    using index = typename S::index;
    const typename S::Args &a;
    const unsigned strands = S::strands ? S::strands : unsigned(a.strands),
                   strand = threadIdx.x & (strands - 1);
    const index row = index(blockIdx.x) * (S::threads / strands) + index(threadIdx.x / strands);

    // Calls use(in, column, is_first) on each of this strand's runs, of which each turn has at least `sure`.
    template <class Use> KILN_INLINE void walk(Use use) const {
        const index stride = index(strands) * S::lanes, own = index(strand) * S::lanes;
        KILN_ROLLED for (index first = own; first < a.columns; first += stride * S::unroll) {
            typename S::template Loaded<S::lanes> in[S::unroll];
            KILN_UNROLL for (int u = 0; u < S::unroll; u++) S::load(
                a, in[u], row,
                u < S::sure ? first + u * stride : least<index>(first + u * stride, a.columns - S::lanes));
            KILN_UNROLL for (int u = 0; u < S::unroll; u++) if (u < S::sure || first + u * stride < a.columns)
                use(in[u], first + u * stride, u == 0 && first == own);
            if (S::sure > 1)
                break;
        }
    }
};

template <class S> KILN_INLINE void map_rows(const typename S::Args &a) {
    const row_walker<S> w = {a};
    if (w.row < a.rows)
        w.walk([&](const auto &in, auto column, bool) { S::compute(a, in, w.row, column); });
}

template <class S> KILN_INLINE void fold_rows(const typename S::Args &a) {
    using Item = typename S::Item;
    constexpr int warps = S::strands / warp_size;
    const row_walker<S> w = {a};
    const bool has_row = w.row < a.rows;
    const unsigned peers = __ballot_sync(whole_warp, has_row);
    await_inputs();

    Item total = {};
    if (has_row) {
        w.walk([&](const auto &in, auto column, bool is_first) {
            Item made[S::lanes];
            S::compute(a, in, w.row, column, made);
            KILN_UNROLL for (int i = 1; i < S::lanes; i++) made[0] = S::combine(made[0], made[i]);
            if (!is_first)
                made[0] = S::combine(total, made[0]);
            total = made[0];
        });
        KILN_UNROLL for (int distance = 1; distance < least(S::strands, warp_size); distance *= 2) total =
            S::merge(total, shuffle_xor(total, distance, peers));
    }
    if constexpr (warps > 1) {
        __shared__ words_of<Item> of_warp[S::threads / warp_size];
        if (threadIdx.x % warp_size == 0)
            of_warp[threadIdx.x / warp_size] = to_words(total);
        __syncthreads();
        if (w.strand == 0 && has_row) {
            KILN_UNROLL for (int i = 1; i < warps; i++) total =
                S::merge(total, from_words(of_warp[threadIdx.x / warp_size + i]));
        }
    }
    if (w.strand == 0 && has_row)
        finish_one<S>(a, w.row, 0, total);
}

} // namespace kiln::gpu

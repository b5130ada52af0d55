// The commonest fold, to one value and in any order, which compiles in half the time that fold.cuh takes.
// A block takes `span` columns in whole tiles, the first also those that are left over, and the last to
// arrive folds the blocks' partials. Only a block that is alone may have threads with no element.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

template <class S> KILN_INLINE void fold_all(const typename S::Args &a) {
    using index = typename S::index;
    const index block = block_in_order(a);
    using Item = typename S::Item;
    constexpr int stride = S::threads * S::lanes, batch = sizeof(Item) <= 8 ? 4 : 1;
    const int thread = threadIdx.x, blocks = gridDim.x;
    const index first = block * a.span + thread * S::lanes;
    await_inputs();

    Item total = {};
    const auto add = [&](const Item &more, bool is_first, auto op) {
        if (is_first)
            total = more;
        else
            total = op(total, more);
    };
    KILN_ROLLED for (index at = first; at < least<index>(first + a.span, a.tiled); at += stride * S::unroll) {
        typename S::template Loaded<S::lanes> in[S::unroll];
        Item made[S::unroll][S::lanes];
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) S::load(a, in[u], 0, at + u * stride);
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
            S::compute(a, in[u], 0, at + u * stride, made[u]);
            KILN_UNROLL for (int i = 1; i < S::lanes; i++) made[u][0] = S::combine(made[u][0], made[u][i]);
            if (u > 0)
                made[0][0] = S::combine(made[0][0], made[u][0]);
        }
        add(made[0][0], at == first, S::combine);
    }
    KILN_ROLLED for (index at = a.tiled + thread; block == 0 && at < a.columns; at += S::threads)
        add(element<S>(a, 0, at), at == thread, S::combine);

    __shared__ words_of<Item> totals[S::threads];
    auto *partials = (words_of<Item> *)a.partials;
    int count = int(least<index>(a.columns, S::threads));
    KILN_ROLLED for (bool is_last = blocks == 1;; is_last = true, count = blocks) {
        KILN_ROLLED for (int half = S::threads / 2; half > 0; half /= 2) {
            if (thread >= half && thread < 2 * half)
                totals[thread] = to_words(total);
            __syncthreads();
            if (thread < half && thread + half < count)
                total = S::merge(total, from_words(totals[thread + half]));
        }
        if (is_last)
            break;
        if (thread == 0)
            partials[block] = to_words(total);
        if (!arrives_last((unsigned *)a.arrivals, blocks))
            return;
        KILN_ROLLED for (int at = thread; at < blocks; at += batch * S::threads) {
            Item loaded[batch];
            KILN_UNROLL for (int i = 0; i < batch; i++) loaded[i] =
                load_fresh(partials + least(at + i * S::threads, blocks - 1));
            KILN_UNROLL for (int i = 0; i < batch; i++) if (at + i * S::threads < blocks)
                add(loaded[i], i == 0 && at == thread, S::merge);
        }
    }
    if (thread == 0)
        finish_one<S>(a, 0, 0, total);
}

} // namespace kiln::gpu

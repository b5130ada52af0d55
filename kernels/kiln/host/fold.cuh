// A fold of each row on the CPU, in one launch. A task takes a span of columns in some rows, and the last
// task of those rows to arrive folds the spans' totals.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln::host {

// Folds leaf(0) to leaf(count - 1) as a balanced tree, in order.
template <class S, class Leaf> KILN_INLINE typename S::Item fold_pairwise(long long count, Leaf leaf) {
    typename S::Item stack[64];
    int depth = 0;
    for (long long i = 0; i < count; i++) {
        typename S::Item total = leaf(i);
        for (long long carries = i + 1 == count ? -1 : i; depth && (carries & 1); carries >>= 1)
            total = S::combine(stack[--depth], total);
        stack[depth++] = total;
    }
    return stack[0];
}

template <class S> KILN_INLINE void fold(const typename S::Args &shared_args) {
    using index = typename S::index;
    constexpr index run = 16;
    const typename S::Args a = shared_args;
    const index group = index(blockIdx.x) / a.splits, split = index(blockIdx.x) % a.splits;
    const index from = split * a.span, to = least(from + a.span, a.columns);
    const index top = group * a.height, bottom = least(top + a.height, a.rows);
    auto *partials = (typename S::Item *)a.partials;
    for (index row = top; row < bottom; row++) {
        auto total = fold_pairwise<S>((to - from + run - 1) / run, [&](index leaf) {
            const index first = from + leaf * run;
            typename S::Item sum = element<S>(a, row, first);
            for (index column = first + 1; column < least(first + run, to); column++)
                sum = S::combine(sum, element<S>(a, row, column));
            return sum;
        });
        if (a.splits == 1)
            finish_one<S>(a, row, 0, total);
        else
            partials[row * a.splits + split] = total;
    }
    unsigned *arrivals = (unsigned *)a.arrivals + group;
    if (a.splits == 1 || __atomic_add_fetch(arrivals, 1, __ATOMIC_ACQ_REL) != a.splits)
        return;
    *arrivals = 0;
    for (index row = top; row < bottom; row++)
        finish_one<S>(a, row, 0,
                      fold_pairwise<S>(a.splits, [&](index i) { return partials[row * a.splits + i]; }));
}

} // namespace kiln::host

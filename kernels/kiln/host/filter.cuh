// A filter on the CPU. A task packs the survivors of one tile in the cache without a branch, learns from the
// chain how many came before, and finishes them in a loop of its own, which vectorises.
#pragma once
#include <kiln/host/chain.cuh>

namespace kiln::host {

constexpr int filter_run = 64;

// Both copy the run's kept items to `to`, may write up to a run's length, and return how many they kept.
template <class Item>
KILN_INLINE int pack_plainly(Item *to, const Item *items, const char *keep, int length) {
    long long count = 0;
#pragma GCC unroll 4
    for (int i = 0; i < length; i++) {
        to[count] = items[i];
        count += keep[i];
    }
    return int(count);
}

template <class Item> KILN_INLINE int pack_run(Item *to, const Item *items, const char *keep) {
#ifdef __AVX512BW__
    if constexpr (sizeof(Item) == 4 || sizeof(Item) == 8) {
        typedef char bytes __attribute__((vector_size(64)));
        typedef int words __attribute__((vector_size(64)));
        typedef long long long_words __attribute__((vector_size(64)));
        constexpr int width = 64 / sizeof(Item);
        bytes flags;
        memcpy(&flags, keep, sizeof flags);
        unsigned long long mask = __builtin_ia32_cvtb2mask512(-flags);
        int count = 0;
        for (int i = 0; i < filter_run; i += width, mask >>= width) {
            pick<sizeof(Item) == 4, words, long_words> vector;
            memcpy(&vector, items + i, sizeof vector);
            if constexpr (sizeof(Item) == 4)
                vector = __builtin_ia32_compresssi512_mask(vector, vector, mask);
            else
                vector = __builtin_ia32_compressdi512_mask(vector, vector, mask);
            memcpy((void *)(to + count), &vector, sizeof vector);
            count += __builtin_popcount(mask & ((1U << width) - 1));
        }
        return count;
    }
#endif
    return pack_plainly(to, items, keep, filter_run);
}

template <class S> __device__ __noinline__ long long
pack_tile(const typename S::Args &shared_args, typename S::index task, typename S::Item *packed) {
    using index = typename S::index;
    const typename S::Args a = shared_args; // a copy that no store can reach
    const index end = least(task * a.span + a.span, a.columns);
    KILN_IN_LINES(typename S::Item) items[filter_run];
    alignas(64) char keep[filter_run];
    const auto make = [&](index start, int length) {
        for (int i = 0; i < length; i++) {
            typename S::template Loaded<1> in;
            typename S::Element made[1];
            S::load(a, in, 0, start + i);
            S::compute(a, in, 0, start + i, made);
            assign<typename S::Item>(items[i], made[0]);
            keep[i] = made[0].keep;
        }
    };
    index start = task * a.span, count = 0;
    for (; start + filter_run <= end; start += filter_run) {
        make(start, filter_run);
        count += pack_run(packed + count, items, keep);
    }
    make(start, int(end - start));
    return count + pack_plainly(packed + count, items, keep, int(end - start));
}

template <class S> KILN_INLINE void filter(const typename S::Args &shared_args) {
    using index = typename S::index;
    const typename S::Args a = shared_args;
    const chain<index> links = {(unsigned *)a.states, (index *)a.posts, 1};
    const index task = blockIdx.x;
    KILN_IN_LINES(typename S::Item) packed[S::capacity], unwanted[S::capacity];
    const index count = *links.totals(task) = pack_tile<S>(shared_args, task, packed);

    index before = 0, redone;
    links.look_back(
        0, 1, &before, true, [](index p, index q) { return p + q; },
        [&](index other) { return &(redone = pack_tile<S>(shared_args, other, unwanted)); });
    if (task == gridDim.x - 1)
        *(long long *)a.length = before + count;
#pragma GCC ivdep
    for (index i = 0; i < count; i++)
        finish_one<S>(a, 0, before + i, packed[i]);
}

} // namespace kiln::host

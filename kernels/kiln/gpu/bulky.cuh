// A stage whose items are too large for registers. The compiler would spell out each of a skeleton's copies
// byte by byte, which takes it many seconds, so here they stay in memory and move through one loop.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

__device__ __noinline__ inline void copy_words(unsigned *to, const unsigned *from, int count) {
    KILN_ROLLED for (int i = 0; i < count; i++) to[i] = from[i];
}

template <class T> struct alignas(alignof(T) > 4 ? alignof(T) : 4) bulky {
    words_of<T> words;

    bulky() = default;
    KILN_INLINE bulky(const bulky &other) { *this = other; }
    KILN_INLINE void operator=(const bulky &other) { copy_words(words.at, other.words.at, words.count); }
    KILN_INLINE auto get() const -> T (&)[1] { return *(T(*)[1])this; }
};

template <class T> KILN_INLINE bulky<T> shuffle_up(const bulky<T> &value, int distance) {
    bulky<T> moved;
    KILN_ROLLED for (int i = 0; i < moved.words.count; i++) moved.words.at[i] =
        __shfl_up_sync(whole_warp, value.words.at[i], distance);
    return moved;
}

// S has one lane.
template <class S> struct bulky_stage : S {
    using index = typename S::index;
    using Args = typename S::Args;
    using Item = bulky<typename S::Item>;
    using Element = Item;

    __device__ __noinline__ static void combine_into(Item &total, const Item &p, const Item &q) {
        total.get()[0] = S::combine(p.get()[0], q.get()[0]);
    }
    KILN_INLINE static Item combine(const Item &p, const Item &q) {
        Item total;
        combine_into(total, p, q);
        return total;
    }

    template <bool = false> KILN_INLINE static void compute(const Args &a,
                                                            const typename S::template Loaded<1> &in,
                                                            index row, index column, Item (&made)[1]) {
        S::compute(a, in, row, column, made[0].get());
    }
    KILN_INLINE static void start(const Args &a, index row, index column, Item (&made)[1]) {
        S::start(a, row, column, made[0].get());
    }
    KILN_INLINE static void finish(const Args &a, index row, index column, const Item (&results)[1]) {
        S::finish(a, row, column, results[0].get());
    }
};

template <class S> using fitted = pick<(sizeof(typename S::Item) > most_in_registers), bulky_stage<S>, S>;

} // namespace kiln::gpu

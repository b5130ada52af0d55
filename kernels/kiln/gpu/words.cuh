// Moves a value of any type between threads, as four-byte words.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln::gpu {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = ~0U;

template <class T> struct words_of {
    static constexpr int count = (sizeof(T) + 3) / 4;
    unsigned at[count];
};

template <class T> KILN_INLINE words_of<T> to_words(const T &value) {
    words_of<T> words = {};
    memcpy(&words, &value, sizeof value);
    return words;
}

template <class T> KILN_INLINE T from_words(const words_of<T> &words) {
    T value;
    memcpy((void *)&value, &words, sizeof value);
    return value;
}

// `move` is a shuffle of one word.
template <class T, class Move> KILN_INLINE T shuffle(const T &value, Move move) {
    words_of<T> words = to_words(value);
    KILN_UNROLL for (int i = 0; i < words.count; i++) words.at[i] = move(words.at[i]);
    return from_words(words);
}

template <class T> KILN_INLINE T shuffle_xor(const T &value, int distance, unsigned mask = whole_warp) {
    return shuffle(value, [=](unsigned word) { return __shfl_xor_sync(mask, word, distance); });
}
template <class T> KILN_INLINE T shuffle_up(const T &value, int distance, unsigned mask = whole_warp) {
    return shuffle(value, [=](unsigned word) { return __shfl_up_sync(mask, word, distance); });
}
template <class T> KILN_INLINE T shuffle_down(const T &value, int distance, unsigned mask = whole_warp) {
    return shuffle(value, [=](unsigned word) { return __shfl_down_sync(mask, word, distance); });
}
template <class T> KILN_INLINE T shuffle_from(const T &value, int lane, unsigned mask = whole_warp) {
    return shuffle(value, [=](unsigned word) { return __shfl_sync(mask, word, lane); });
}

// Reads what another block wrote in this launch, past the multiprocessor's own cache.
template <class T> KILN_INLINE T load_fresh(const words_of<T> *from) {
    words_of<T> words;
    KILN_UNROLL for (int i = 0; i < words.count; i++) words.at[i] = ((const volatile unsigned *)from)[i];
    return from_words(words);
}

// Whether this block is the last of `expected` to get here; that one sees all their writes, and the counter
// is zero again. Every thread of the block calls it.
KILN_INLINE bool arrives_last(unsigned *counter, unsigned expected) {
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        last = atomicInc(counter, expected - 1) == expected - 1;
        if (last)
            __threadfence();
    }
    return __syncthreads_or(last);
}

} // namespace kiln::gpu

// A stencil gives the same bits whether it runs alone or among other steps. But a compiler chooses the
// products to fuse with sums by the code around them, so a kernel with a stencil passes every argument
// through KILN_SEALED: the compiler then learns nothing about a call from its neighbours, and makes the same
// choices in each. On the CPU such a kernel fuses none at all.
#pragma once
#include <kiln/gpu/ptx.cuh>

#if KILN_SM
#define KILN_SEALED(argument) kiln::sealed(argument).value

namespace kiln {

template <class T> struct element_of { using type = T; };
template <class T, size_t N> struct element_of<T[N]> : element_of<T> {};

template <class T> KILN_INLINE T obscured(const T &value) {
    constexpr size_t largest = 256; // no pass takes a larger value
    if constexpr (sizeof(T) > largest) {
        return value;
    } else if constexpr (sizeof(T) <= 2) {
        unsigned short word = 0;
        memcpy(&word, &value, sizeof value);
        word = obscured(word);
        return (const T &)word;
    } else {
        unsigned words[(sizeof(T) + 3) / 4] = {};
        memcpy(words, &value, sizeof value);
        KILN_UNROLL for (unsigned &word : words) word = obscured(word);
        T copy;
        memcpy((void *)&copy, words, sizeof copy);
        return copy;
    }
}

// A value, or a window of any rank.
template <class T> struct sealed {
    using E = typename element_of<T>::type;
    T value;

    KILN_INLINE explicit sealed(const T &from) {
        fill((E *)&value, (const E *)&from, counting<sizeof(T) / sizeof(E)>());
    }

    template <int... I> KILN_INLINE static void fill(E *to, const E *from, numbers<I...>) {
        ((to[I] = kiln::obscured(from[I])), ...);
    }
};

} // namespace kiln
#else
#define KILN_SEALED(argument) argument
#endif

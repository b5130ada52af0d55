// What the CPU's loops need in order to become vector code.
#pragma once
#include <kiln/array/element.cuh>

#define KILN_LANE_LOOPS 1 // the device picks compiler flags that suit them

// Keeps an outer loop as it is, which saves compile time.
#ifdef __clang__
#define KILN_SERIAL _Pragma("clang loop vectorize(disable) unroll(disable)")
#else
#define KILN_SERIAL _Pragma("GCC unroll 1")
#endif

namespace kiln::host {

// A loop whose turns are independent. Told so, gcc neither unrolls it first nor gives up on its branches; the
// body is a function so that its variables are not made arrays. clang would take the promise to cover a
// user's local arrays too, and checks for itself.
template <class Body> KILN_INLINE void each_lane(long long from, long long to, Body body) {
#ifdef __clang__
#pragma clang loop unroll(disable)
#else
#pragma omp simd
#endif
    for (long long i = from; i < to; i++)
        body(i);
}

template <int Count, class Body> KILN_INLINE void unrolled(Body body) {
    if constexpr (Count > 0) {
        unrolled<Count - 1>(body);
        body(Count - 1);
    }
}

template <int Bytes> using unsigned_of =
    pick<Bytes == 8, unsigned long long,
         pick<Bytes == 4, unsigned, pick<Bytes == 2, unsigned short, unsigned char>>>;

// N of a stage's Items, as one array for each scalar in them. Bit k of S::seams says that a scalar starts or
// ends at byte k * S::grain; S::truths marks the bools likewise. With neither, the Items stay whole.
template <class S, int N, bool = S::seams || S::truths> struct items {
    alignas(64) alignas(typename S::Item) typename S::Item at[N];

    KILN_INLINE typename S::Item get(long long i) const { return at[i]; }
    KILN_INLINE void set(long long i, const typename S::Item &item) { at[i] = item; }
};

template <class S, int N> struct items<S, N, true> {
    using Item = typename S::Item;
    alignas(64) unsigned char bytes[N * sizeof(Item)];

    static constexpr int piece_at(int offset) {
        int size = 1;
        while (size < 8 && offset % (2 * size) == 0 && offset + 2 * size <= int(sizeof(Item)) &&
               !has_seam(offset + size, offset + 2 * size))
            size *= 2;
        return size;
    }

    static constexpr bool has_seam(int from, int to) {
        return from < to &&
               ((from % S::grain == 0 && (S::seams >> from / S::grain & 1)) || has_seam(from + 1, to));
    }

    template <int Offset = 0> KILN_INLINE void read(long long i, Item &item) const {
        if constexpr (Offset < sizeof(Item)) {
            const auto piece = ((const unsigned_of<piece_at(Offset)> *)(bytes + Offset * N))[i];
            if constexpr (sizeof piece == 1 && Offset % S::grain == 0 && (S::truths >> Offset / S::grain & 1))
                *((bool *)&item + Offset) = piece != 0; // gcc has no vector form of a byte's bits as a bool
            else
                __builtin_memcpy((char *)&item + Offset, &piece, sizeof piece);
            read<Offset + sizeof piece>(i, item);
        }
    }

    KILN_INLINE Item get(long long i) const {
        Item item;
        read(i, item);
        return item;
    }

    template <int Offset = 0> KILN_INLINE void set(long long i, const Item &item) {
        if constexpr (Offset < sizeof(Item)) {
            unsigned_of<piece_at(Offset)> piece;
            __builtin_memcpy(&piece, (const char *)&item + Offset, sizeof piece);
            ((decltype(piece) *)(bytes + Offset * N))[i] = piece;
            set<Offset + sizeof piece>(i, item);
        }
    }
};

} // namespace kiln::host

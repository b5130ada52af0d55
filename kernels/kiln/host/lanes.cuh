// For skeletons whose vector loops hold all of a stage's code.
#pragma once
#include <kiln/host/loops.cuh>

#define KILN_LANE_LOOPS 1 // the device picks compiler flags that suit them

namespace kiln::host {

// N of a stage's Items, as one array for each scalar in them. Bit k of S::seams says that a scalar starts or
// ends at byte k * S::grain; S::truths marks the bools likewise. With neither, the Items stay whole.
template <class S, int N, bool = S::seams || S::truths> struct items {
    KILN_IN_LINES(typename S::Item) at[N];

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

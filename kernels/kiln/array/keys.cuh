// The order of a sort's keys. A key travels as its bits, and its rank is an unsigned number that rises with
// it. Both zeros share one rank, and all NaNs share the highest.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln {

template <class S> struct sort_keys {
    using Key = decltype(S::Item::v0);
    using Bits = pick<sizeof(Key) == 8, unsigned long long, word_for<sizeof(Key)>>;
    static constexpr Bits highest = Bits(~0ULL), sign = Bits(highest / 2 + 1);
    static constexpr Bits infinity = Bits(is_same<Key, double>   ? 0x7ffULL << 52
                                          : is_same<Key, float>  ? 0x7f800000
                                          : is_same<Key, __half> ? 0x7c00
                                                                 : 0x7f80);

    // What an integer's bits are flipped by.
    static constexpr Bits flip = pick<is_integer<Key>, Key, bool>(-1) < 0 ? sign : 0;

    KILN_INLINE static Bits bits_of(const Key &key) {
        Bits bits;
        memcpy(&bits, &key, sizeof bits);
        return bits;
    }

    KILN_INLINE static Bits at(const typename S::Args &a, typename S::index row, typename S::index column) {
        return bits_of(element<S>(a, row, column).v0);
    }

    KILN_INLINE static Bits rank_of(Bits bits) {
        if constexpr (is_floating<Key>) {
            const Bits rank = bits & sign ? Bits(0 - bits) : Bits(bits | sign);
            return Bits(bits & ~sign) > infinity ? highest : rank;
        } else {
            return bits ^ flip;
        }
    }

    // Whether keys with different bits have this rank.
    KILN_INLINE static bool is_shared(Bits rank) {
        return is_floating<Key> && (rank == sign || rank == highest);
    }

    // Of a key that has this rank.
    KILN_INLINE static Bits bits_ranked(Bits rank) {
        if constexpr (is_floating<Key>)
            return rank & sign ? Bits(rank ^ sign) : Bits(0 - rank);
        else
            return rank ^ flip;
    }
};

} // namespace kiln

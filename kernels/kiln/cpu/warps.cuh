// Warp calls. Each is one meeting of the lanes in a mask, after which every lane can read what all offered.
// Lanes that have returned, or that a partial warp lacks, are not waited for.
//
// Names: __syncwarp __activemask __shfl_* __ballot_sync __all_sync __any_sync __uni_sync __match_* __reduce_*

struct kiln__meeting {
    const unsigned long long *values;
    unsigned lanes, ballot, lane;
};

// Not inlined: unrolled shuffles would be slow to compile, and a warp's lanes return to one place anyway.
__attribute__((noinline, unused)) static kiln__cpu_fiber *
kiln__attend(unsigned mask, unsigned long long value, kiln__cpu_site site) {
    kiln__cpu_fiber *self = kiln__self();
    self->mask = mask, self->value = value, self->site = site;
    kiln__worker->warps[self->rank / 32].meeting |= 1U << self->rank % 32;
    kiln__worker->irregular = 1;
    return kiln__wait(self);
}

template <class T> kiln__meeting kiln__meet(unsigned mask, T value, kiln__cpu_site site) {
    static_assert(sizeof(T) <= 8, "a warp call takes a value of at most 8 bytes");
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, (const void *)&value, sizeof(T));
    const kiln__cpu_fiber *self = kiln__attend(mask, bits, site);
    return {kiln__worker->warps[self->rank / 32].values, self->mask, self->ballot, self->rank % 32};
}

inline void __syncwarp(unsigned mask = ~0U, KILN__SITE) { kiln__attend(mask, 0, site); }
inline unsigned __activemask(KILN__SITE) { return kiln__attend(0, 0, site)->mask; }

inline unsigned __ballot_sync(unsigned mask, int predicate, KILN__SITE) {
    return kiln__attend(mask, predicate != 0, site)->ballot;
}
inline int __any_sync(unsigned mask, int predicate, KILN__SITE) {
    return __ballot_sync(mask, predicate, site) != 0;
}
inline int __all_sync(unsigned mask, int predicate, KILN__SITE) {
    return !__any_sync(mask, !predicate, site);
}
inline int __uni_sync(unsigned mask, int predicate, KILN__SITE) {
    const kiln__cpu_fiber *self = kiln__attend(mask, predicate != 0, site);
    return self->ballot == 0 || self->ballot == self->mask;
}

// CUDA leaves the value of an absent lane undefined. Here it is zero.
template <class T> T kiln__value_of(const kiln__meeting &met, unsigned lane) {
    const unsigned long long bits = met.lanes >> lane & 1 ? met.values[lane] : 0;
    return kiln__load<T>(&bits);
}

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = 32, KILN__SITE) {
    const kiln__meeting met = kiln__meet(mask, value, site);
    return kiln__value_of<T>(met, (met.lane & -width) | (source & (width - 1) & 31));
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32, KILN__SITE) {
    const kiln__meeting met = kiln__meet(mask, value, site);
    delta &= 31;
    return (met.lane & (width - 1)) < delta ? value : kiln__value_of<T>(met, met.lane - delta);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32, KILN__SITE) {
    const kiln__meeting met = kiln__meet(mask, value, site);
    const unsigned source = met.lane + (delta & 31);
    return source > ((met.lane | (width - 1)) & 31) ? value : kiln__value_of<T>(met, source);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32, KILN__SITE) {
    const kiln__meeting met = kiln__meet(mask, value, site);
    const unsigned source = met.lane ^ (flip & 31);
    return source > (met.lane | (width - 1)) ? value : kiln__value_of<T>(met, source);
}

inline unsigned kiln__matching(const kiln__meeting &met) {
    unsigned same = 0;
    for (unsigned lane = 0; lane < 32; lane++)
        same |= unsigned(met.values[lane] == met.values[met.lane]) << lane;
    return same & met.lanes;
}
template <class T> unsigned __match_any_sync(unsigned mask, T value, KILN__SITE) {
    return kiln__matching(kiln__meet(mask, value, site));
}
template <class T> unsigned __match_all_sync(unsigned mask, T value, int *all_equal, KILN__SITE) {
    const kiln__meeting met = kiln__meet(mask, value, site);
    *all_equal = kiln__matching(met) == met.lanes;
    return *all_equal ? met.lanes : 0;
}

#define KILN__REDUCE(name, T, combined)                                                                      \
    inline T name(unsigned mask, T a, KILN__SITE) {                                                          \
        const kiln__meeting met = kiln__meet(mask, a, site);                                                 \
        for (unsigned rest = met.lanes & ~(1U << met.lane); rest; rest &= rest - 1) {                        \
            const T b = T(met.values[__builtin_ctz(rest)]);                                                  \
            a = T(combined);                                                                                 \
        }                                                                                                    \
        return a;                                                                                            \
    }
KILN__REDUCE(__reduce_add_sync, int, unsigned(a) + unsigned(b))
KILN__REDUCE(__reduce_min_sync, int, b < a ? b : a)
KILN__REDUCE(__reduce_max_sync, int, b > a ? b : a)
KILN__REDUCE(__reduce_add_sync, unsigned, a + b)
KILN__REDUCE(__reduce_min_sync, unsigned, b < a ? b : a)
KILN__REDUCE(__reduce_max_sync, unsigned, b > a ? b : a)
KILN__REDUCE(__reduce_and_sync, unsigned, (a & b))
KILN__REDUCE(__reduce_or_sync, unsigned, a | b)
KILN__REDUCE(__reduce_xor_sync, unsigned, a ^ b)
#undef KILN__REDUCE

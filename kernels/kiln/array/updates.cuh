// What both devices' scatters share: changing an element that other threads may change at the same time, and
// applying one value many times over.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln {

template <class T> constexpr bool is_signed_integer = is_one_of<T, int, long, long long>;

// The type in which the hardware does Op on a T, or void.
template <class T, class Op> using atomic_type =
    pick<is_integer<T> && sizeof(T) >= 4 && is_one_of<Op, add, minimum, maximum, bit_and, bit_or, bit_xor>,
         pick<is_signed_integer<T> && is_one_of<Op, minimum, maximum>, pick<sizeof(T) == 4, int, long long>,
              unsigned_like<T>>,
         pick<is_one_of<T, float, double> && is_same<Op, add>, T, void>>;

template <class T, class Op> constexpr bool has_atomic = !is_same<atomic_type<T, Op>, void>;

template <class Op, class T> KILN_INLINE void apply_atomic(T *place, T operand) {
    auto *at = (atomic_type<T, Op> *)place;
    const auto value = atomic_type<T, Op>(operand);
    if constexpr (is_same<Op, add>)
        atomicAdd(at, value);
    else if constexpr (is_same<Op, minimum>)
        atomicMin(at, value);
    else if constexpr (is_same<Op, maximum>)
        atomicMax(at, value);
    else if constexpr (is_same<Op, bit_and>)
        atomicAnd(at, value);
    else if constexpr (is_same<Op, bit_or>)
        atomicOr(at, value);
    else
        atomicXor(at, value);
}

// An element of one or two bytes is swapped with the word around it.
template <class Op, class T> KILN_INLINE void update_by_swap(T *place, const T &value) {
    using word = unsigned_like<T>;
    const unsigned skipped = sizeof(T) < sizeof(word) ? unsigned(size_t(place) % sizeof(word)) : 0;
    word *at = (word *)((char *)place - skipped);
    const word mask = word(~0ULL >> (64 - 8 * sizeof(T))) << 8 * skipped;
    for (word seen = *(volatile word *)at;;) {
        word bits = seen >> 8 * skipped;
        T element;
        memcpy((void *)&element, &bits, sizeof element);
        element = Op()(element, value);
        memcpy(&bits, &element, sizeof element);
        const word expected = seen, wanted = (seen & ~mask) | (bits << 8 * skipped & mask);
        if (wanted == expected || (seen = atomicCAS(at, expected, wanted)) == expected)
            return;
    }
}

// The accesses are volatile, to pass a multiprocessor's own cache. The lock is given back inside the loop, so
// that a warp's other threads need not leave it first.
template <class Op, class T> KILN_INLINE void update_under_lock(T *place, const T &value, unsigned *lock) {
    using word = pick<sizeof(T) % 4 == 0, unsigned, unsigned char>;
    constexpr int count = sizeof(T) / sizeof(word);
    volatile word *at = (volatile word *)place;
    for (bool done = false; !done;) {
        if (atomicExch(lock, 1U) != 0)
            continue;
        __threadfence();
        word words[count];
        for (int i = 0; i < count; i++)
            words[i] = at[i];
        T element;
        memcpy((void *)&element, words, sizeof element);
        element = Op()(element, value);
        memcpy(words, &element, sizeof element);
        for (int i = 0; i < count; i++)
            at[i] = words[i];
        __threadfence();
        atomicExch(lock, 0U);
        done = true;
    }
}

// In one access, so that of several such stores one wins whole.
template <class T> KILN_INLINE void store_whole(T *place, const T &value) {
    using word = pick<sizeof(T) == 8, unsigned long long, word_for<sizeof(T)>>;
    word bits;
    memcpy(&bits, &value, sizeof bits);
    if constexpr (sizeof(T) == 16)
        __stcg((word *)place, bits);
    else
        *(volatile word *)place = bits;
}

// bins[target] = Op(bins[target], value), at once. There are `lock_mask` + 1 locks.
template <class Op, class T, class I>
KILN_INLINE void update(T *bins, I target, const T &value, void *locks, I lock_mask) {
    constexpr bool is_word = (sizeof(T) & (sizeof(T) - 1)) == 0;
    T *place = bins + target;
    if constexpr (is_same<Op, replace> && is_word && sizeof(T) <= (KILN_SM ? 16 : 8)) {
        store_whole(place, value);
    } else if constexpr (is_same<T, float> && has_atomic<T, Op>) {
        // A GPU's atomic flushes subnormal numbers, which makes no difference beside a value this large.
        if (__builtin_expect(fabsf(value) < 0x1p-100F, 0))
            update_by_swap<Op>(place, value);
        else
            apply_atomic<Op>(place, value);
    } else if constexpr (has_atomic<T, Op>) {
        apply_atomic<Op>(place, value);
    } else if constexpr (is_word && sizeof(T) <= 8) {
        update_by_swap<Op>(place, value);
    } else {
        update_under_lock<Op>(place, value, (unsigned *)locks + (target & lock_mask));
    }
}

template <class S> KILN_INLINE void update_bin(const typename S::Args &a, typename S::index target,
                                               const typename S::Item &item) {
    S::each_operand(a, [&](auto member, auto op, auto *bins) {
        update<decltype(op)>(bins, target, item.*member, a.locks, a.lock_mask);
    });
}

// The same, where no other thread is near.
template <class S> KILN_INLINE void update_own_bin(const typename S::Args &a, typename S::index target,
                                                   const typename S::Item &item) {
    S::each_operand(a,
                    [&](auto member, auto op, auto *bins) { bins[target] = op(bins[target], item.*member); });
}

// Where every element has the same value, a scatter only counts them. This is the fold of `count` of them, at
// least one, by doubling.
template <class S> KILN_INLINE typename S::Item repeated(const typename S::Args &a, typename S::index count) {
    typename S::Item power = element<S>(a, 0, 0);
    KILN_ROLLED for (; count % 2 == 0; count /= 2) power = S::combine(power, power);
    typename S::Item total = power;
    KILN_ROLLED while ((count /= 2) != 0) {
        power = S::combine(power, power);
        if (count % 2)
            total = S::combine(total, power);
    }
    return total;
}

// Spreads targets over 2^bits slots, whatever their stride.
template <class I> KILN_INLINE unsigned slot_of(I target, int bits) {
    return unsigned(target) * 0x9E3779B1U >> (32 - bits);
}

} // namespace kiln

// A cell holds one operand's total for one bin, in a scatter's table.
//
// A cell starts blank. Where the hardware has an atomic for the operator, blank is its neutral element. Other
// operators have none that kiln knows, so two patterns of the first word are set aside, for "blank" and for
// "locked". A total that happens to look like one is spilled: it goes straight to the result.
#pragma once
#include <kiln/array/updates.cuh>
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

template <class T, class Op> struct cell {
    using word = pick<(sizeof(T) > 4 && sizeof(T) <= 8), unsigned long long, unsigned>;
    static constexpr int count = (sizeof(T) + sizeof(word) - 1) / sizeof(word);
    static constexpr unsigned blank_mark = 0xFFB7A5C3U, locked_mark = blank_mark - 1;

    word at[count];

    KILN_INLINE static cell of(const T &value) {
        cell made = {};
        memcpy(&made, &value, sizeof value);
        return made;
    }

    KILN_INLINE T value() const {
        T held;
        memcpy((void *)&held, this, sizeof held);
        return held;
    }

    KILN_INLINE static word blank() {
        constexpr word sign = word(1) << (8 * sizeof(word) - 1), flip = is_signed_integer<T> ? sign : 0;
        if constexpr (!has_atomic<T, Op>)
            return blank_mark;
        else if constexpr (is_floating<T>)
            return sign; // -0.0
        else
            return is_same<Op, bit_and>   ? ~word(0)
                   : is_same<Op, minimum> ? ~flip
                   : is_same<Op, maximum> ? flip
                                          : 0;
    }

    KILN_INLINE bool is_blank() const { return at[0] == blank(); }

    KILN_INLINE bool looks_marked() const {
        if constexpr (has_atomic<T, Op> || sizeof(T) < 4)
            return false;
        else
            return __builtin_expect(at[0] == blank_mark || (count > 1 && at[0] == locked_mark), 0);
    }

    KILN_INLINE cell plus(T more) const {
        if (has_atomic<T, Op> || !is_blank())
            more = Op()(value(), more);
        return of(more);
    }

    template <class Spill> KILN_INLINE cell storable(Spill spill) const {
        cell stored = *this;
        if (looks_marked()) {
            spill(value());
            stored.at[0] = blank();
        }
        return stored;
    }

    template <class Spill> KILN_INLINE void add_alone(const T &more, Spill spill) {
        *this = plus(more).storable(spill);
    }

    // All accesses are atomic, since others may be under way. The first swap guesses that the cell is blank.
    template <class Spill> KILN_INLINE void add_shared(const T &more, Spill spill) {
        if constexpr (has_atomic<T, Op>) {
            apply_atomic<Op>((T *)at, more);
        } else if constexpr (count == 1 && is_same<Op, replace>) {
            atomicExch(at, of(more).storable(spill).at[0]);
        } else if constexpr (count == 1) {
            for (cell seen = {blank()};;) {
                const cell sum = seen.plus(more);
                const word expected = seen.at[0], wanted = sum.looks_marked() ? blank() : sum.at[0];
                if ((seen.at[0] = atomicCAS(at, expected, wanted)) == expected) {
                    sum.storable(spill);
                    return;
                }
            }
        } else {
            for (bool done = false; !done;) {
                cell seen;
                if ((seen.at[0] = atomicExch(at, locked_mark)) == locked_mark)
                    continue;
                __threadfence_block();
                for (int i = 1; i < count; i++)
                    seen.at[i] = atomicOr(at + i, 0U);
                seen.add_alone(more, spill);
                for (int i = 1; i < count; i++)
                    atomicExch(at + i, seen.at[i]);
                __threadfence_block();
                atomicExch(at, seen.at[0]);
                done = true;
            }
        }
    }
};

} // namespace kiln::gpu

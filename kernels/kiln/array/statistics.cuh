// The states that the named reductions fold.
#pragma once
#include <kiln/array/operators.cuh>

namespace kiln {

// The mean is kept as an offset from one of the elements, so that a large common part costs no precision.
template <class T, class, class, class> struct moments { T count, pivot, offset, squares; };

template <class M> struct make_moments {
    template <class T> KILN_INLINE M operator()(T value) const { return {1, value, -T(0), -T(0)}; }
};

// Chan's update. Where the counts are known at compile time, as among a thread's lanes, nothing is divided.
struct join_moments {
    template <class M> KILN_INLINE M operator()(const M &a, const M &b) const {
        auto count = a.count + b.count, share = b.count / count;
        auto gap = (b.pivot - a.pivot) + (b.offset - a.offset);
        return {count, a.pivot, a.offset + gap * share,
                (a.squares + b.squares) + gap * gap * (a.count * share)};
    }
};

struct variance_of {
    // An infinite element is in the pivot or the offset, and makes the result NaN.
    template <class M> KILN_INLINE auto operator()(const M &m) const {
        return m.squares / m.count + (m.pivot - m.pivot) + (m.offset - m.offset);
    }
};

template <class T, class I> struct ranked {
    T value;
    I place;
};

template <class R> struct make_ranked {
    template <class T, class I> KILN_INLINE R operator()(T value, I place) const { return {value, place}; }
};

// The first NaN wins, and else the first of the best.
template <bool Greatest> struct first_best {
    template <class R> KILN_INLINE R operator()(const R &a, const R &b) const {
        bool holds = Greatest ? a.value >= b.value : a.value <= b.value;
        bool stays = holds | (a.value != a.value);
        return {stays ? a.value : b.value, stays ? a.place : b.place};
    }
};

template <bool Greatest> struct best_in_any_order {
    template <class R> KILN_INLINE R operator()(const R &a, const R &b) const {
        bool in_order = a.place < b.place;
        return first_best<Greatest>()(choose()(in_order, a, b), choose()(in_order, b, a));
    }
};

} // namespace kiln

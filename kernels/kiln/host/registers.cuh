// Folds and scans within vector registers, for a built-in operator on plain numbers. The steps move numbers
// between lanes, which no compiler finds by itself, and masks take the place of a loop over the last few.
#pragma once
#include <kiln/host/loops.cuh>

namespace kiln::host {

// Items beyond the `count` that a call may read, or write.
constexpr int overrun = 32;

template <class S> struct registers {
    using Item = typename S::Item;
    using Number = decltype(Item::v0);
    using Place = signed_of<sizeof(Number)>;
    static constexpr int width = vector_bytes / sizeof(Number) < 16 ? vector_bytes / sizeof(Number) : 16;
    typedef Number Vector __attribute__((vector_size(width * sizeof(Number))));
    typedef Number Unaligned __attribute__((vector_size(sizeof(Vector)), aligned(1)));
    typedef Place Mask __attribute__((vector_size(sizeof(Vector))));

    KILN_INLINE static Vector load(const Item *items) { return *(const Unaligned *)items; }
    KILN_INLINE static Vector combine(Vector p, Vector q) { return S::Operator::of(p, q); }

    // Lane i gets `make(i)`.
    template <class V, class Make, int... I> KILN_INLINE static V each(Make make, numbers<I...>) {
        return V{make(I)...};
    }
    template <class V = Vector, class Make> KILN_INLINE static V each(Make make) {
        return each<V>(make, counting<width>());
    }

    KILN_INLINE static Vector all(Number number) {
        return each([=](int) { return number; });
    }

    template <int By> KILN_INLINE static Vector rotated(Vector v) {
        return each([&](int i) { return v[(i + By) & (width - 1)]; });
    }

    // The lanes that would be among the first `count`, if they were `further` on.
    KILN_INLINE static Mask first_lanes(int count, int further = 0) {
        return each<Mask>([=](int i) { return Place(i + further); }) <
               each<Mask>([=](int) { return Place(count); });
    }

    template <int Half = width / 2> KILN_INLINE static Item fold_lanes(Vector v, int count) {
        if constexpr (Half == 0)
            return {v[0]};
        else
            return fold_lanes<Half / 2>(first_lanes(count, Half) ? combine(v, rotated<Half>(v)) : v, count);
    }

    // In any order.
    KILN_INLINE static Item fold(const Item *items, int count) {
        Vector totals = load(items);
        int done = width;
        KILN_SERIAL for (; done + width < count; done += width) totals = combine(totals, load(items + done));
        totals = first_lanes(most(count - done, 0)) ? combine(totals, load(items + done)) : totals;
        return fold_lanes(totals, least(count, width));
    }

    template <int Reach = 1> KILN_INLINE static Vector scan_lanes(Vector v) {
        if constexpr (Reach == width)
            return v;
        else
            return scan_lanes<2 * Reach>(first_lanes(Reach) ? v : combine(rotated<-Reach>(v), v));
    }

    // Stores the items' scan, with `before` on the left unless it is null, and returns their own total.
    KILN_INLINE static Item scan(const Item *items, int count, const Item *before, Item *results) {
        Vector sums = scan_lanes(load(items));
        for (int done = 0;;) {
            *(Unaligned *)(results + done) = before ? combine(all(before->v0), sums) : sums;
            if ((done += width) >= count)
                return {sums[(count - 1) & (width - 1)]};
            sums = combine(all(sums[width - 1]), scan_lanes(load(items + done)));
        }
    }
};

} // namespace kiln::host

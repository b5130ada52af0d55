// A scatter on the CPU. Elements are made a batch at a time, in vector code, and then placed one by one.
//
// With few bins, each task fills a table of its own, and a second launch folds the tables into the result.
// With many, tasks update the result itself; but a task keeps the first targets that it meets to itself until
// its span ends. A crowded bin is likely among them, so cores do not fight over it, and its float sum does
// not grow by one small value at a time.
#pragma once
#include <kiln/array/updates.cuh>

namespace kiln::host {

template <class S> struct scatterer {
    using index = typename S::index;
    using Item = typename S::Item;
    using Element = typename S::Element;

    struct Filled {
        Item item;
        bool filled;
    };
    using Bin = pick<S::counts, unsigned, Filled>;

    const typename S::Args a; // a copy that no store can reach

    template <class Place> KILN_INLINE void each_element(index from, index to, Place place) const {
        if constexpr (S::width > 1) {
            for (; from + S::width <= to; from += S::width) {
                typename S::template Loaded<S::width> in;
                Element made[S::width];
                S::load(a, in, 0, from);
                S::compute(a, in, 0, from, made);
                if constexpr (S::prefetches)
                    for (const Element &e : made)
                        S::each_operand(
                            a, [&](auto, auto, auto *bins) { __builtin_prefetch(bins + e.target, 1); });
                for (const Element &e : made)
                    if (is_kept<S>(e))
                        place(e);
            }
        }
        for (; from < to; from++)
            if (const Element e = element<S>(a, 0, from); is_kept<S>(e))
                place(e);
    }

    KILN_INLINE static void add(Filled &bin, const Item &item) {
        if (__builtin_expect(bin.filled, 1))
            bin.item = S::combine(bin.item, item);
        else
            bin = {item, true};
    }

    KILN_INLINE Bin *table(index task) const { return (Bin *)((char *)a.tables + task * a.table_bytes); }

    KILN_INLINE void fill_table(Bin *bins, index from, index to) const {
        memset((void *)bins, 0, a.table_bytes);
        each_element(from, to, [&](const Element &e) {
            if constexpr (S::counts)
                bins[e.target]++;
            else
                add(bins[e.target], e);
        });
    }

    KILN_INLINE void fold_tables(index from, index to) const {
        if constexpr (S::counts) {
            for (index bin = from; bin < to; bin++) {
                index count = 0;
                for (index task = 0; task < a.table_count; task++)
                    count += table(task)[bin];
                if (count)
                    update_own_bin<S>(a, bin, repeated<S>(a, count));
            }
        } else {
            for (index apart = 1; apart < a.table_count; apart *= 2)
                for (index task = 0; task + apart < a.table_count; task += 2 * apart)
                    for (index bin = from; bin < to; bin++)
                        if (const Bin &other = table(task + apart)[bin]; other.filled)
                            add(table(task)[bin], other.item);
            for (index bin = from; bin < to; bin++)
                if (table(0)[bin].filled)
                    update_own_bin<S>(a, bin, table(0)[bin].item);
        }
    }

    KILN_INLINE void update(index target, const Item &item) const {
        if constexpr (S::alone)
            update_own_bin<S>(a, target, item);
        else
            update_bin<S>(a, target, item);
    }

    KILN_INLINE void update_result(index from, index to) const {
        if constexpr (S::slot_bits == 0) {
            each_element(from, to, [&](const Element &e) { update(e.target, e); });
        } else {
            index targets[1 << S::slot_bits];
            Item totals[1 << S::slot_bits];
            memset(targets, -1, sizeof targets);
            each_element(from, to, [&](const Element &e) {
                const unsigned slot = slot_of(e.target, S::slot_bits);
                if (targets[slot] == e.target)
                    totals[slot] = S::combine(totals[slot], e);
                else if (targets[slot] >= 0)
                    update(e.target, e);
                else
                    targets[slot] = e.target, totals[slot] = e;
            });
            for (int slot = 0; slot < 1 << S::slot_bits; slot++)
                if (targets[slot] >= 0)
                    update(targets[slot], totals[slot]);
        }
    }
};

template <class S> KILN_INLINE void scatter_to_result(const typename S::Args &a) {
    using index = typename S::index;
    const scatterer<S> s = {a};
    for (index from = index(blockIdx.x) * a.span; from < a.columns; from += index(gridDim.x) * a.span)
        s.update_result(from, least(from + a.span, a.columns));
}

template <class S> KILN_INLINE void scatter_to_tables(const typename S::Args &a) {
    using index = typename S::index;
    const scatterer<S> s = {a};
    const index from = index(blockIdx.x) * a.span;
    if (!a.folding)
        s.fill_table(s.table(blockIdx.x), from, least(from + a.span, a.columns));
    if (a.folding || a.table_count == 1)
        s.fold_tables(from, a.folding ? least(from + a.span, a.bins) : a.bins);
}

} // namespace kiln::host

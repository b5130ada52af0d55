// A scatter on the CPU. Elements are made a batch at a time, in vector code, and then placed one by one.
//
// With few bins, each task fills a table of its own, and a second launch folds the tables into the result.
// With many, tasks update the result itself; but a task keeps the first targets that it meets to itself until
// its span ends. A crowded bin is likely among them, so cores do not fight over it, and its float sum does
// not grow by one small value at a time.
#pragma once
#include <kiln/array/updates.cuh>
#include <kiln/host/lanes.cuh>

#define KILN_ANY_ORDER 1 // no task waits for a particular other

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

    static constexpr index dropped = -1, bad = -2;

    struct Batch {
        alignas(64) index targets[S::width]; // or `dropped` or `bad`
        items<S, S::width> values;
    };

    // Vector code cannot report a fault. So where only the scatter's own index can be bad, a batch is made
    // with nowhere to report to, and this says whether it was sound.
    KILN_INLINE bool make_batch(index from, Batch &batch) const {
        each_lane(
            0, S::width, [&](index i) __attribute__((flatten)) {
                typename S::Args muted = a;
                if constexpr (S::muted)
                    muted.fault = nullptr;
                typename S::template Loaded<1> in;
                Element made[1]; // not through kiln::element, whose copy would keep `keep` in memory
                S::load(muted, in, 0, from + i);
                S::compute(muted, in, 0, from + i, made);
                const Element &e = made[0];
                batch.targets[i] = e.keep ? e.target : e.sound ? dropped : bad;
                if constexpr (!S::counts)
                    batch.values.set(i, e);
            });
        index lowest = 0;
        for (int i = 0; i < S::width; i++)
            lowest = least(lowest, batch.targets[i]);
        return lowest != bad;
    }

    template <class Place> KILN_INLINE void each_element(index from, index to, Place place) const {
        if constexpr (S::width > 1) {
            Batch batch;
            KILN_SERIAL for (; from + S::width <= to && make_batch(from, batch); from += S::width) {
                if constexpr (S::prefetches)
                    for (const index target : batch.targets)
                        S::each_operand(
                            a, [&](auto, auto, auto *bins) { __builtin_prefetch(bins + target, 1); });
                // Packed without a branch, as masks are hard to predict.
                int kept[S::width], count = S::masked ? 0 : S::width;
                for (int i = 0; i < S::width && S::masked; i++) {
                    kept[count] = i;
                    count += batch.targets[i] >= 0;
                }
#pragma GCC unroll 4
                for (int k = 0; k < count; k++) {
                    const int i = S::masked ? kept[k] : k;
                    place(batch.targets[i], batch.values.get(i));
                }
            }
        }
        KILN_SERIAL for (; from < to; from++) if (const Element e = element<S>(a, 0, from); e.keep)
            place(e.target, e);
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
        each_element(from, to, [&](index target, const Item &item) {
            if constexpr (S::counts)
                bins[target]++;
            else
                add(bins[target], item);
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
            each_element(from, to, [&](index target, const Item &item) { update(target, item); });
        } else {
            index targets[1 << S::slot_bits];
            Item totals[1 << S::slot_bits];
            memset(targets, -1, sizeof targets);
            each_element(from, to, [&](index target, const Item &item) {
                const unsigned slot = slot_of(target, S::slot_bits);
                if (targets[slot] == target)
                    totals[slot] = S::combine(totals[slot], item);
                else if (targets[slot] >= 0)
                    update(target, item);
                else
                    targets[slot] = target, totals[slot] = item;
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

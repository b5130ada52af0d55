// A scan on the CPU. A tile is `width` rows by `span` columns. It is scanned by itself, and the total of the
// tiles before it goes on the left of each result, which keeps a float sum's error small. Here the tasks are
// chained: each takes one tile, and keeps it in the cache until it knows that total. scan_rows.cuh has the
// same brackets.
//
// An exclusive scan is an inclusive one of all columns but the last, whose results go one column further on.
#pragma once
#include <kiln/host/chain.cuh>
#include <kiln/host/registers.cuh>

namespace kiln::host {

template <class S> struct scanner {
    using index = typename S::index;
    using Item = typename S::Item;
    // A recurrence's product of factors starts afresh in each run. In a long one it decays to denormals,
    // which some processors take a hundred times as long over.
    static constexpr int run = sizeof(Item) <= 4 ? 64 : sizeof(Item) <= 32 ? 32 : 8;

    const typename S::Args a; // a copy that no store can reach
    index layer, top, count;  // the tile's rows start at `top` of this layer
    index from, to;

    KILN_INLINE scanner(const typename S::Args &args, index group, index tile)
        : a(args), layer(group / a.groups), top(group % a.groups * a.width),
          count(least(a.width, a.layer_rows - top)), from(tile * a.span),
          to(least(from + a.span, a.length - S::exclusive)) {}

    // Across the rows, the stage was lowered as lines of memory, one for each column of a layer, so that no
    // vector loop holds a division. Turning a reversed scan round is then the skeleton's job.
    KILN_INLINE index line(index column) const {
        return layer * a.length + (S::turned ? a.length - 1 - column : column);
    }
    KILN_INLINE static Item join(const Item &p, const Item &q) {
        return S::turned ? S::combine(q, p) : S::combine(p, q);
    }
    KILN_INLINE Item get(index i, index column) const {
        return S::across ? element<S>(a, line(column), top + i) : element<S>(a, top + i, column);
    }
    KILN_INLINE void give(index i, index column, const Item &result) const {
        finish_one<S>(a, S::across ? line(column) : top + i, S::across ? top + i : column, result);
    }

    template <int Steps, class Sink>
    KILN_INLINE void step_across(index column, Item *totals, Sink sink) const {
        const auto go_on = [&](index i, Item total) {
            sink(i, column, total);
            unrolled<Steps - 1>(
                [&](int k) { sink(i, column + k + 1, total = join(total, get(i, column + k + 1))); });
            assign(totals[i], total);
        };
        if (column == from)
            each_lane(0, count, [&](index i) { go_on(i, get(i, column)); });
        else
            each_lane(0, count, [&](index i) { go_on(i, join(totals[i], get(i, column))); });
    }

    // Each sweep hands `sink(i, column, value)` the tile's own scan, and leaves row i's total in totals[i].
    //
    // A store to `totals` must wait for the stores before it that miss the cache. With several steps between
    // two of them, those misses overlap.
    template <class Sink> KILN_INLINE void sweep_across(Item *totals, Sink sink) const {
        index column = from;
        if constexpr (S::steps > 1) {
            KILN_SERIAL for (; column + S::steps <= to; column += S::steps)
                step_across<S::steps>(column, totals, sink);
        }
        KILN_SERIAL for (; column < to; column++) step_across<1>(column, totals, sink);
    }

    template <class Sink> KILN_INLINE Item sweep_plainly(index i, index end, Sink sink) const {
        Item total = get(i, from);
        sink(i, from, total);
        for (index column = from + 1; column < end; column++)
            sink(i, column, total = join(total, get(i, column)));
        return total;
    }

    // Scans a run by itself, gives `sink` its results with `before` on their left, and returns its total. The
    // processor overlaps the serial part of one run with the next's.
    template <class Sink>
    KILN_INLINE Item sweep_run(index i, index start, const Item &before, Sink sink) const {
        Item sum;
        if constexpr (S::vectors) {
            Item items[run];
            for (int k = 0; k < run; k++)
                assign(items[k], get(i, start + k));
            sum = items[0];
#pragma GCC unroll 8
            for (int k = 1; k < run; k++)
                items[k] = sum = join(sum, items[k]);
#pragma GCC ivdep
            for (int k = 0; k < run; k++)
                sink(i, start + k, join(before, items[k]));
        } else {
            sum = get(i, start);
            sink(i, start, join(before, sum));
            for (int k = 1; k < run; k++)
                sink(i, start + k, join(before, sum = join(sum, get(i, start + k))));
        }
        return sum;
    }

    template <class Sink> KILN_INLINE Item sweep_in_runs(index i, Sink sink) const {
        index start = from + (to - from - 1) % run + 1;
        Item total = sweep_plainly(i, start, sink);
        for (; start < to; start += run)
            total = join(total, sweep_run(i, start, total, sink));
        return total;
    }

    template <class Sink> KILN_INLINE Item sweep_in_registers(index i, Sink sink) const {
        constexpr int batch = 256;
        KILN_IN_LINES(Item) items[batch], total;
        KILN_SERIAL for (index start = from; start < to; start += batch) {
            const int length = int(least<index>(batch, to - start));
            each_lane(0, length, [&](index k) { assign(items[k], get(i, start + k)); });
            const Item sum = registers<S>::scan(items, length, start > from ? &total : nullptr, items);
            total = start > from ? join(total, sum) : sum;
            each_lane(0, length, [&](index k) { sink(i, start + k, items[k]); });
        }
        return total;
    }

    template <class Sink> KILN_INLINE void sweep(Item *totals, Sink sink) const {
        if constexpr (S::across) {
            sweep_across(totals, sink);
        } else if constexpr (S::in_registers) {
            KILN_SERIAL for (index i = 0; i < count; i++) totals[i] = sweep_in_registers(i, sink);
        } else if (to - from <= run) {
            for (index i = 0; i < count; i++)
                totals[i] = sweep_plainly(i, to, sink);
        } else {
            for (index i = 0; i < count; i++)
                totals[i] = sweep_in_runs(i, sink);
        }
    }

    KILN_INLINE index place(index i, index column) const {
        return S::across ? (column - from) * count + i : i * a.span + column - from;
    }

    template <class Sink> KILN_INLINE void drain(const Item *kept, Sink sink) const {
        for (index outer = 0; outer < (S::across ? to - from : count); outer++) {
#pragma GCC ivdep
            for (index inner = 0; inner < (S::across ? count : to - from); inner++) {
                const index i = S::across ? inner : outer, column = from + (S::across ? outer : inner);
                sink(i, column, kept[place(i, column)]);
            }
        }
    }

    // Calls `source` with the sink that finishes the tile's results.
    template <class Source> KILN_INLINE void finish(const Item *carries, Source source) const {
        if (S::has_init || from > 0)
            source([&](index i, index column, const Item &value) {
                give(i, column + S::exclusive, join(carries[i], value));
            });
        else
            source([&](index i, index column, const Item &value) { give(i, column, value); });
    }

    KILN_INLINE void start(Item *carries) const {
        if constexpr (S::has_init) {
            for (index i = 0; i < count; i++) {
                carries[i] = start_one<S>(a, layer * a.layer_rows + top + i, 0);
                if (S::exclusive && from == 0)
                    give(i, 0, carries[i]);
            }
        }
    }
};

// There is one copy of this, so that a total has the same bits whoever works it out.
template <class S> __device__ __noinline__ void scan_tile(const typename S::Args &a, typename S::index task,
                                                          typename S::Item *kept, typename S::Item *totals) {
    using index = typename S::index;
    const scanner<S> s(a, task / a.tiles, task % a.tiles);
    typename S::Item sums[S::max_width];
    s.sweep(sums, [&](index i, index column, const auto &value) { assign(kept[s.place(i, column)], value); });
    memcpy((void *)totals, sums, s.count * sizeof *sums);
}

template <class S> KILN_INLINE void scan_chained(const typename S::Args &a) {
    using index = typename S::index;
    using Item = typename S::Item;
    const index task = blockIdx.x;
    const chain<Item> links = {(unsigned *)a.states, (Item *)a.posts, a.width};
    const scanner<S> s(a, task / a.tiles, task % a.tiles);
    KILN_IN_LINES(Item) kept[S::capacity], unwanted[S::capacity], carries[S::max_width], redone[S::max_width];
    scan_tile<S>(a, task, kept, links.totals(task));
    s.start(carries);
    links.look_back(task - task % a.tiles, s.count, carries, S::has_init, s.join, [&](index other) {
        scan_tile<S>(a, other, unwanted, redone);
        return redone;
    });
    s.finish(carries, [&](auto sink) { s.drain(kept, sink); });
}

} // namespace kiln::host

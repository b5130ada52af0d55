// A forward segmented scan on the CPU. Rows are cut into chunks, and a piece is the part of a segment that
// lies in one. A first launch folds each piece that goes on beyond its chunk, and a second scans all pieces.
//
// The row starts at the first offset. Offsets are clamped wherever they are used, and checked apart.
#pragma once
#include <kiln/array/pieces.cuh>
#include <kiln/array/segments.cuh>
#include <kiln/host/lanes.cuh>

#define KILN_ANY_ORDER 1 // no task waits for another

namespace kiln::host {

template <class S> struct segment_scanner {
    using index = typename S::index;
    using Item = typename S::Item;
    static constexpr int run = 128; // scanned by itself, which keeps a float sum's error small

    const typename S::Args a; // a copy that no store can reach
    const unsigned long long origin;
    index row;

    KILN_INLINE index start_of(index segment) const {
        return index(least<unsigned long long>(a.offsets[segment] - origin, a.columns));
    }

    KILN_INLINE index segment_at(index column) const {
        index low = 0, high = a.segments - 1;
        while (low < high) {
            const index middle = (low + high) / 2;
            if (start_of(middle + 1) <= column)
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    KILN_INLINE void check_offsets(index from, index to) const {
        for (index segment = from; segment < to; segment++)
            sound_segment()(a.fault, a.offsets[segment], a.offsets[segment + 1], 0, 0, a.whole_length, true);
    }

    // Hands `sink(column, value)` the scan of a run, and returns its total.
    template <class Sink> KILN_INLINE Item sweep(index from, index to, Sink sink) const {
        Item total = element<S>(a, row, from);
        sink(from, total);
        KILN_SERIAL for (index column = from + 1; column < to; column++)
            sink(column, total = S::combine(total, element<S>(a, row, column)));
        return total;
    }

    KILN_INLINE Item scan_run(index from, index to, const partial<S> &before) const {
        if (!S::has_init && !before.filled)
            return sweep(from, to,
                         [&](index column, const Item &sum) { finish_one<S>(a, row, column, sum); });
        Item previous = before.item;
        return sweep(from, to, [&](index column, const Item &sum) {
            const Item next = S::combine(before.item, sum);
            finish_one<S>(a, row, column, S::exclusive ? previous : next);
            previous = next;
        });
    }

    KILN_INLINE void scan_piece(index from, index to, const partial<S> &carry) const {
        partial<S> within = {};
        KILN_SERIAL for (; from < to; from += run) {
            partial<S> before = carry;
            before.add(within);
            within.add({scan_run(from, least<index>(from + run, to), before), true});
        }
    }

    KILN_INLINE partial<S> &tail(index chunk) const {
        return ((partial<S> *)a.tails)[row * a.chunks + chunk];
    }

    KILN_INLINE void fold_tail(index chunk) const {
        const index to = (chunk + 1) * a.span;
        partial<S> total = {};
        KILN_SERIAL for (index from = most(start_of(segment_at(to)), to - a.span); from < to; from += run)
            total.add({sweep(from, least<index>(from + run, to), [](index, const Item &) {}), true});
        tail(chunk) = total;
    }

    __attribute__((flatten)) KILN_INLINE void scan_chunk(index chunk) const {
        index from = chunk * a.span, segment = segment_at(from);
        const index to = least(from + a.span, a.columns);
        partial<S> init = {};
        if constexpr (S::has_init)
            init = {start_one<S>(a, row, 0), true};
        partial<S> carry = init;
        for (index earlier = start_of(segment) / a.span; earlier < chunk; earlier++)
            carry.add(tail(earlier));
        KILN_SERIAL for (; from < to && segment < a.segments; segment++, carry = init) {
            const index end = least(start_of(segment + 1), to);
            if (end - from > run)
                scan_piece(from, end, carry);
            else if (end > from)
                scan_run(from, end, carry);
            from = most(from, end);
        }
    }
};

template <class S> KILN_INLINE void scan_segments(const typename S::Args &a) {
    using index = typename S::index;
    const index task = blockIdx.x, chunk = task % a.chunks, top = task / a.chunks * a.rows_in_task;
    segment_scanner<S> scanner = {a, (unsigned long long)a.offsets[0], top};
    if (a.scanning) {
        const index share = a.segments / index(gridDim.x) + 1;
        scanner.check_offsets(task * share, least((task + 1) * share, a.segments));
    }
    for (; scanner.row < least(top + a.rows_in_task, a.rows); scanner.row++) {
        if (a.scanning)
            scanner.scan_chunk(chunk);
        else if (chunk + 1 < a.chunks)
            scanner.fold_tail(chunk);
    }
}

} // namespace kiln::host

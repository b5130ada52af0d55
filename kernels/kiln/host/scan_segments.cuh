// A forward segmented scan on the CPU. Rows are cut into chunks, and a piece is the part of a segment that
// lies in one. A first launch folds each piece that goes on beyond its chunk, and a second scans all pieces.
//
// The row starts at the first offset. Offsets are clamped wherever they are used, and checked apart.
#pragma once
#include <kiln/array/pieces.cuh>
#include <kiln/array/segments.cuh>
#include <kiln/host/lanes.cuh>
#include <kiln/host/registers.cuh>

#define KILN_ANY_ORDER 1 // no task waits for another

namespace kiln::host {

template <class S> struct segment_scanner {
    using index = typename S::index;
    using Item = typename S::Item;
    // The pieces in a batch are scanned by themselves, which keeps a float sum's error small.
    static constexpr int batch = S::in_registers ? 512 : 128;

    const typename S::Args a; // a copy that no store can reach
    const unsigned long long origin;
    index row;
    Item *items, *results; // of a batch, where the scan is in registers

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

    KILN_INLINE void begin_batch(index first, index to) const {
        if constexpr (S::in_registers)
            each_lane(0, to - first, [&](index i) { assign(items[i], element<S>(a, row, first + i)); });
    }

    KILN_INLINE void end_batch(index first, index to) const {
        if constexpr (S::in_registers)
            each_lane(0, to - first, [&](index i) { finish_one<S>(a, row, first + i, results[i]); });
    }

    // Hands `sink(column, value)` the scan of a piece, and returns its total.
    template <class Sink> KILN_INLINE Item sweep(index from, index to, Sink sink) const {
        Item total = element<S>(a, row, from);
        sink(from, total);
        KILN_SERIAL for (index column = from + 1; column < to; column++)
            sink(column, total = S::combine(total, element<S>(a, row, column)));
        return total;
    }

    // Scans a piece of the batch that starts at `first`, with `before` on the left, and returns its own
    // total.
    KILN_INLINE Item scan_piece(index first, index from, index to, const partial<S> &before) const {
        const bool is_carried = S::has_init || before.filled;
        if constexpr (S::in_registers) {
            if (S::exclusive)
                results[from - first] = before.item;
            return registers<S>::scan(items + (from - first), int(to - from),
                                      is_carried ? &before.item : nullptr,
                                      results + (from - first) + S::exclusive);
        } else if (!is_carried) {
            return sweep(from, to,
                         [&](index column, const Item &sum) { finish_one<S>(a, row, column, sum); });
        } else {
            Item previous = before.item;
            return sweep(from, to, [&](index column, const Item &sum) {
                const Item next = S::combine(before.item, sum);
                finish_one<S>(a, row, column, S::exclusive ? previous : next);
                previous = next;
            });
        }
    }

    KILN_INLINE partial<S> &tail(index chunk) const {
        return ((partial<S> *)a.tails)[row * a.chunks + chunk];
    }

    KILN_INLINE void fold_tail(index chunk) const {
        const index to = (chunk + 1) * a.span;
        partial<S> total = {};
        KILN_SERIAL for (index from = most(start_of(segment_at(to)), to - a.span); from < to; from += batch) {
            const index end = least<index>(from + batch, to);
            begin_batch(from, end);
            if constexpr (S::in_registers)
                total.add({registers<S>::fold(items, int(end - from)), true});
            else
                total.add({sweep(from, end, [](index, const Item &) {}), true});
        }
        tail(chunk) = total;
    }

    __attribute__((flatten)) KILN_INLINE void scan_chunk(index chunk) const {
        index segment = segment_at(chunk * a.span);
        partial<S> init = {};
        if constexpr (S::has_init)
            init = {start_one<S>(a, row, 0), true};
        partial<S> carry = init, within = {}; // the segment's part before this chunk, and in it so far
        for (index earlier = start_of(segment) / a.span; earlier < chunk; earlier++)
            carry.add(tail(earlier));

        const index last = least((chunk + 1) * a.span, a.columns);
        KILN_SERIAL for (index first = chunk * a.span; first < last; first += batch) {
            const index to = least<index>(first + batch, last);
            begin_batch(first, to);
            partial<S> before = carry;
            before.add(within);
            KILN_SERIAL for (index from = first; from < to;) {
                const index end = segment + 1 < a.segments ? least(start_of(segment + 1), to) : to;
                if (end > from) {
                    const Item total = scan_piece(first, from, end, before);
                    if (end == to)
                        within.add({total, true});
                    from = end;
                }
                if (end < to)
                    segment++, before = carry = init, within = {};
            }
            end_batch(first, to);
        }
    }
};

template <class S> KILN_INLINE void scan_segments(const typename S::Args &a) {
    using index = typename S::index;
    const index task = blockIdx.x, chunk = task % a.chunks, top = task / a.chunks * a.rows_in_task;
    constexpr int room = S::in_registers ? segment_scanner<S>::batch + overrun : 1;
    KILN_IN_LINES(typename S::Item) items[room] = {}, results[room];
    segment_scanner<S> scanner = {a, (unsigned long long)a.offsets[0], top, items, results};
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

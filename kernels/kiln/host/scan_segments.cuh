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
    // A batch is made and finished in vector loops. Its pieces are scanned by themselves, which keeps a float
    // sum's error small.
    static constexpr int batch = S::in_registers ? 512 : 128, room = batch + 32 * S::in_registers + 1;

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

    KILN_INLINE void make(index from, index to, Item *items) const {
        each_lane(0, to - from, [&](index i) { assign(items[i], element<S>(a, row, from + i)); });
    }

    // Stores the items' scan, with `before` on the left unless it is null, and returns their own total.
    KILN_INLINE static Item scan(const Item *items, int count, const Item *before, Item *results) {
        if constexpr (S::in_registers) {
            return registers<S>::scan(items, count, before, results);
        } else {
            Item total = items[0];
            results[0] = before ? S::combine(*before, total) : total;
            KILN_SERIAL for (int i = 1; i < count; i++) {
                total = S::combine(total, items[i]);
                results[i] = before ? S::combine(*before, total) : total;
            }
            return total;
        }
    }

    KILN_INLINE partial<S> &tail(index chunk) const {
        return ((partial<S> *)a.tails)[row * a.chunks + chunk];
    }

    KILN_INLINE void fold_tail(index chunk, Item *items, Item *results) const {
        const index to = (chunk + 1) * a.span;
        partial<S> total = {};
        KILN_SERIAL for (index from = most(start_of(segment_at(to)), to - a.span); from < to; from += batch) {
            const int count = int(least<index>(batch, to - from));
            make(from, from + count, items);
            total.add({scan(items, count, nullptr, results), true});
        }
        tail(chunk) = total;
    }

    KILN_INLINE void scan_chunk(index chunk, Item *items, Item *results) const {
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
            make(first, to, items);
            partial<S> before = carry;
            before.add(within);
            KILN_SERIAL for (index from = first; from < to;) {
                const index end = segment + 1 < a.segments ? least(start_of(segment + 1), to) : to;
                if (end > from) {
                    if (S::exclusive)
                        results[from - first] = before.item;
                    const Item total = scan(items + (from - first), int(end - from),
                                            S::has_init || before.filled ? &before.item : nullptr,
                                            results + (from - first) + S::exclusive);
                    if (end == to)
                        within.add({total, true});
                    from = end;
                }
                if (end < to)
                    segment++, before = carry = init, within = {};
            }
            each_lane(0, to - first, [&](index i) { finish_one<S>(a, row, first + i, results[i]); });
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
    typename S::Item items[segment_scanner<S>::room] = {}, results[segment_scanner<S>::room];
    for (; scanner.row < least(top + a.rows_in_task, a.rows); scanner.row++) {
        if (a.scanning)
            scanner.scan_chunk(chunk, items, results);
        else if (chunk + 1 < a.chunks)
            scanner.fold_tail(chunk, items, results);
    }
}

} // namespace kiln::host

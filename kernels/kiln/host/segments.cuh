// A segmented fold on the CPU. A task takes one chunk of a long row (see pieces.cuh), or several short rows.
// The last of a row's tasks to finish joins their loose ends, in order.
#pragma once
#include <kiln/array/pieces.cuh>
#include <kiln/host/lanes.cuh>
#include <kiln/host/registers.cuh>

#define KILN_ANY_ORDER 1 // no task waits for another

namespace kiln::host {

// Folds the items that it is given in a balanced tree.
template <class S> struct cascade {
    typename S::Item pending[40];
    int depth = 0;
    unsigned long long count = 0;

    KILN_INLINE void add(typename S::Item item) {
        for (unsigned long long carries = count++; carries & 1; carries >>= 1)
            item = S::combine(pending[--depth], item);
        pending[depth++] = item;
    }

    // Leaves it empty.
    KILN_INLINE partial<S> take() {
        if (count == 0)
            return {};
        typename S::Item item = pending[--depth];
        while (depth > 0)
            item = S::combine(pending[--depth], item);
        count = 0;
        return {item, true};
    }
};

// Folds pieces of one row that are not empty.
template <class S> struct plain_pieces {
    using index = typename S::index;
    using Item = typename S::Item;
    static constexpr int width = S::width, leaf = 32 * width;

    const typename S::Args &a;
    index row;

    KILN_INLINE void make(index column, Item (&items)[width]) const {
        typename S::template Loaded<width> in;
        S::load(a, in, row, column);
        S::compute(a, in, row, column, items);
    }

    // In any order, halves fold onto each other as vectors. In order, neighbours do.
    template <int Count> KILN_INLINE static Item fold_lanes(const Item *items) {
        if constexpr (Count == 1) {
            return items[0];
        } else if constexpr (S::commutative) {
            Item halved[Count / 2];
            for (int i = 0; i < Count / 2; i++)
                halved[i] = S::merge(items[i], items[i + Count / 2]);
            return fold_lanes<Count / 2>(halved);
        } else {
            return S::combine(fold_lanes<Count / 2>(items), fold_lanes<Count / 2>(items + Count / 2));
        }
    }

    KILN_INLINE Item fold_runs(index from, index to) const {
        Item totals[width] = {};
        Item total = {};
        if constexpr (S::commutative)
            make(from, totals);
        for (index column = from + S::commutative * width; column < to; column += width) {
            Item items[width];
            make(column, items);
            if constexpr (S::commutative) {
#pragma GCC unroll 1
                for (int i = 0; i < width; i++)
                    totals[i] = S::merge(totals[i], items[i]);
            } else {
                const Item run = fold_lanes<width>(items);
                total = column == from ? run : S::combine(total, run);
            }
        }
        return S::commutative ? fold_lanes<width>(totals) : total;
    }

    KILN_INLINE Item fold(index from, index to) const {
        Item total;
        if (to - from < width) {
            total = element<S>(a, row, from++);
        } else {
            cascade<S> leaves;
            for (const index end = to - (to - from) % width; from < end;
                 from = least<index>(from + leaf, end))
                leaves.add(fold_runs(from, least<index>(from + leaf, end)));
            total = leaves.take().item;
        }
        KILN_SERIAL for (; from < to; from++) total = S::combine(total, element<S>(a, row, from));
        return total;
    }
};

// The same in registers. Elements are made a batch at a time, whatever segments they are in, so that no wrong
// guess at a segment's end holds up the loads. None is made from `limit` on.
template <class S> struct batched_pieces {
    using index = typename S::index;
    using Item = typename S::Item;
    static constexpr int batch = 512;

    const typename S::Args &a;
    index row, limit;
    Item *held;
    index held_from = 0, held_to = 0;

    KILN_INLINE void hold(index from) {
        held_from = from;
        held_to = least<index>(from - from % batch + batch, limit);
        each_lane(0, held_to - from, [&](index i) { assign(held[i], element<S>(a, row, from + i)); });
    }

    KILN_INLINE Item fold(index from, index to) {
        if (from >= held_from && to <= held_to)
            return registers<S>::fold(held + (from - held_from), int(to - from));
        cascade<S> leaves;
        KILN_SERIAL for (limit = most(limit, to); from < to; from = held_to) {
            if (from < held_from || from >= held_to)
                hold(from);
            leaves.add(registers<S>::fold(held + (from - held_from), int(least(to, held_to) - from)));
        }
        return leaves.take().item;
    }
};

template <class S> struct segment_folder {
    using index = typename S::index;
    using Segments = segments<S>;

    const typename S::Args a; // a copy that no store can reach
    index row;

    KILN_INLINE index ends_before(index place) const {
        index low = 0, high = a.segments;
        while (low < high) {
            const index middle = (low + high) / 2;
            if (Segments::place_of_end(a, middle) < place)
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    __attribute__((flatten)) KILN_INLINE loose_ends<S> fold_chunk(index chunk, typename S::Item *held) const {
        const index from = chunk * a.span, to = from + a.span;
        const index first = chunk ? ends_before(from) : 0;
        const index open = chunk + 1 < a.chunks ? ends_before(to) : a.segments;
        const index low = most<index>(from - first, 0), high = least(to - open, a.columns);
        auto pieces = [&] {
            if constexpr (S::in_registers)
                return batched_pieces<S>{a, row, least(high, Segments::start_of(a, a.segments)), held};
            else
                return plain_pieces<S>{a, row};
        }();
        loose_ends<S> ends = {{}, {}, first < open ? first : -1};
        for (index segment = first; segment <= open && segment < a.segments; segment++) {
            const auto begin = a.offsets[segment], end = a.offsets[segment + 1];
            if (!Segments::check(a, begin, end))
                continue;
            const index start = most(index(begin), low), stop = least(index(end), high);
            const partial<S> piece = start < stop ? partial<S>{pieces.fold(start, stop), true} : partial<S>{};
            if (segment == open)
                ends.tail = piece;
            else if (segment == first && chunk > 0)
                ends.head = piece;
            else
                Segments::finish(a, row, segment, piece);
        }
        return ends;
    }

    KILN_INLINE void join(const loose_ends<S> *ends) const {
        cascade<S> pieces;
        for (index chunk = 0; chunk < a.chunks; chunk++) {
            if (chunk > 0 && ends[chunk].segment >= 0) {
                partial<S> whole = pieces.take();
                whole.add(ends[chunk].head);
                Segments::finish(a, row, ends[chunk].segment, whole);
            }
            if (ends[chunk].tail.filled)
                pieces.add(ends[chunk].tail.item);
        }
    }
};

template <class S> KILN_INLINE void fold_segments(const typename S::Args &a) {
    using index = typename S::index;
    const index chunk = index(blockIdx.x) % a.chunks,
                first_row = index(blockIdx.x) / a.chunks * a.rows_in_task;
    KILN_IN_LINES(typename S::Item) held[S::in_registers ? batched_pieces<S>::batch + overrun : 1] = {};
    segment_folder<S> folder = {a, first_row};
    for (; folder.row < least(first_row + a.rows_in_task, a.rows); folder.row++) {
        const loose_ends<S> ends = folder.fold_chunk(chunk, held);
        if (a.chunks == 1)
            continue;
        loose_ends<S> *all = (loose_ends<S> *)a.ends + folder.row * a.chunks;
        index *arrivals = (index *)a.arrivals + folder.row;
        all[chunk] = ends;
        if (__atomic_add_fetch(arrivals, 1, __ATOMIC_ACQ_REL) == a.chunks) {
            *arrivals = 0;
            folder.join(all);
        }
    }
}

} // namespace kiln::host

// A scan in one pass, for any shape.
//
// A block brings a tile into shared memory with coalesced loads. The tile has `width` rows side by side, its
// slots, and each slot's columns are dealt in runs to its threads, the strands. A thread folds its run,
// learns what lies before it from the block and from the chain, and scans the run in place.
//
// Where few rows lie side by side, the tile is `flat`: a plain range of the array, so that the accesses are
// wide and aligned whatever the extents. Its columns then run on through all outer rows, and the scan
// restarts at each multiple of `length`. Otherwise the tile is cut from a strip of rows. There is no neutral
// element: where a total starts follows from positions alone.
#pragma once
#include <kiln/gpu/bulky.cuh>
#include <kiln/gpu/chain.cuh>

namespace kiln::gpu {

template <class S> struct scanner {
    using index = typename S::index;
    using Item = typename S::Item;
    using Run = Item[S::lanes];

    const typename S::Args &a;
    Item *items;
    int thread, width, strands, slot, strand;
    int tile, strip;
    index first_column;
    int columns; // of the tile

    KILN_INLINE int over_width(int n) const { return S::max_width == 1 ? n : int(index(n) / a.width); }

    KILN_INLINE scanner(const typename S::Args &args, Item *shared) : a(args), items(shared) {
        thread = threadIdx.x;
        width = S::max_width == 1 ? 1 : int(a.width.value);
        strands = S::max_width == 1 ? S::workers : int(a.strands);
        strand = over_width(thread);
        slot = thread - strand * width;
        tile = S::flat ? blockIdx.x : int(index(blockIdx.x) / a.strips);
        strip = S::flat ? 0 : blockIdx.x - tile * int(a.strips.value);
        first_column = index(tile) * strands * S::run;
        columns = int(least<index>(a.all_columns - first_column, strands * S::run));
    }

    // ---- Between memory and the tile ----

    // A thread's lanes lie at `place` in the tile, and each step moves on by `stride`. The columns are those
    // of the stage, from `origin`; they move by `column_stride`, and `last` is the last that exists.
    struct Path {
        int place, stride;
        index row, origin;
        int column, column_stride, last;
        bool exists;
    };

    KILN_INLINE Path path() const {
        const int place = thread * S::lanes;
        if constexpr (S::flat) {
            const int stride = S::workers * S::lanes, last = (columns * width & -S::lanes) - S::lanes;
            return {place, stride, 0,    first_column * width,
                    place, stride, last, thread < S::workers && last >= 0};
        } else {
            const int column = over_width(place);
            const index row = index(strip) * width + place - column * width;
            return {place,  strands * width * S::lanes, row,         first_column,
                    column, strands * S::lanes,         columns - 1, strand < strands && row < a.rows};
        }
    }

    // The element that this thread takes of those that make no whole vector, or -1.
    KILN_INLINE int leftover() const {
        return S::flat && thread < columns * width % S::lanes ? (columns * width & -S::lanes) + thread : -1;
    }

    // Steps past the end repeat the last one, so that no branch parts the loads.
    KILN_INLINE void bring_in() const {
        const Path p = path();
        KILN_ROLLED for (int step = 0; step < S::steps && p.exists; step += S::unroll) {
            const auto column = [&](int u) {
                return p.origin + least(p.column + (step + u) * p.column_stride, p.last);
            };
            typename S::template Loaded<S::lanes> in[S::unroll];
            KILN_UNROLL for (int u = 0; u < S::unroll; u++) S::load(a, in[u], p.row, column(u));
            KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
                Run made;
                S::compute(a, in[u], p.row, column(u), made);
                store_run(items + p.place + (step + u) * p.stride, made);
            }
        }
        __syncthreads();
        if (S::lanes > 1 && S::flat && columns * width % S::lanes) {
            if (leftover() >= 0)
                items[leftover()] = element<S>(a, 0, p.origin + leftover());
            __syncthreads();
        }
    }

    KILN_INLINE void send_out() const {
        const Path p = path();
        __syncthreads();
        if (p.exists) {
#pragma unroll S::finish_unroll
            for (int column = p.column, place = p.place; column <= p.last; column += p.column_stride) {
                Run results;
                load_run(results, items + place);
                S::finish(a, p.row, p.origin + column, results);
                place += p.stride;
            }
        }
        if (S::lanes > 1 && leftover() >= 0)
            finish_one<S>(a, 0, p.origin + leftover(), items[leftover()]);
    }

    // ---- Within the tile, whose own columns these are ----

    // Where the row of a column starts, or -1 if that is before the tile.
    KILN_INLINE int head_of(int column) const {
        if constexpr (S::restarts)
            return int(most<index>(column - (first_column + column) % a.length, -1));
        else
            return tile == 0 ? 0 : -1;
    }

    KILN_INLINE Item init_at(int column) const {
        const index outer = S::restarts ? (first_column + column) / a.length : strip,
                    row = outer * width + slot;
        return start_one<S>(a, S::flat && S::reversed ? a.all_rows - 1 - row : row, 0);
    }

    KILN_INLINE Item &item(int column) const { return items[column * width + slot]; }

    // The total since the last head. `head` is that of the last column.
    KILN_INLINE Item fold_run(int from, int to, int head) const {
        const int start = most(from, head);
        Item total = item(start);
        if constexpr (S::has_init)
            if (head >= from)
                total = S::combine(init_at(head), total);
#pragma unroll S::run_unroll
        for (int column = start + 1; column < to; column++)
            total = S::combine(total, item(column));
        return total;
    }

    // `head` is that of the first column; unless it is that column, `total` is all before it.
    KILN_INLINE void scan_run(int from, int to, int head, Item total) const {
        const int length = int(least<index>(a.length.value, S::run));
        int next_head = head == from ? from : -1;
        if (S::restarts && head != from)
            next_head = from + int(least<index>(a.length.value - (first_column + from) % a.length, S::run));
        const auto take = [&](int column, bool starts) {
            const Item element = item(column);
            if constexpr (S::has_init)
                if (starts)
                    total = init_at(column);
            if (S::exclusive)
                item(column) = total;
            if (starts && !S::has_init)
                total = element;
            else
                total = S::combine(total, element);
            if (!S::exclusive)
                item(column) = total;
            next_head += starts ? length : 0;
        };
        take(from, next_head == from);
#pragma unroll S::run_unroll
        for (int column = from + 1; column < to; column++)
            take(column, S::restarts && column == next_head);
    }

    // The first thread of this slot whose run comes after a head or holds it.
    KILN_INLINE int thread_at(int head) const { return most(head, 0) / S::run * width + slot; }

    KILN_INLINE Item scan_warp(Item total, bool filled, int lowest) const {
        const int reach = least(thread % warp_size, thread - lowest);
        KILN_ROLLED for (int distance = width; distance < least(S::workers, warp_size); distance *= 2) {
            const Item earlier = shuffle_up(total, distance);
            if (filled && distance <= reach)
                total = S::combine(earlier, total);
        }
        return total;
    }

    // The total of this slot's threads from `lowest` to `last`, from each warp's scan.
    KILN_INLINE Item fold_warps(const Item *sums, int lowest, int last) const {
        Item total = sums[last];
        KILN_ROLLED while ((last -= (over_width(last % warp_size) + 1) * width) >= lowest) total =
            S::combine(sums[last], total);
        return total;
    }
};

template <class Stage, class S = fitted<Stage>> KILN_INLINE void scan(const typename S::Args &a) {
    using index = typename S::index;
    using Item = typename S::Item;
    __shared__ room_for<Item[S::steps * S::lanes * S::workers]> items;
    __shared__ room_for<Item[S::workers]> sums;
    const scanner<S> s(a, items.get());
    await_inputs();
    s.bring_in();

    const int from = s.strand * S::run, to = least(from + S::run, s.columns);
    const int width = S::flat ? s.width : int(least<index>(s.width, a.rows - index(s.strip) * s.width));
    const bool filled = from < to && s.slot < width;
    const int head = s.head_of(from), last_head = s.head_of(to - 1);
    Item total = {};
    if (filled)
        total = s.fold_run(from, to, last_head);
    const Item in_warp = s.scan_warp(total, filled, s.thread_at(last_head));
    if (filled)
        sums.get()[s.thread] = in_warp;
    __syncthreads();

    const bool follows = filled && s.strand > 0 && head < from;
    Item before = {};
    if (follows)
        before = s.fold_warps(sums.get(), s.thread_at(head), s.thread - s.width);
    if (follows && last_head < from)
        total = S::combine(before, total);

    // Slots without a row take no part in the chain.
    const int strand = s.slot < width ? s.strand : s.strands;
    chain<S, Item, S> links = {(unsigned long long *)a.posts,
                               s.tile,
                               int(a.tiles),
                               s.strip,
                               S::flat ? 1 : int(a.strips.value),
                               s.width,
                               s.slot,
                               strand,
                               s.strands};
    if constexpr (S::restarts)
        links.first = s.head_of(0) == 0 ? s.tile : int((s.first_column - s.first_column % a.length) / a.span);
    const bool continues = s.tile + 1 < a.tiles && s.head_of(s.columns) < s.columns;
    links.look_back(total, continues, s.head_of(s.columns - 1) >= 0, before, follows, filled && head < 0);

    const unsigned ticket = links.arrive(0);
    if (filled)
        s.scan_run(from, to, head, before);
    s.send_out();
    links.leave(ticket);
}

// Takes `lanes` rows through the next `unroll` columns. Those are summed apart, for a float sum's accuracy.
template <class S> KILN_INLINE void advance_rows(const typename S::Args &a, typename S::index row,
                                                 typename S::index start,
                                                 typename S::Item (&totals)[S::lanes]) {
    typename S::template Loaded<S::lanes> in[S::unroll];
    KILN_UNROLL for (int u = 0; u < S::unroll; u++) S::load(a, in[u], row, least(start + u, a.columns - 1));
    typename S::Item before[S::lanes], sums[S::lanes], made[S::lanes];
    KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
        if (u > 0 && start + u >= a.columns)
            return;
        S::compute(a, in[u], row, start + u, made);
        if (S::exclusive)
            S::finish(a, row, start + u, totals);
        KILN_UNROLL for (int i = 0; i < S::lanes; i++) {
            if (u == 0)
                before[i] = totals[i], sums[i] = made[i];
            else
                sums[i] = S::combine(sums[i], made[i]);
            totals[i] = sums[i];
            if (S::has_init || start > 0)
                totals[i] = S::combine(before[i], sums[i]);
        }
        if (!S::exclusive)
            S::finish(a, row, start + u, totals);
    }
}

// Where rows are short and many lie side by side, a thread scans `lanes` of them from end to end. Warps keep
// in step, so that the two halves of a sector that they share reach the cache together.
template <class Stage, class S = fitted<Stage>> KILN_INLINE void scan_across(const typename S::Args &a) {
    using index = typename S::index;
    const index row = (index(blockIdx.x) * S::threads + index(threadIdx.x)) * S::lanes;
    await_inputs();
    typename S::Item totals[S::lanes] = {};
    if constexpr (S::has_init)
        if (row < a.rows)
            S::start(a, row, 0, totals);
    KILN_ROLLED for (index start = 0; start < a.columns; start += S::unroll) {
        __syncthreads();
        if (row < a.rows)
            advance_rows<S>(a, row, start, totals);
    }
}

} // namespace kiln::gpu

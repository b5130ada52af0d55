// A segmented fold, in one launch. A warp takes one chunk of a row (see pieces.cuh) and needs no other warp.
//
// It steps through the chunk's elements a window at a time, with a run of neighbours in each lane. It marks
// where pieces begin, scans the window so that totals restart there, and then gives each lane one piece that
// ends in the window, whose total is the scan at its last element. The last of 32 neighbouring chunks to
// arrive joins their loose ends, level by level, so the brackets depend on the offsets alone.
#pragma once
#include <kiln/array/pieces.cuh>
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

// An inclusive scan of the lanes' values that restarts at the lanes in `starts`.
template <class T, class Combine> KILN_INLINE T scan_restarting(T value, unsigned starts, Combine combine) {
    const int lane = threadIdx.x % warp_size;
    const int reach = __clz((starts | 1) << (warp_size - 1 - lane)); // lanes back to the latest start
    const auto step = [&](int distance) {
        const T earlier = shuffle_up(value, distance);
        if (distance <= reach)
            value = combine(earlier, value);
    };
    if constexpr (sizeof(T) <= 8) {
        KILN_UNROLL for (int distance = 1; distance < warp_size; distance *= 2) step(distance);
    } else {
        KILN_ROLLED for (int distance = 1; distance < warp_size; distance *= 2) step(distance);
    }
    return value;
}

template <class S> struct segment_folder {
    using index = typename S::index;
    using Item = typename S::Item;
    using Segments = segments<S>;
    using offset = typename Segments::offset;
    using Ends = loose_ends<S>;
    static constexpr int run = S::lanes, window = warp_size * run;

    struct Shared {
        words_of<Item> scanned[run][warp_size];
        unsigned starts[warp_size];
    };

    struct Bounds {
        offset begin, end;
    };

    const typename S::Args &a;
    Shared &shared;
    const int lane;
    const index row, chunk;
    index next, open;         // the first segment not yet done, and the one that goes on beyond the chunk
    index low, high;          // the chunk's elements
    index covered, uncovered; // the elements that lie in any segment

    // Each half of the warp searches for one end of the chunk, in 16 ways at a time.
    KILN_INLINE void find_chunk() {
        constexpr int ways = warp_size / 2;
        covered = Segments::start_of(a, 0);
        uncovered = Segments::start_of(a, a.segments);
        const index place = (chunk + lane / ways) * a.span;
        index before = chunk + lane / ways == a.chunks.value ? a.segments : 0;
        index unknown = place == 0 ? 0 : a.segments - before;
        KILN_ROLLED while (__any_sync(whole_warp, unknown > 0)) {
            const index step = (unknown + ways - 1) / ways, probe = (lane % ways + 1) * step - 1;
            const bool passed = probe < unknown && Segments::place_of_end(a, before + probe) < place;
            const unsigned votes = __ballot_sync(whole_warp, passed) >> (lane & ways) & 0xFFFF;
            const index skipped = (__ffs(~votes) - 1) * step;
            before += skipped;
            unknown = most<index>(least(step - 1, unknown - skipped), 0);
        }
        next = __shfl_sync(whole_warp, before, 0);
        open = __shfl_sync(whole_warp, before, ways);
        low = least(most(chunk * a.span - next, covered), a.columns);
        high = most(least((chunk + 1) * a.span - open, uncovered), low);
    }

    KILN_INLINE Bounds bounds_of(index segment) const {
        return {a.offsets[least(segment, a.segments)], a.offsets[least(segment + 1, a.segments)]};
    }

    KILN_INLINE index in_chunk(offset at) const { return most(Segments::clamped(at, high), low); }

    // Whether the runs that matter lie wholly in segments. Lanes beyond them repeat the last.
    KILN_INLINE bool is_regular(index start) const {
        return low < high &&
               (run == 1 ||
                (start >= covered && ((least<index>(start + window, high) + run - 1) & -run) <= uncovered));
    }

    KILN_INLINE index column_in(index start) const {
        return least<index>(run == 1 ? most<index>(start + lane, low) : start + lane * run,
                            (high - 1) & -run);
    }

    KILN_INLINE void make_items(const typename S::template Loaded<run> &in, index start,
                                Item (&items)[run]) const {
        if (run == 1 || is_regular(start)) {
            S::compute(a, in, row, column_in(start), items);
        } else {
            KILN_ROLLED for (int i = 0; i < run; i++) shared.scanned[i][lane] = to_words(
                element<S>(a, row, least<index>(most<index>(start + lane * run + i, low), high - 1)));
            KILN_UNROLL for (int i = 0; i < run; i++) items[i] = from_words(shared.scanned[i][lane]);
        }
    }

    // A bit for each of this lane's elements with which a piece begins.
    KILN_INLINE unsigned mark_starts(index start, Bounds bounds) const {
        KILN_ROLLED for (index segment = next + lane;; bounds = bounds_of(segment += warp_size)) {
            const index at = in_chunk(bounds.begin) - start;
            const bool is_here = segment <= open && at < window;
            if (is_here && at >= 0)
                atomicOr(&shared.starts[unsigned(at) / run], 1U << unsigned(at) % run);
            if (!__all_sync(whole_warp, is_here && in_chunk(bounds.end) - start < window))
                break;
        }
        __syncwarp();
        const unsigned starts = shared.starts[lane];
        shared.starts[lane] = 0;
        return starts;
    }

    // Scans each lane's run into shared memory, and returns the total that leads up to the run. `carry` is
    // the one that leads up to the window, and then to the next.
    KILN_INLINE Item scan_window(Item (&items)[run], unsigned starts, Item &carry, bool has_carry) const {
        KILN_UNROLL for (int i = 0; i < run; i++) {
            if (i > 0 && !(starts >> i & 1))
                items[i] = S::combine(items[i - 1], items[i]);
            shared.scanned[i][lane] = to_words(items[i]);
        }
        const unsigned restarts = __ballot_sync(whole_warp, starts != 0);
        Item total = scan_restarting(items[run - 1], restarts,
                                     [](const Item &p, const Item &q) { return S::combine(p, q); });
        if (has_carry && restarts << (warp_size - 1 - lane) == 0)
            total = S::combine(carry, total);
        Item lead = shuffle_from(total, (lane - 1) & (warp_size - 1));
        const Item last = lead; // in lane 0
        if (lane == 0)
            lead = carry;
        carry = shuffle_from(last, 0);
        __syncwarp();
        return lead;
    }

    KILN_INLINE void deliver(index segment, const partial<S> &piece, index first, Ends *ends) const {
        if (segment != open && (segment != first || chunk == 0))
            Segments::finish(a, row, segment, piece);
        else if (a.chunks.value > 1)
            (segment == open ? ends->tail : ends->head) = piece;
    }

    KILN_INLINE void end_pieces(index start, Bounds bounds, const Item &lead, index first, Ends *ends) {
        KILN_ROLLED for (;; bounds = bounds_of(next + lane)) {
            const index segment = next + lane, begin = in_chunk(bounds.begin) - start;
            const index end = (segment == open ? high : in_chunk(bounds.end)) - start;
            const int count = __clz(__brev(__ballot_sync(whole_warp, segment > open || end > window)));
            if (count == 0)
                return;
            const unsigned last = unsigned(end - 1) % window, owner = last / run;
            const Item earlier = shuffle_from(lead, owner);
            if (lane < count) {
                partial<S> piece = {from_words(shared.scanned[last % run][owner]), end > begin && end > 0};
                if (piece.filled && begin < index(owner * run))
                    piece.item = S::combine(earlier, piece.item);
                if (Segments::check(a, bounds.begin, bounds.end) || segment == open || segment == first)
                    deliver(segment, piece, first, ends);
            }
            next += count;
            if (count < warp_size)
                return;
        }
    }

    KILN_INLINE void fold_chunk(Ends *ends) {
        shared.starts[lane] = 0;
        find_chunk();
        const index first = next, first_start = low & -index(most(run, warp_size));
        if (lane == 0 && a.chunks.value > 1)
            ends->segment = first < open ? first : -1;
        typename S::template Loaded<run> in;
        Item carry = {};
        if (is_regular(first_start))
            S::load(a, in, row, column_in(first_start));
        KILN_ROLLED for (index start = first_start; next <= open; start += window) {
            __syncwarp();
            const Bounds bounds = bounds_of(next + lane);
            if (const index ahead = next + warp_size + lane * a.offsets_ahead; ahead < open)
                prefetch(a.offsets + ahead);
            Item lead = {};
            if (low < high) {
                Item items[run];
                make_items(in, start, items);
                if (start + window < high && is_regular(start + window))
                    S::load(a, in, row, column_in(start + window));
                lead = scan_window(items, mark_starts(start, bounds), carry, start != first_start);
            }
            end_pieces(start, bounds, lead, first, ends);
        }
    }

    KILN_INLINE bool arrives_last(unsigned *counter, unsigned expected) const {
        __syncwarp();
        const bool last =
            __any_sync(whole_warp, lane == 0 && count_releasing(counter, expected - 1) == expected - 1);
        if (last)
            __threadfence();
        return last;
    }

    // Joins `count` neighbours' loose ends into one chunk's. A row's first group has nothing before it.
    KILN_INLINE void join(const Ends *group, int count, bool is_first, Ends *joined) const {
        Ends mine = {{}, {}, -1};
        if (lane < count)
            mine = load_fresh((const words_of<Ends> *)(group + lane));
        const unsigned closed = __ballot_sync(whole_warp, mine.segment >= 0);
        const partial<S> tail = scan_restarting(mine.tail, closed, [](partial<S> p, const partial<S> &q) {
            p.add(q);
            return p;
        });
        partial<S> whole = shuffle_up(tail, 1);
        whole.filled &= lane > 0;
        const int first_closed = closed ? __ffs(closed) - 1 : 0;
        const bool is_done = is_first && lane == 0; // at the level below
        if (mine.segment >= 0 && !is_done) {
            whole.add(mine.head);
            if (is_first || lane != first_closed)
                Segments::finish(a, row, mine.segment, whole);
            else
                joined->head = whole;
        }
        if (lane == first_closed)
            joined->segment = mine.segment;
        if (lane == warp_size - 1)
            joined->tail = tail;
    }
};

template <class S> KILN_INLINE void fold_segments(const typename S::Args &a) {
    using index = typename S::index;
    using Folder = segment_folder<S>;
    constexpr int warps = S::threads / warp_size;
    __shared__ typename Folder::Shared shared[warps];
    const int warp = __shfl_sync(whole_warp, threadIdx.x / warp_size, 0); // now known to be uniform
    const index task = index(blockIdx.x) * warps + warp;
    Folder f = {a, shared[warp], int(threadIdx.x % warp_size), task / a.chunks, task % a.chunks};
    await_inputs();
    if (f.row >= a.rows)
        return;

    auto *ends = (loose_ends<S> *)a.ends + f.row * a.ends_in_row;
    unsigned *arrivals = (unsigned *)a.arrivals + f.row * (a.ends_in_row - a.chunks.value);
    f.fold_chunk(ends + f.chunk);
    index group = f.chunk / warp_size;
    KILN_ROLLED for (index count = a.chunks.value; count > 1; group /= warp_size) {
        const int members = int(least<index>(count - group * warp_size, warp_size));
        if (!f.arrives_last(arrivals + group, members))
            return;
        f.join(ends + group * warp_size, members, group == 0, ends + count + group);
        ends += count;
        count = (count + warp_size - 1) / warp_size;
        arrivals += count;
    }
}

// Rows too short for a warp: a thread takes one segment of one row.
template <class S> KILN_INLINE void fold_short_segments(const typename S::Args &a) {
    using index = typename S::index;
    const index task = index(blockIdx.x) * S::threads + index(threadIdx.x);
    const index row = task / a.in_row, segment = task % a.in_row;
    await_inputs();
    if (row >= a.rows || !segments<S>::check(a, a.offsets[segment], a.offsets[segment + 1]))
        return;
    partial<S> whole = {};
    const index end = a.offsets[segment + 1];
    KILN_ROLLED for (index column = a.offsets[segment]; column < end; column++)
        whole.add({element<S>(a, row, column), true});
    segments<S>::finish(a, row, segment, whole);
}

} // namespace kiln::gpu

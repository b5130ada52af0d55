// A fold of each row, in one launch, for any shape.
//
// A block has `slots`, each with a row or, where lanes run across the rows, `lanes` of them. The threads of a
// slot are its strands. Those in one warp form a part, which steps through one span of columns. Parts are
// folded in order through shared memory. A long row is split among blocks, and the last of some neighbours to
// arrive folds their partials, level by level. The brackets depend on the shape alone, so the bits are always
// the same. There is no neutral element: a total knows whether it holds anything.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

template <class S> struct folder {
    using index = typename S::index;
    using Item = typename S::Item;
    static constexpr int rows_in_slot = S::across ? S::lanes : 1, run = S::across ? 1 : S::lanes;
    static constexpr int partials_per_strand = 8;

    struct Items {
        Item at[rows_in_slot];

        template <bool InOrder> KILN_INLINE void add(const Items &later) {
            KILN_UNROLL for (int i = 0; i < rows_in_slot; i++) at[i] =
                InOrder ? S::combine(at[i], later.at[i]) : S::merge(at[i], later.at[i]);
        }
    };

    struct Total {
        Items items;
        bool filled;

        template <bool InOrder> KILN_INLINE void add(const Items &later) {
            if (filled)
                items.template add<InOrder>(later);
            else
                items = later;
            filled = true;
        }
    };

    const typename S::Args &a;
    int slots, strands, slot, strand;
    int in_warp, apart; // a part's strands, and the lanes from one to the next
    index row;
    bool has_row;
    unsigned peers; // the warp's threads that have a row

    KILN_INLINE folder(const typename S::Args &args, index group) : a(args) {
        int bits = int(a.slot_bits), thread = threadIdx.x;
        slots = 1 << bits;
        strands = S::threads >> bits;
        slot = S::across ? thread & (slots - 1) : (thread << bits) / S::threads;
        strand = S::across ? thread >> bits : thread & (strands - 1);
        in_warp = S::reuses ? 1 : S::across ? most(warp_size >> bits, 1) : least(strands, warp_size);
        apart = S::across ? slots : 1;
        row = (group * slots + slot) * rows_in_slot;
        has_row = row < a.rows;
        peers = __ballot_sync(whole_warp, has_row);
    }

    KILN_INLINE int in_part() const { return strand & (in_warp - 1); }
    KILN_INLINE int part_of(int a_strand) const { return a_strand >> (__ffs(in_warp) - 1); }

    KILN_INLINE Items fold_lanes(const typename S::template Loaded<S::lanes> &in, index column) const {
        Item made[S::lanes];
        S::compute(a, in, row, column, made);
        Items items;
        KILN_UNROLL for (int i = 0; i < rows_in_slot; i++) items.at[i] = made[i];
        KILN_UNROLL for (int i = 1; i < run; i++) items.at[0] = S::combine(items.at[0], made[i]);
        return items;
    }

    // These two leave the answer in a part's first strand.
    template <int Count> KILN_INLINE void fold_full_part(Items (&items)[Count]) const {
        KILN_ROLLED for (int distance = apart; distance < apart * in_warp; distance *= 2) {
            KILN_UNROLL for (int i = 0; i < Count; i++) items[i].template add<true>(
                shuffle_xor(items[i], distance, peers));
        }
    }

    KILN_INLINE void fold_part(Total &total) const {
        KILN_ROLLED for (int distance = apart; distance < apart * in_warp; distance *= 2) {
            Items other = shuffle_xor(total.items, distance, peers);
            if (__shfl_xor_sync(peers, int(total.filled), distance))
                total.template add<false>(other);
        }
    }

    KILN_INLINE Items fold_step(index start) const {
        // Where order matters and lanes run across, a strand takes neighbouring columns, and shuffles once.
        constexpr bool neighbours = S::across && !S::commutative,
                       shuffles_each = !S::across && !S::commutative;
        // Shown that a step is aligned, the compiler joins the loads that a whole warp shares.
        const index first =
                        (S::reuses ? start & -S::unroll : start) + in_part() * (neighbours ? S::unroll : run),
                    stride = neighbours ? 1 : in_warp * run;
        typename S::template Loaded<S::lanes> in[S::unroll];
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) S::load(a, in[u], row, first + u * stride);
        Items items[S::unroll];
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) items[u] = fold_lanes(in[u], first + u * stride);
        if constexpr (shuffles_each)
            fold_full_part(items);
        Items all[1] = {items[0]};
        KILN_UNROLL for (int u = 1; u < S::unroll; u++) all[0].template add<true>(items[u]);
        if constexpr (neighbours)
            fold_full_part(all);
        return all[0];
    }

    KILN_INLINE Total fold_span(index start, index end) const {
        Total total = {};
        const index step = in_warp * run * S::unroll;
        KILN_ROLLED for (; S::unroll > 1 && start + step <= end; start += step)
            total.template add<true>(fold_step(start));
        KILN_ROLLED for (; start < end; start += in_warp * run) {
            const index column = start + in_part() * run;
            Total rest = {};
            if (column < end) {
                typename S::template Loaded<S::lanes> in;
                S::load(a, in, row, column);
                rest = {fold_lanes(in, column), true};
            }
            if constexpr (!S::commutative)
                fold_part(rest);
            if (rest.filled)
                total.template add<true>(rest.items);
        }
        total.filled &= S::commutative || in_part() == 0;
        return total;
    }

    // A span that is too long for one running total to stay accurate is taken in laps.
    KILN_INLINE Total fold_laps(index start, index end) const {
        if constexpr (!S::has_laps) {
            return fold_span(start, end);
        } else {
            Total total = {};
            KILN_ROLLED for (; start < end; start += a.lap) {
                const Total lap = fold_span(start, least<index>(start + a.lap, end));
                if (lap.filled)
                    total.template add<true>(lap.items);
            }
            return total;
        }
    }

    // Leaves the answer in a slot's first strand. The parts that hold anything come first.
    KILN_INLINE void fold_block(Total &total) const {
        if (has_row)
            fold_part(total);
        if constexpr (S::threads > warp_size) {
            __shared__ words_of<Items> parts[S::across ? S::threads : S::threads / warp_size];
            __shared__ bool filled[S::across ? S::threads : S::threads / warp_size];
            if (strands == in_warp)
                return;
            if (in_part() == 0) {
                parts[part_of(strand) * slots + slot] = to_words(total.items);
                filled[part_of(strand) * slots + slot] = total.filled;
            }
            __syncthreads();
            if (strand == 0) {
                KILN_ROLLED for (int at = slots + slot; at < part_of(strands) * slots && filled[at];
                                 at += slots) total.items.template add<false>(from_words(parts[at]));
            }
        }
    }

    KILN_INLINE Total fold_partials(const words_of<Items> *partials, int count) const {
        constexpr int batch = sizeof(Items) <= 8 ? 4 : 1;
        const int each = (count + strands - 1) >> (__ffs(strands) - 1);
        const int end = has_row ? least(strand * each + each, count) : 0;
        Total total = {};
        KILN_ROLLED for (int at = strand * each; at < end; at += batch) {
            Items loaded[batch];
            KILN_UNROLL for (int i = 0; i < batch; i++) loaded[i] =
                load_fresh(partials + least(at + i, end - 1) * slots + slot);
            KILN_UNROLL for (int i = 0; i < batch; i++) if (at + i < end)
                total.template add<false>(loaded[i]);
        }
        return total;
    }
};

template <class S> KILN_INLINE void fold(const typename S::Args &a) {
    using index = typename S::index;
    const index block = block_in_order(a);
    using Folder = folder<S>;
    const index group = S::may_split ? block % a.groups : block;
    const Folder f(a, group);
    index split = S::may_split ? block / a.groups : 0;
    const index in_runs = a.columns - a.columns % Folder::run;
    const index start = (split * f.part_of(f.strands) + f.part_of(f.strand)) * a.span;
    await_inputs();

    typename Folder::Total total = {};
    if (f.has_row)
        total = f.fold_laps(start, least<index>(start + a.span, in_runs));

    auto *partials = (words_of<typename Folder::Items> *)a.partials;
    auto *arrivals = (unsigned *)a.arrivals;
    const int fan_in = f.strands * Folder::partials_per_strand, fan_bits = __ffs(fan_in) - 1;
    KILN_ROLLED for (index splits = a.splits;; splits = (splits + fan_in - 1) >> fan_bits) {
        f.fold_block(total);
        if (!S::may_split || splits == 1)
            break;
        const index first = split & -index(fan_in), place = group * splits + first;
        const int count = int(least<index>(splits - first, fan_in));
        if (f.strand == 0)
            partials[(place + split - first) * f.slots + f.slot] = to_words(total.items);
        if (!arrives_last(arrivals + place, count))
            return;
        total = f.fold_partials(partials + place * f.slots, count);
        partials += a.groups.value * splits * f.slots;
        arrivals += a.groups.value * splits;
        split >>= fan_bits;
    }

    if (f.strand != 0 || !f.has_row)
        return;
    if constexpr (Folder::run > 1) {
        KILN_ROLLED for (index column = in_runs; column < a.columns; column++) total.items.at[0] =
            S::merge(total.items.at[0], element<S>(a, f.row, column));
    }
    S::finish(a, f.row, 0, total.items.at);
}

} // namespace kiln::gpu

// A scatter. A block takes one span of the elements, and has a table of cells in shared memory.
//
// With few bins, the table has copies of them all: one for each thread, which needs no atomics, or for each
// lane, or as many as fit. Where all elements have one value, the cells only count. The blocks' totals reach
// the result by the hardware's atomics or, since swaps would queue, through a second launch.
//
// With many bins, elements update the result itself, and the table holds only the targets of the span's first
// elements. A crowded bin is likely among them.
#pragma once
#include <kiln/gpu/cells.cuh>

namespace kiln::gpu {

// Out of line, since each use of a cell may need it and almost none does.
template <class Op, class T, class I>
__device__ __noinline__ void update_rarely(T *bins, I target, T value, void *locks, I lock_mask) {
    update<Op>(bins, target, value, locks, lock_mask);
}

template <class S> struct scatterer {
    using index = typename S::index;
    using Item = typename S::Item;
    using Element = typename S::Element;

    const typename S::Args &a;

    // Calls f(cells, value, send) for each operand of a table of `size` cells, where send(target, total)
    // updates the result.
    template <class F> KILN_INLINE void each_column(void *table, index size, const Item &item, F f) const {
        if constexpr (S::counts) {
            f((cell<unsigned, add> *)table, 1U, add(),
              [&](index target, unsigned count) { update_bin<S>(a, target, repeated<S>(a, count)); });
        } else {
            char *next = (char *)table;
            S::each_operand(a, [&](auto member, auto op, auto *bins) {
                auto value = item.*member;
                using Cell = cell<decltype(value), decltype(op)>;
                f((Cell *)next, value, op, [&](index target, const decltype(value) &total) {
                    if constexpr (has_atomic<decltype(value), decltype(op)>)
                        update<decltype(op)>(bins, target, total, a.locks, a.lock_mask);
                    else
                        update_rarely<decltype(op)>(bins, target, total, a.locks, a.lock_mask);
                });
                next += size * sizeof(Cell);
            });
        }
    }

    KILN_INLINE void clear(void *table) const {
        each_column(table, a.cells, {}, [&](auto *cells, const auto &, auto, auto) {
            KILN_ROLLED for (int i = threadIdx.x; i < int(a.cells); i += S::threads) cells[i].at[0] =
                cells->blank();
        });
    }

    KILN_INLINE void add_to_cell(void *table, int place, const Element &e) const {
        each_column(table, a.cells, e, [&](auto *cells, const auto &value, auto, auto send) {
            const auto spill = [&](const auto &total) { send(e.target, total); };
            if constexpr (S::owned)
                cells[place].add_alone(value, spill);
            else
                cells[place].add_shared(value, spill);
        });
    }

    // Where many of a warp's targets look equal, the first lane with each target takes the others' values.
    KILN_INLINE static void merge_if_crowded(Element &e) {
        constexpr int crowd = 5;
        const int lane = threadIdx.x % warp_size;
        const index key = e.keep ? e.target : ~index(lane);
        const index beside = __shfl_xor_sync(whole_warp, key, 1), middle = __shfl_sync(whole_warp, key, 16);
        if (__popc(__ballot_sync(whole_warp, key == beside || key == middle)) < crowd)
            return;
        const unsigned peers = __match_any_sync(whole_warp, key);
        int next = __ffs(peers & (~1U << lane)) - 1;
        KILN_ROLLED while (__any_sync(whole_warp, next >= 0)) {
            const Item other = shuffle_from<Item>(e, most(next, 0));
            const int after = __shfl_sync(whole_warp, next, most(next, 0));
            if (next >= 0) {
                static_cast<Item &>(e) = S::combine(e, other);
                next = after;
            }
        }
        e.keep &= __ffs(peers) - 1 == lane;
    }

    // A bad index has become 0 and has failed the result already, so only a mask is worth a test.
    KILN_INLINE static bool is_kept(const Element &e) { return !S::masked || e.keep; }

    KILN_INLINE Element element_or_none(index column, index end) const {
        Element e = {};
        if (column < end) {
            e = element<S>(a, 0, column);
            e.keep = is_kept(e);
        }
        return e;
    }

    // A tile's loads are under way while the one before it is placed.
    template <class Place> KILN_INLINE void each_element(Place place) const {
        constexpr int stride = S::threads * S::lanes, tile = stride * S::unroll;
        index start = index(blockIdx.x) * a.span;
        const index end = least(start + a.span, a.columns), mine = index(threadIdx.x) * S::lanes;
        const auto take = [&](Element e, bool whole_tile = true) {
            e.keep = whole_tile ? is_kept(e) : e.keep;
            if constexpr (S::merges)
                merge_if_crowded(e);
            if (e.keep)
                place(e);
        };
        if constexpr (tile > S::threads) {
            typename S::template Loaded<S::lanes> in[S::unroll];
            const auto load = [&] {
                if (start + tile <= end)
                    KILN_UNROLL for (int u = 0; u < S::unroll; u++)
                        S::load(a, in[u], 0, start + mine + u * stride);
            };
            load();
            KILN_ROLLED while (start + tile <= end) {
                Element made[S::unroll][S::lanes];
                KILN_UNROLL for (int u = 0; u < S::unroll; u++)
                    S::compute(a, in[u], 0, start + mine + u * stride, made[u]);
                start += tile;
                load();
                KILN_UNROLL for (int i = 0; i < S::unroll * S::lanes; i++)
                    take(made[i / S::lanes][i % S::lanes]);
            }
        }
        KILN_ROLLED for (; start < end; start += S::threads)
            take(element_or_none(start + index(threadIdx.x), end), false);
    }

    // Where a bin's copy lies: in the block's table or, in the second launch, among the blocks' totals. In
    // the table each bin starts at another copy, and so in another bank.
    KILN_INLINE index place_of(int bin, int copy) const {
        const unsigned turned = copy + (bin << int(a.group_bits));
        return a.folding ? copy * a.bins + bin
                         : bin * a.copies + (S::owned ? turned % S::threads : turned & (a.copies - 1));
    }

    // A group of neighbouring lanes folds one bin's copies. Returns whether they held anything.
    template <class T, class Op>
    KILN_INLINE bool fold_bin(const cell<T, Op> *cells, int bin, T &total) const {
        constexpr int batch = sizeof(T) <= 8 ? 4 : 1;
        const int group = 1 << int(a.group_bits), copies = bin < a.bins ? int(a.copies) : 0;
        bool filled = false;
        const auto take = [&](const T &more) {
            if (filled)
                total = Op()(total, more);
            else
                total = more;
            filled = true;
        };
        KILN_ROLLED for (int first = threadIdx.x & (group - 1); first < copies; first += batch * group) {
            cell<T, Op> loaded[batch];
            KILN_UNROLL for (int i = 0; i < batch; i++) {
                loaded[i] = cells[place_of(bin, least(first + i * group, copies - 1))];
            }
            KILN_UNROLL for (int i = 0; i < batch; i++) {
                if (first + i * group < copies && !loaded[i].is_blank())
                    take(loaded[i].value());
            }
        }
        KILN_ROLLED for (int distance = 1; distance < group; distance *= 2) {
            const T other = shuffle_xor(total, distance);
            if (__shfl_xor_sync(whole_warp, int(filled), distance))
                take(other);
        }
        return filled;
    }

    // Each bin's total goes to the result, unless a second launch is still to come.
    KILN_INLINE void fold_copies(void *table) const {
        const int bits = int(a.group_bits), thread = threadIdx.x + (a.folding ? blockIdx.x * S::threads : 0);
        const int step = (a.folding ? gridDim.x : 1) * S::threads >> bits;
        const bool is_final = a.folding || a.total_cells == 0;
        char *totals = (char *)a.totals;
        const auto fold_column = [&](auto *cells, auto total, auto op, auto send) {
            using Cell = cell<decltype(total), decltype(op)>;
            KILN_ROLLED for (int bin = thread >> bits; __any_sync(whole_warp, bin < a.bins); bin += step) {
                const bool filled = fold_bin(cells, bin, total);
                if (thread & ((1 << bits) - 1) || bin >= a.bins)
                    continue;
                Cell sum = Cell::of(total);
                const bool sends = filled && (is_final || sum.looks_marked());
                if (sends)
                    send(bin, total);
                if (sends || !filled)
                    sum.at[0] = Cell::blank();
                if (!is_final)
                    ((Cell *)totals)[index(blockIdx.x) * a.bins + bin] = sum;
            }
            totals += a.total_cells * sizeof(Cell);
        };
        each_column(a.folding ? a.totals : table, a.folding ? a.total_cells : a.cells, {}, fold_column);
    }
};

template <class S> KILN_INLINE void scatter_to_few(const typename S::Args &a) {
    extern __shared__ uint4 scatter_table[];
    const scatterer<S> s = {a};
    if (!a.folding)
        s.clear(scatter_table);
    await_inputs();
    if (!a.folding) {
        const int copies = S::owned ? S::threads : int(a.copies);
        // The shuffle keeps it in a register, where the assembler would work it out anew for each element.
        const int mine = __shfl_sync(whole_warp, S::owned ? threadIdx.x : threadIdx.x & (copies - 1),
                                     threadIdx.x % warp_size);
        __syncthreads();
        s.each_element([&](const typename S::Element &e) {
            s.add_to_cell(scatter_table, int(e.target) * copies + mine, e);
        });
        __syncthreads();
    }
    s.fold_copies(scatter_table);
}

template <class S> KILN_INLINE void scatter_to_many(const typename S::Args &a) {
    using index = typename S::index;
    using Element = typename S::Element;
    const scatterer<S> s = {a};
    await_inputs();
    if constexpr (S::slot_bits == 0) {
        s.each_element([&](const Element &e) { update_bin<S>(a, e.target, e); });
    } else {
        constexpr int slots = 1 << S::slot_bits;
        extern __shared__ uint4 scatter_table[];
        __shared__ index targets[slots];
        s.clear(scatter_table);
        KILN_ROLLED for (int slot = threadIdx.x; slot < slots; slot += S::threads) targets[slot] = -1;
        __syncthreads();
        const Element sample = s.element_or_none(index(blockIdx.x) * a.span + index(threadIdx.x), a.columns);
        if (sample.keep)
            atomicExch((unsigned_like<index> *)targets + slot_of(sample.target, S::slot_bits),
                       unsigned_like<index>(sample.target));
        __syncthreads();
        s.each_element([&](const Element &e) {
            const int slot = slot_of(e.target, S::slot_bits);
            if (targets[slot] == e.target)
                s.add_to_cell(scatter_table, slot, e);
            else
                update_bin<S>(a, e.target, e);
        });
        __syncthreads();
        s.each_column(scatter_table, slots, {}, [&](auto *cells, const auto &, auto, auto send) {
            KILN_ROLLED for (int slot = threadIdx.x; slot < slots;
                             slot += S::threads) if (!cells[slot].is_blank())
                send(targets[slot], cells[slot].value());
        });
    }
}

} // namespace kiln::gpu

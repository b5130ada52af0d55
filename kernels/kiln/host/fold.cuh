// A fold of each row on the CPU, in one launch, for any shape.
//
// A task takes a tile of neighbouring rows and some blocks of their columns. Each block gives one total for
// each row, in the way that suits the memory and the operator, and blocks are joined as a balanced tree.
// Where rows are split among tasks, the last task to arrive joins their partials in the same way. The
// brackets depend on the shape alone, so the bits are always the same.
#pragma once
#include <kiln/host/lanes.cuh>

#define KILN_ANY_ORDER 1 // no task waits for another

namespace kiln::host {

// How a block is folded. src/array/skeletons/host_fold.c has the same list.
enum fold_method {
    serial,      // an element at a time
    interleaved, // each lane takes every `width`th column, which needs a commutative operator
    halving,     // neighbours are paired until one is left
    across       // each lane takes a row
};

template <class S> struct folder {
    using index = typename S::index;
    using Item = typename S::Item;
    using Tile = items<S, S::tile>;

    const typename S::Args &a;
    index layer, top; // the tile's first row is `top` of this layer
    int height;

    // Folds `Count` of `next`'s results, as a tree.
    template <int Count, class Next> KILN_INLINE static Item fold_run(int first, Next next) {
        if constexpr (Count == 1) {
            return next(first);
        } else {
            Item left = fold_run<Count / 2>(first, next);
            return S::combine(left, fold_run<Count / 2>(first + Count / 2, next));
        }
    }

    // Gives each of `count` lanes the fold of at(lane, 0) to at(lane, steps - 1).
    template <class Totals, class At>
    KILN_INLINE static void fold_lanes(Totals &totals, int count, int steps, At at) {
        each_lane(0, count, [&](index i) { totals.set(i, at(i, 0)); });
        int step = 1;
        if constexpr (S::run > 1) {
            KILN_SERIAL for (; step + S::run <= steps; step += S::run) {
                each_lane(0, count, [&](index i) {
                    totals.set(i, S::combine(totals.get(i), fold_run<S::run>(0, [&](int k) {
                                                 return at(i, index(step) + k);
                                             })));
                });
            }
        }
        KILN_SERIAL for (; step < steps; step++) {
            each_lane(0, count, [&](index i) { totals.set(i, S::combine(totals.get(i), at(i, step))); });
        }
    }

    // Folds the first 2 * Half lanes in any order.
    template <int Half, class Totals> KILN_INLINE static Item merge_lanes(Totals &totals) {
        if constexpr (Half >= 4) {
            each_lane(0, Half,
                      [&](index i) { totals.set(i, S::merge(totals.get(i), totals.get(i + Half))); });
            return merge_lanes<Half / 2>(totals);
        } else {
            Item total = totals.get(0);
            for (int i = 1; i < 2 * Half; i++)
                total = S::merge(total, totals.get(i));
            return total;
        }
    }

    // With a `group` of 4, a lane takes that many neighbours, and `from` is a multiple of it.
    KILN_INLINE Item fold_interleaved(index line, index from, int steps) const {
        items<S, S::width> totals;
        fold_lanes(totals, S::width, steps, [&](index i, index step) {
            const index first = (from / S::group + step * S::width + i) * S::group;
            return fold_run<S::group>(0, [&](int k) { return element<S, true>(a, line, first + k); });
        });
        return merge_lanes<S::width / 2>(totals);
    }

    // Each level of the tree is written after the one that it is made from.
    KILN_INLINE Item fold_halving(index line, index from, index count) const {
        items<S, 2 * S::width + 16> levels;
        each_lane(0, count, [&](index i) { levels.set(i, element<S, true>(a, line, from + i)); });
        index level = 0;
        KILN_SERIAL while (count > 1) {
            const index next = level + count, pairs = count / 2;
            each_lane(0, pairs, [&](index i) {
                levels.set(next + i, S::combine(levels.get(level + 2 * i), levels.get(level + 2 * i + 1)));
            });
            if (count % 2)
                levels.set(next + pairs, levels.get(next - 1));
            level = next;
            count -= pairs;
        }
        return levels.get(level);
    }

    // Columns in the margins, and those that do not fill the lanes, go one at a time.
    KILN_INLINE Item fold_along(index line, index from, index to) const {
        const index inside_from = most<index>(from, a.left_margin),
                    inside = least<index>(to, a.line_length - a.right_margin) - inside_from,
                    count = S::method == interleaved ? inside - inside % (S::width * S::group) : inside;
        Item total;
        KILN_SERIAL for (index column = from; column < to;) {
            const bool first = column == from;
            Item next;
            if (S::method != serial && column == inside_from && count > 0) {
                if constexpr (S::method == interleaved)
                    next = fold_interleaved(line, column, int(count / (S::width * S::group)));
                else if constexpr (S::method == halving)
                    next = fold_halving(line, column, count);
                column += count;
            } else {
                next = element<S>(a, line, column++);
            }
            total = first ? next : S::combine(total, next);
        }
        return total;
    }

    KILN_INLINE void fold_block(Tile &totals, index block) const {
        if constexpr (S::method == across) {
            const index from = block * a.block;
            fold_lanes(totals, height, int(least(a.block, a.length - from)), [&](index i, index step) {
                return S::layered ? element<S>(a, layer * a.length + from + step, top + i)
                                  : element<S>(a, top + i, from + step);
            });
        } else {
            const index line = block / a.blocks_in_line, from = block % a.blocks_in_line * a.block;
            KILN_SERIAL for (int i = 0; i < height; i++) totals.set(
                i, fold_along((top + i) * a.lines + line, from, least(from + a.block, a.line_length)));
        }
    }

    // Leaves the fold of `count` tiles in stack[0]. The stack holds one subtree for each bit of the count so
    // far.
    template <class Fill> KILN_INLINE void fold_tiles(Tile *stack, index count, Fill fill) const {
        int depth = 0;
        KILN_SERIAL for (index done = 0; done < count; done++) {
            fill(stack[depth], done);
            for (index carries = done + 1 == count ? -1 : done; depth && carries % 2; carries >>= 1) {
                depth--;
                each_lane(0, height, [&](index i) {
                    stack[depth].set(i, S::combine(stack[depth].get(i), stack[depth + 1].get(i)));
                });
            }
            depth++;
        }
    }
};

template <class S> KILN_INLINE void fold(const typename S::Args &shared_args) {
    using index = typename S::index;
    using Tile = typename folder<S>::Tile;
    const typename S::Args a = shared_args; // a copy that no store can reach
    const index group = index(blockIdx.x) / a.splits, split = index(blockIdx.x) % a.splits;
    const index first_block = split * a.span, end_tile = least((group + 1) * a.batch, a.tiles);
    Tile stack[S::depth];

    KILN_SERIAL for (index tile = group * a.batch; tile < end_tile; tile++) {
        const index top = tile % a.tiles_in_layer * a.height;
        const folder<S> f = {a, tile / a.tiles_in_layer, top,
                             S::tile == 1 ? 1 : int(least(a.height, a.rows_in_layer - top))};
        Tile *const partials = (Tile *)a.partials + tile * a.splits.value;

        // The task's own blocks and then, if it is the last to arrive, everyone's partials.
        for (bool own = true;; own = false) {
            f.fold_tiles(stack, own ? least(a.span, a.blocks - first_block) : a.splits.value,
                         [&](Tile &totals, index i) {
                             if (own)
                                 f.fold_block(totals, first_block + i);
                             else
                                 totals = partials[i];
                         });
            if (!own || a.splits.value == 1)
                break;
            partials[split] = stack[0];
            unsigned *const arrivals = (unsigned *)a.arrivals + tile;
            if (__atomic_add_fetch(arrivals, 1, __ATOMIC_ACQ_REL) != a.splits.value)
                return;
            *arrivals = 0;
        }
        each_lane(0, f.height, [&](index i) {
            finish_one<S>(a, f.layer * a.rows_in_layer + top + i, 0, stack[0].get(i));
        });
    }
}

// A stage whose S::abreast rows lie side by side in memory, seen as one row of tuples. Its elements are
// lowered with each column of a layer as a short row.
template <class S> struct side_by_side : S {
    using index = typename S::index;
    using Args = typename S::Args;
    struct Item {
        typename S::Item at[S::abreast];
    };
    using Element = Item;
    template <int> struct Loaded {};

    template <bool> KILN_INLINE static void load(const Args &, Loaded<1> &, index, index) {}

    template <bool> KILN_INLINE static void compute(const Args &a, const Loaded<1> &, index layer,
                                                    index column, Item (&made)[1]) {
        unrolled<S::abreast>([&](int k) { made[0].at[k] = element<S>(a, layer * a.length + column, k); });
    }

    KILN_INLINE static void finish(const Args &a, index layer, index, const Item (&results)[1]) {
        unrolled<S::abreast>([&](int k) { finish_one<S>(a, layer * S::abreast + k, 0, results[0].at[k]); });
    }

    KILN_INLINE static Item combine(Item p, const Item &q) {
        unrolled<S::abreast>([&](int k) { p.at[k] = S::combine(p.at[k], q.at[k]); });
        return p;
    }

    KILN_INLINE static Item merge(Item p, const Item &q) {
        unrolled<S::abreast>([&](int k) { p.at[k] = S::merge(p.at[k], q.at[k]); });
        return p;
    }
};

template <class S> KILN_INLINE void fold_abreast(const typename S::Args &a) { fold<side_by_side<S>>(a); }

} // namespace kiln::host

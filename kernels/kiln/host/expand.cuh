// An expansion on the CPU: numbered copies of each element. Think of one path on which each element follows
// its own copies. Tasks take equal spans of it, so their work is alike whatever the counts are. A first
// launch sums the counts in blocks, by which a task of the second finds its place.
#pragma once
#include <kiln/array/numbered.cuh>
#include <kiln/host/lanes.cuh>

#define KILN_ANY_ORDER 1 // no task waits for another

namespace kiln::host {

template <class S> struct expander {
    using index = typename S::index;
    using Item = typename S::Item;
    using Value = decltype(Item::v0.value);
    // So many copies are made whatever the count is, since counts are hard to predict.
    static constexpr int ahead = sizeof(Value) <= 16 ? 4 : 1;
    static constexpr int batch = sizeof(Value) <= 64 ? 256 : 16;

    struct cursor {
        index element, copy;
    };

    const typename S::Args a; // a copy that no store can reach

    KILN_INLINE void sum_block(index block) const {
        const index to = least((block + 1) * a.block_size, a.columns);
        index sum = 0;
        for (index i = block * a.block_size; i < to; i++)
            sum += index(a.counts[i]);
        ((index *)a.sums)[block] = sum;
    }

    KILN_INLINE cursor locate(index place) const {
        const index *sums = (const index *)a.sums;
        index block = 0;
        for (; block + 1 < a.blocks && place >= sums[block] + a.block_size; block++)
            place -= sums[block] + a.block_size;
        index i = block * a.block_size;
        for (; i < a.columns && place > index(a.counts[i]); i++)
            place -= index(a.counts[i]) + 1;
        return {i, place};
    }

    KILN_INLINE void copy(cursor at, index count, Value *values, index *numbers) const {
        const Value value = element<S>(a, 0, at.element).v0.value;
        for (index k = 0; k < count; k++)
            assign(values[k], value);
        for (index k = 0; k < count; k++)
            numbers[k] = at.copy + k;
    }

    // Makes `wanted` copies or up to `ahead` more, and says how many.
    KILN_INLINE index fill(cursor &at, index wanted, Value *values, index *numbers) const {
        index held = 0;
        KILN_SERIAL while (held < wanted) {
            const index left = index(a.counts[at.element]) - at.copy;
            if (at.copy > 0 || left > ahead) {
                const index taken = least(left, wanted - held);
                copy(at, taken, values + held, numbers + held);
                held += taken;
                at = taken < left ? cursor{at.element, at.copy + taken} : cursor{at.element + 1, 0};
                continue;
            }
            KILN_SERIAL for (; held < wanted && index(a.counts[at.element]) <= ahead; at.element++) {
                const index count = index(a.counts[at.element]);
                copy({at.element, 0}, ahead, values + held, numbers + held);
                held += count;
            }
        }
        return held;
    }

    __attribute__((flatten)) KILN_INLINE void expand_span(index from, index to) const {
        KILN_IN_LINES(Value) values[batch + ahead];
        alignas(64) index numbers[batch + ahead];
        cursor at = locate(from);
        const index end = to - locate(to).element;
        KILN_SERIAL for (index result = from - at.element; result < end;) {
            const index count =
                least(fill(at, least<index>(batch, end - result), values, numbers), end - result);
#pragma GCC ivdep
            for (index k = 0; k < count; k++) {
                Item item;
                assign(item.v0.value, values[k]);
                item.v0.number = numbers[k];
                finish_one<S>(a, 0, result + k, item);
            }
            result += count;
        }
    }
};

template <class S> KILN_INLINE void expand(const typename S::Args &a) {
    using index = typename S::index;
    const expander<S> e = {a};
    const index from = index(blockIdx.x) * a.span;
    if (a.summing)
        for (index block = from; block < least(from + a.span, a.blocks); block++)
            e.sum_block(block);
    else
        e.expand_span(from, least(from + a.span, a.path));
}

} // namespace kiln::host

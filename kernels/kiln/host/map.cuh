// A map on the CPU. A task takes a span of elements, one piece of a row at a time.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln::host {

template <class S> KILN_INLINE void map(const typename S::Args &shared_args) {
    using index = typename S::index;
    const typename S::Args a = shared_args; // a copy that no store can reach
    index at = index(blockIdx.x) * a.span;
    const index end = least(at + a.span, a.rows * a.columns);
    for (index row = at / a.columns; at < end; row++) {
        const index from = at - row * a.columns, to = least(a.columns, from + end - at);
#pragma GCC ivdep
        for (index column = from; column < to; column++)
            map_one<S>(a, row, column);
        at += to - from;
    }
}

} // namespace kiln::host

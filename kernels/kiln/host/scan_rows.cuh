// A scan on the CPU where there are rows enough for all cores. A task takes its share of the groups of rows,
// and all their tiles in turn.
#pragma once
#include <kiln/host/scan.cuh>

#define KILN_ANY_ORDER 1 // no task waits for another

namespace kiln::host {

template <class S> KILN_INLINE void scan_rows(const typename S::Args &a) {
    using index = typename S::index;
    const index task = blockIdx.x, end = a.all_groups * (task + 1) / gridDim.x;
    KILN_IN_LINES(typename S::Item) carries[S::max_width], totals[S::max_width];
    for (index group = a.all_groups * task / gridDim.x; group < end; group++) {
        scanner<S>(a, group, 0).start(carries);
        for (index tile = 0; tile < a.tiles; tile++) {
            const scanner<S> s(a, group, tile);
            s.finish(carries, [&](auto sink) { s.sweep(totals, sink); });
            for (index i = 0; i < s.count && tile + 1 < a.tiles; i++)
                carries[i] = S::has_init || tile > 0 ? s.join(carries[i], totals[i]) : totals[i];
        }
    }
}

} // namespace kiln::host

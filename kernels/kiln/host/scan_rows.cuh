// A scan on the CPU where there are rows enough for all cores. A task takes a `batch` of groups of rows, and
// all their tiles in turn.
#pragma once
#include <kiln/host/scan.cuh>

#define KILN_ANY_ORDER 1 // no task waits for another

namespace kiln::host {

template <class S> KILN_INLINE void scan_rows(const typename S::Args &a) {
    using index = typename S::index;
    const index first = index(blockIdx.x) * a.batch;
    typename S::Item carries[S::max_width], totals[S::max_width];
    for (index group = first; group < least(first + a.batch, a.all_groups); group++) {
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

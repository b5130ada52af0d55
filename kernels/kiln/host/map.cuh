// A map on the CPU. A task takes a rectangle of rows and columns, in vector loops that hold no division and
// no test for an edge.
#pragma once
#include <kiln/host/streaming.cuh>

#define KILN_ANY_ORDER 1 // no task waits for another

namespace kiln::host {

template <class S> struct rectangle {
    using index = typename S::index;
    index top, bottom, left, right;

    KILN_INLINE explicit rectangle(const typename S::Args &a)
        : top(index(blockIdx.x) / a.tasks_across * a.height), bottom(least(top + a.height, a.rows)),
          left(index(blockIdx.x) % a.tasks_across * a.span), right(least(left + a.span, a.columns)) {}
};

// Columns in the margins go one at a time. The rest is parted where a roll comes round the end, and at the
// cuts between a concatenation's parts: a masked load beyond its array is very slow.
template <class S, class I> KILN_INLINE void map_row(typename S::Args &a, I row, I column, I right) {
    KILN_SERIAL while (column < right) {
        I end = right;
        if constexpr (S::has_margins) {
            end = least(end, a.columns - a.right_margin);
            if (column < a.left_margin || column >= end) {
                map_one<S>(a, row, column++);
                continue;
            }
        }
        if constexpr (S::turns) {
            const I rolled = wrap<past>(wrap<before>(column + a.distance, a.columns), a.columns);
            a.shift = rolled - column;
            end = least(end, column + a.columns - rolled);
        }
        if constexpr (S::has_cuts) {
            a.anchor = column;
            for (I cut : {a.cut0, a.cut1})
                end = cut > column ? least(end, cut) : end;
        }
        if constexpr (S::vectors) {
            each_lane(column, end, [&](I at) { map_one<S, true>(a, row, at); });
        } else {
            KILN_SERIAL for (I at = column; at < end; at++) {
                asm(""); // keeps the branches
                map_one<S, true>(a, row, at);
            }
        }
        column = end;
    }
}

template <class S> KILN_INLINE void map(const typename S::Args &shared_args) {
    typename S::Args a = shared_args; // a copy that no store can reach
    const rectangle<S> task(a);
    KILN_SERIAL for (auto row = task.top; row < task.bottom; row++) {
        make_columns<S>(a, row, task.left, task.right,
                        [&](auto from, auto to) { map_row<S>(a, row, from, to); });
    }
    end_streaming<S>();
}

// Rows of S::width columns are unrolled, and the lanes take one row each.
template <class S> KILN_INLINE void map_short_rows(const typename S::Args &shared_args) {
    const typename S::Args a = shared_args;
    const rectangle<S> task(a);
    each_lane(task.top, task.bottom, [&](typename S::index row) {
        unrolled<S::width>([&](int column) { map_one<S>(a, row, column); });
    });
}

// Each lane takes four neighbours of one long row, so that the compiler sees the work that they share.
template <class S> KILN_INLINE void map_fours(const typename S::Args &shared_args) {
    const typename S::Args a = shared_args;
    const rectangle<S> task(a);
    each_lane(task.left / 4, task.right / 4,
              [&](typename S::index four) { unrolled<4>([&](int k) { map_one<S>(a, 0, 4 * four + k); }); });
    KILN_SERIAL for (int k = 0; k < (task.right & 3); k++) map_one<S>(a, 0, task.right - 1 - k);
}

// For memory that runs across the rows, where transpose.cuh does not pay: small tiles keep its lines in the
// cache.
template <class S> KILN_INLINE void map_tiles(const typename S::Args &shared_args) {
    using index = typename S::index;
    constexpr index width = 128;
    typename S::Args a = shared_args;
    const rectangle<S> task(a);
    KILN_SERIAL for (index left = task.left; left < task.right; left += width) {
        KILN_SERIAL for (index row = task.top; row < task.bottom; row++)
            map_row<S>(a, row, left, least(left + width, task.right));
    }
}

} // namespace kiln::host

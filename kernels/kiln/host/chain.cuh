// How a task on the CPU learns the total of the tiles before its own, in one pass. Each task posts its tile's
// totals and then its prefixes, and folds the totals since the last posted prefix from left to right, so the
// brackets do not depend on timing. No task waits for long: a core may have been taken from the one before
// it, so it soon works out a missing total itself.
#pragma once
#include <kiln/host/loops.cuh>

namespace kiln::host {

template <class T> struct chain {
    enum : unsigned { nothing, has_totals, has_prefixes };
    static constexpr int patience = 1 << 16;

    unsigned *states; // for each task, and then the count of those that have left
    T *posts;         // for each task, `stride` totals and as many prefixes
    long long stride;

    KILN_INLINE T *totals(long long task) const { return posts + 2 * task * stride; }
    KILN_INLINE T *prefixes(long long task) const { return totals(task) + stride; }
    KILN_INLINE unsigned state(long long task) const {
        return __atomic_load_n(states + task, __ATOMIC_ACQUIRE);
    }

    KILN_INLINE bool posts_soon(long long task) const {
        for (int tries = 0; tries < patience; tries++)
            if (state(task) != nothing)
                return true;
        return false;
    }

    // The caller has filled in its own totals. Adds those of the tasks from `first` up to its own to
    // `carries`, which hold something already if `carried`. `redo(task)` gives a task's totals.
    template <class Combine, class Redo> KILN_INLINE void
    look_back(long long first, long long count, T *carries, bool carried, Combine combine, Redo redo) const {
        const long long own = blockIdx.x;
        __atomic_store_n(states + own, has_totals, __ATOMIC_RELEASE);
        long long task = own;
        while (task > first && state(task - 1) != has_prefixes)
            task--;
        if (task > first) {
            memcpy((void *)carries, prefixes(task - 1), count * sizeof(T));
            carried = true;
        }
        for (; task <= own; task++, carried = true) {
            const T *added = posts_soon(task) ? totals(task) : redo(task);
            T *sums = task == own ? prefixes(own) : carries;
            for (long long i = 0; i < count; i++)
                sums[i] = carried ? combine(carries[i], added[i]) : added[i];
        }
        __atomic_store_n(states + own, has_prefixes, __ATOMIC_RELEASE);
        if (__atomic_add_fetch(states + gridDim.x, 1, __ATOMIC_ACQ_REL) == gridDim.x)
            memset(states, 0, (gridDim.x + 1) * sizeof *states);
    }
};

} // namespace kiln::host

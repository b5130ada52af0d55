// kiln_view: a whole array with its shape, and checked indices. The host fills in the same layout.
// Kernels in users' bundles were compiled for this layout, and for kiln_fault's.
#pragma once
#include <kiln/fault.h>

namespace kiln {

__device__ inline void report(kiln_fault *fault, unsigned kind, long long value, long long limit,
                              int axis = 0, bool is_unsigned = false) {
    // The plain read keeps millions of bad indices from queueing at one atomic.
    if (!fault || *(volatile unsigned *)&fault->kind || atomicCAS(&fault->kind, 0U, kind))
        return;
    fault->axis = short(axis);
    fault->is_unsigned = is_unsigned;
    fault->value = value;
    fault->limit = limit;
}

} // namespace kiln

template <class T, int Rank> struct kiln_view {
    T *data;
    T *spare; // one element, which a bad index gets in place of a stray access
    kiln_fault *fault;
    long long dims[Rank ? Rank : 1];

    template <class... Index> __device__ T &operator()(Index... index) const {
        static_assert(sizeof...(Index) == Rank, "a kiln_view takes one index for each axis");
        const long long at[] = {(long long)index..., 0};
        long long offset = 0;
        for (int axis = 0; axis < Rank; axis++) {
            if ((unsigned long long)at[axis] >= (unsigned long long)dims[axis]) {
                kiln::report(fault, KILN_FAULT_VIEW, at[axis], dims[axis], axis);
                return *spare;
            }
            offset = offset * dims[axis] + at[axis];
        }
        return data[offset];
    }
};

// How device code fills in a kiln_fault. The first report wins, and the device stays usable.
#pragma once
#include <kiln/fault.h>

namespace kiln {

__device__ inline bool claim(unsigned *kind, unsigned value) {
#ifdef __KILN_CPU__ // atomicCAS may let other threads run, which a loop over threads would have to allow for
    return __sync_bool_compare_and_swap(kind, 0U, value);
#else
    return !atomicCAS(kind, 0U, value);
#endif
}

__device__ inline bool report(kiln_fault *fault, unsigned kind, long long value, long long limit,
                              int axis = 0, bool is_unsigned = false) {
    // The plain read keeps millions of bad indices from queueing at one atomic.
    if (!fault || *(volatile unsigned *)&fault->kind || !claim(&fault->kind, kind))
        return false;
    fault->axis = short(axis);
    fault->is_unsigned = is_unsigned;
    fault->value = value;
    fault->limit = limit;
    return true;
}

} // namespace kiln

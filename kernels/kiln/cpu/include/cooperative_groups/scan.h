// Scans over a set of a warp's lanes, and their operators.
#pragma once
#include <cooperative_groups.h>

namespace cooperative_groups {

#define KILN__OPERATOR(name, result)                                                                         \
    template <class T> struct name {                                                                         \
        T operator()(const T &a, const T &b) const { return result; }                                        \
    };
KILN__OPERATOR(plus, a + b)
KILN__OPERATOR(less, b < a ? b : a)
KILN__OPERATOR(greater, a < b ? b : a)
KILN__OPERATOR(bit_and, (a & b))
KILN__OPERATOR(bit_or, a | b)
KILN__OPERATOR(bit_xor, a ^ b)
#undef KILN__OPERATOR

template <class T, class Operator = plus<T>>
T inclusive_scan(const coalesced_group &group, T value, Operator combine = {}, KILN__SITE) {
    for (unsigned reach = 1; reach < group.size(); reach *= 2) {
        const T before = group.shfl_up(value, reach, site);
        if (group.thread_rank() >= reach)
            value = combine(before, value);
    }
    return value;
}

template <class T, class Operator = plus<T>>
T exclusive_scan(const coalesced_group &group, T value, Operator combine = {}, KILN__SITE) {
    const T before = group.shfl_up(inclusive_scan(group, value, combine, site), 1, site);
    return group.thread_rank() ? before : T();
}

} // namespace cooperative_groups

// A reduction over a set of a warp's lanes.
#pragma once
#include <cooperative_groups/scan.h>

namespace cooperative_groups {

template <class T, class Operator>
T reduce(const coalesced_group &group, T value, Operator combine, KILN__SITE) {
    return group.shfl(inclusive_scan(group, value, combine, site), group.size() - 1, site);
}

} // namespace cooperative_groups

// The end of a deferred fold, which each warp of a consumer works out for itself as the kernel starts.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

// Of 1 to 128 partials, in order.
template <class T, class Op> KILN_INLINE T fold_partials(const T *partials, int count, Op op) {
    constexpr int each = 4;
    const int lane = threadIdx.x % warp_size;
    T own[each];
    KILN_UNROLL for (int i = 0; i < each; i++) own[i] = partials[least(lane * each + i, count - 1)];
    KILN_UNROLL for (int i = 1; i < each; i++) if (lane * each + i < count) own[0] = op(own[0], own[i]);
    KILN_UNROLL for (int distance = 1; distance < warp_size; distance *= 2) {
        T later = shuffle_xor(own[0], distance);
        if ((lane | distance) * each < count)
            own[0] = op(own[0], later);
    }
    return shuffle_from(own[0], 0);
}

} // namespace kiln::gpu

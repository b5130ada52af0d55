// A filter in one pass. Each warp packs the survivors of its own range in shared memory, the chain tells the
// block how many came before, and each warp then finishes its survivors with aligned stores.
#pragma once
#include <kiln/gpu/chain.cuh>

namespace kiln::gpu {

struct counting {
    template <class I> KILN_INLINE static I combine(I p, I q) { return p + q; }
};

// Appends the survivors among the warp's elements to the `count` in `packed`.
template <class Item, class Element, int N>
KILN_INLINE void pack(Item *packed, int &count, const Element (&made)[N], bool exist) {
    const unsigned lower_lanes = (1U << threadIdx.x % warp_size) - 1;
    KILN_UNROLL for (int i = 0; i < N; i++) count +=
        __popc(__ballot_sync(whole_warp, exist & made[i].keep) & lower_lanes);
    Item *to = packed + count;
    KILN_UNROLL for (int i = 0; i < N; i++) if (exist & made[i].keep) *to++ = made[i];
    count = __shfl_sync(whole_warp, int(to - packed), warp_size - 1);
}

// Steps past the end repeat the last vector and keep nothing, so that no branch parts the loads.
template <class S>
KILN_INLINE int pack_range(const typename S::Args &a, typename S::index start, typename S::Item *packed) {
    using index = typename S::index;
    constexpr int stride = warp_size * S::lanes;
    const int lane = threadIdx.x % warp_size;
    const index in_vectors = a.columns & -S::lanes;
    int count = 0;
    KILN_ROLLED for (int step = 0; step < S::steps; step += S::unroll) {
        const index first = start + step * stride + lane * S::lanes;
        const auto column = [&](int u) { return least<index>(first + u * stride, in_vectors - S::lanes); };
        typename S::template Loaded<S::lanes> in[S::unroll];
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) S::load(a, in[u], 0, column(u));
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
            typename S::Element made[S::lanes];
            S::compute(a, in[u], 0, column(u), made);
            pack(packed, count, made, first + u * stride < in_vectors);
        }
    }
    if (in_vectors < a.columns && is_below<index>(in_vectors - start, stride * S::steps)) {
        const typename S::Element made[1] = {
            element<S>(a, 0, least<index>(in_vectors + lane, a.columns - 1))};
        pack(packed, count, made, in_vectors + lane < a.columns);
    }
    return count;
}

template <class S> KILN_INLINE void filter(const typename S::Args &a) {
    using index = typename S::index;
    constexpr int warps = S::threads / warp_size, range = warp_size * S::lanes * S::steps;
    __shared__ room_for<typename S::Item[warps][range]> room;
    __shared__ int counts[warps];
    const int thread = threadIdx.x, warp = thread / warp_size, lane = thread % warp_size, tile = blockIdx.x;
    typename S::Item *packed = room.get()[warp];
    await_inputs();

    const int count = pack_range<S>(a, (index(tile) * warps + warp) * range, packed);
    if (lane == 0)
        counts[warp] = count;
    __syncthreads();
    index before = 0;
    KILN_UNROLL for (int earlier = 0; earlier < warps - 1; earlier++) before +=
        earlier < warp ? counts[earlier] : 0;

    const int tiles = gridDim.x;
    const chain<S, index, counting> links = {
        (unsigned long long *)a.posts, tile, tiles, 0, 1, 1, 0, thread, S::threads};
    links.look_back(before + count, tile + 1 < tiles, false, before, true, true);
    const unsigned ticket = links.arrive(0);
    if (tile + 1 == tiles && thread == S::threads - 1)
        *(long long *)a.length = before + count;

    int at = lane - int(before & (warp_size - 1));
    if (is_below(at, count))
        finish_one<S>(a, 0, before + at, packed[at]);
#pragma unroll S::finish_unroll
    for (at += warp_size; at < count; at += warp_size)
        finish_one<S>(a, 0, before + at, packed[at]);
    links.leave(ticket);
}

} // namespace kiln::gpu

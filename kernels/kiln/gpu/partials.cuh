// A small fold to one value, in two halves. Its own kernel stops at one partial for each block. Each warp of
// a consumer then folds those for itself, which is quicker than waiting for a last block to do it.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

// The first `count` lanes' values, in order. The answer is in lane 0.
template <int Lanes, class T, class Op> KILN_INLINE T fold_first_lanes(T value, int count, Op op) {
    KILN_UNROLL for (int distance = 1; distance < Lanes; distance *= 2) {
        T later = shuffle_xor(value, distance);
        if ((int(threadIdx.x) % warp_size | distance) < count)
            value = op(value, later);
    }
    return value;
}

// Of 1 to 128 partials.
template <class T, class Op> KILN_INLINE T fold_partials(const T *partials, int count, Op op) {
    constexpr int each = 4;
    const int first = threadIdx.x % warp_size * each;
    T own[each];
    KILN_UNROLL for (int i = 0; i < each; i++) own[i] = partials[least(first + i, count - 1)];
    KILN_UNROLL for (int i = 1; i < each; i++) if (first + i < count) own[0] = op(own[0], own[i]);
    return shuffle_from(fold_first_lanes<warp_size>(own[0], (count + each - 1) / each, op), 0);
}

template <class S> KILN_INLINE void fold_to_partials(const typename S::Args &given) {
    using Item = typename S::Item;
    constexpr int run = S::lanes * S::unroll, warps = S::threads / warp_size;
    const int thread = threadIdx.x, columns = int(given.columns), start = blockIdx.x * (S::threads * run);
    const int first = start + thread * run,
              busy_threads = least((columns - start + run - 1) / run, S::threads);
    auto combine = [](const Item &p, const Item &q) { return S::combine(p, q); };
    await_inputs();

    // These loads and those of earlier folds' partials are in flight together.
    typename S::template Loaded<S::lanes> in[S::unroll];
    KILN_UNROLL for (int u = 0; u < S::unroll; u++)
        S::load(given, in[u], 0, least(first + u * S::lanes, columns - S::lanes));
    const typename S::Args a = S::prepare(given);

    Item total = {};
    KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
        if (first + u * S::lanes >= columns)
            break;
        Item made[S::lanes];
        S::compute(a, in[u], 0, first + u * S::lanes, made);
        KILN_UNROLL for (int i = 0; i < S::lanes; i++) total = u + i ? combine(total, made[i]) : made[i];
    }

    __shared__ words_of<Item> of_warp[warps];
    total = fold_first_lanes<warp_size>(total, busy_threads - thread / warp_size * warp_size, combine);
    if (thread % warp_size == 0)
        of_warp[thread / warp_size] = to_words(total);
    __syncthreads();
    if (thread >= warp_size)
        return;
    total = fold_first_lanes<warps>(from_words(of_warp[thread % warps]),
                                    least((busy_threads + warp_size - 1) / warp_size, warps), combine);
    if (thread == 0)
        finish_one<S>(a, blockIdx.x, 0, total);
}

} // namespace kiln::gpu

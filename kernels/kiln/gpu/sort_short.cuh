// A stable sort of rows that fit a block, which takes as many as it has room for. Each thread sorts a few
// neighbours in registers, and then runs of twice the length are merged through shared memory, level by
// level: a thread finds where its share of the merged run begins by bisection. Rows are padded with the
// highest rank, which stays at the end.
#pragma once
#include <kiln/array/keys.cuh>

namespace kiln::gpu {

template <class S> struct merge_sorter {
    using keys = sort_keys<S>;
    using Rank = pick<sizeof(typename keys::Bits) == 8, unsigned long long, unsigned>;
    static constexpr int items = S::items, tile = S::threads * items;

    // An integer can be had from its rank, but a zero or a NaN only from where it stood.
    static constexpr bool tracks_slots = S::positions || is_floating<typename keys::Key>;

    struct Tile {
        Rank ranks[tile + 1]; // a merge looks one past its runs
        unsigned short slots[tracks_slots ? tile : 1];
    };

    Tile &shared;
    int first; // of this thread's slots
    Rank ranks[items];
    int slots[items];

    KILN_INLINE void sort_own() {
        KILN_UNROLL for (int i = 0; i < items; i++) {
            ranks[i] = shared.ranks[first + i];
            slots[i] = first + i;
        }
        KILN_UNROLL for (int round = 0; round < items; round++) {
            KILN_UNROLL for (int i = round % 2; i + 1 < items; i += 2) {
                const Rank left = ranks[i], right = ranks[i + 1];
                const int left_slot = slots[i], right_slot = slots[i + 1];
                ranks[i] = least(left, right);
                ranks[i + 1] = most(left, right);
                slots[i] = right < left ? right_slot : left_slot;
                slots[i + 1] = right < left ? left_slot : right_slot;
            }
        }
    }

    KILN_INLINE void share() {
        KILN_UNROLL for (int i = 0; i < items; i++) {
            shared.ranks[first + i] = ranks[i];
            if constexpr (tracks_slots)
                shared.slots[first + i] = (unsigned short)slots[i];
        }
    }

    KILN_INLINE void merge(int start, int middle, int end) {
        int left = most(start, first - (end - middle)), limit = least(first, middle);
        while (left < limit) {
            const int probe = (left + limit) >> 1;
            if (shared.ranks[probe] <= shared.ranks[middle + first - probe - 1])
                left = probe + 1;
            else
                limit = probe;
        }
        int right = middle + first - left;
        Rank on_left = shared.ranks[left], on_right = shared.ranks[right];
        KILN_UNROLL for (int i = 0; i < items; i++) {
            const bool takes_right = right < end && (left >= middle || on_right < on_left);
            const int taken = takes_right ? right : left;
            const Rank next = shared.ranks[taken + 1];
            ranks[i] = takes_right ? on_right : on_left;
            if constexpr (tracks_slots)
                slots[i] = shared.slots[taken];
            if (takes_right)
                on_right = next, right++;
            else
                on_left = next, left++;
        }
    }
};

template <class S> KILN_INLINE void sort_short(const typename S::Args &a) {
    using index = typename S::index;
    using Sorter = merge_sorter<S>;
    using keys = typename Sorter::keys;
    __shared__ typename Sorter::Tile shared;
    const int thread = threadIdx.x, padded = int(a.padded.value), strands = padded / S::items;
    const index first_row = index(blockIdx.x) * a.block_rows;
    const int rows = int(least(a.block_rows, a.rows - first_row)), columns = int(a.columns);
    await_inputs();

    constexpr int batch = S::unroll;
    KILN_ROLLED for (int first = thread; first < Sorter::tile; first += batch * S::threads) {
        typename keys::Bits loaded[batch];
        KILN_UNROLL for (int i = 0; i < batch; i++) {
            const int slot = first + i * S::threads, row = int(index(slot) / a.padded);
            loaded[i] = keys::bits_ranked(keys::highest);
            if (row < rows && slot - row * padded < columns)
                loaded[i] = keys::at(a, first_row + row, slot - row * padded);
        }
        KILN_UNROLL for (int i = 0; i < batch; i++) {
            shared.ranks[first + i * S::threads] = keys::rank_of(loaded[i]);
        }
    }
    __syncthreads();

    Sorter sorter = {shared, thread * S::items};
    const int own_row = int(index(sorter.first) / a.padded), strand = thread - own_row * strands;
    const int row_start = own_row * padded, row_end = row_start + padded;
    sorter.sort_own();
    KILN_ROLLED for (int run = 1;; run *= 2) {
        sorter.share();
        __syncthreads();
        if (run >= strands)
            break;
        const int start = row_start + (strand & -2 * run) * S::items, middle = start + run * S::items;
        if (own_row < rows && middle < row_end)
            sorter.merge(start, middle, least(middle + run * S::items, row_end));
        __syncthreads();
    }

    KILN_ROLLED for (int at = thread; at < rows * columns; at += S::threads) {
        const int row = int(index(at) / a.length), slot = at + row * (padded - columns);
        const index place = first_row * columns + at;
        if constexpr (S::positions) {
            a.result[place] = shared.slots[slot] - row * padded;
        } else {
            const auto rank = typename keys::Bits(shared.ranks[slot]);
            ((typename keys::Bits *)a.result)[place] =
                keys::is_shared(rank) ? keys::at(a, first_row + row, shared.slots[slot] - row * padded)
                                      : keys::bits_ranked(rank);
        }
    }
}

} // namespace kiln::gpu

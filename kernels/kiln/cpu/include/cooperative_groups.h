// Cooperative groups: the grid, the block, and sets of a warp's lanes. A tile is a set whose mask is regular.
#pragma once

namespace cooperative_groups {

// A block if it has no lanes.
class thread_group {
  public:
    unsigned kiln__lanes;
    explicit thread_group(unsigned lanes = 0) : kiln__lanes(lanes) {}

    static unsigned kiln__rank() {
        return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    }
    unsigned thread_rank() const {
        return kiln__lanes ? __popc(kiln__lanes & ((1U << kiln__rank() % 32) - 1)) : kiln__rank();
    }
    unsigned num_threads() const {
        return kiln__lanes ? __popc(kiln__lanes) : blockDim.x * blockDim.y * blockDim.z;
    }
    unsigned size() const { return num_threads(); }
    void sync(KILN__SITE) const { kiln__lanes ? __syncwarp(kiln__lanes, site) : __syncthreads(site); }
};

struct thread_block : thread_group {
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 group_dim() { return blockDim; }
    static dim3 dim_threads() { return blockDim; }
};
inline thread_block this_thread_block() { return thread_block(); }

class coalesced_group : public thread_group {
    unsigned place, siblings;

    // A mask of lanes becomes a mask of ranks.
    unsigned ranks_of(unsigned lanes) const {
        unsigned ranks = 0, rank = 0;
        for (unsigned rest = kiln__lanes; rest; rest &= rest - 1)
            ranks |= unsigned((lanes & rest & -rest) != 0) << rank++;
        return ranks;
    }

  public:
    explicit coalesced_group(unsigned lanes, unsigned place = 0, unsigned siblings = 1)
        : thread_group(lanes), place(place), siblings(siblings) {}
    unsigned meta_group_rank() const { return place; }
    unsigned meta_group_size() const { return siblings; }

    template <class T> T shfl(T value, unsigned rank, KILN__SITE) const {
        const int lane = __fns(kiln__lanes, 0, rank % size() + 1);
        unsigned long long words[(sizeof(T) + 7) / 8] = {};
        __builtin_memcpy(words, (const void *)&value, sizeof(T));
        for (unsigned long long &word : words)
            word = __shfl_sync(kiln__lanes, word, lane, 32, site);
        return kiln__load<T>(words);
    }
    template <class T> T shfl_up(T value, unsigned delta, KILN__SITE) const {
        return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0), site);
    }
    template <class T> T shfl_down(T value, unsigned delta, KILN__SITE) const {
        return shfl(value, thread_rank() + (delta < size() - thread_rank() ? delta : 0), site);
    }
    template <class T> T shfl_xor(T value, unsigned flip, KILN__SITE) const {
        return shfl(value, thread_rank() ^ flip, site);
    }

    int any(int predicate, KILN__SITE) const { return __any_sync(kiln__lanes, predicate, site); }
    int all(int predicate, KILN__SITE) const { return __all_sync(kiln__lanes, predicate, site); }
    unsigned ballot(int predicate, KILN__SITE) const {
        return ranks_of(__ballot_sync(kiln__lanes, predicate, site));
    }
    template <class T> unsigned match_any(T value, KILN__SITE) const {
        return ranks_of(__match_any_sync(kiln__lanes, value, site));
    }
    template <class T> unsigned match_all(T value, int &all_equal, KILN__SITE) const {
        return ranks_of(__match_all_sync(kiln__lanes, value, &all_equal, site));
    }
};
inline coalesced_group coalesced_threads(KILN__SITE) { return coalesced_group(__activemask(site)); }

inline coalesced_group tiled_partition(const thread_group &parent, unsigned size) {
    const unsigned place = parent.thread_rank() / size;
    unsigned lanes = 0;
    if (!parent.kiln__lanes)
        lanes = ~0U >> (32 - size) << place * size % 32;
    for (unsigned rest = parent.kiln__lanes, rank = 0; rest; rest &= rest - 1)
        lanes |= rank++ / size == place ? rest & -rest : 0;
    return coalesced_group(lanes, place, (parent.size() + size - 1) / size);
}

template <unsigned Size, class Parent = void> struct thread_block_tile : coalesced_group {
    static_assert(Size && 32 % Size == 0, "on the CPU device, a tile has 1, 2, 4, 8, 16 or 32 threads");
    thread_block_tile(const coalesced_group &lanes) : coalesced_group(lanes) {}
    static constexpr unsigned num_threads() { return Size; }
    static constexpr unsigned size() { return Size; }
};
template <unsigned Size, class Parent> thread_block_tile<Size> tiled_partition(const Parent &parent) {
    return tiled_partition(parent, Size);
}
inline thread_block_tile<1> this_thread() { return tiled_partition(thread_block(), 1); }

template <class Label>
coalesced_group labeled_partition(const coalesced_group &parent, Label label, KILN__SITE) {
    return coalesced_group(__match_any_sync(parent.kiln__lanes, label, site));
}
inline coalesced_group binary_partition(const coalesced_group &parent, bool side, KILN__SITE) {
    return labeled_partition(parent, side, site);
}

struct grid_group {
    static bool is_valid() { return kiln__worker->grid_arrivals; }
    static dim3 block_index() { return blockIdx; }
    static dim3 dim_blocks() { return gridDim; }
    static dim3 group_dim() { return gridDim; }
    static unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
    static unsigned long long block_rank() {
        return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    }
    static unsigned long long num_threads() { return num_blocks() * thread_block().size(); }
    static unsigned long long size() { return num_threads(); }
    static unsigned long long thread_rank() {
        return block_rank() * thread_block().size() + thread_group::kiln__rank();
    }

    // One thread of each block counts itself in, and waits for the count to reach a whole number of grids.
    static void sync(KILN__SITE) {
        if (!is_valid())
            kiln__stop("a grid barrier needs a cooperative launch", site);
        __syncthreads(site);
        if (kiln__self() == kiln__worker->head) {
            unsigned long long *arrivals = kiln__worker->grid_arrivals;
            const unsigned long long phase = __atomic_fetch_add(arrivals, 1, __ATOMIC_SEQ_CST) / num_blocks();
            while (__atomic_load_n(arrivals, __ATOMIC_SEQ_CST) / num_blocks() == phase)
                __nanosleep(0);
        }
        __syncthreads(site);
    }
};
inline grid_group this_grid() { return grid_group(); }

template <class Group> void sync(const Group &group, KILN__SITE) { group.sync(site); }

} // namespace cooperative_groups

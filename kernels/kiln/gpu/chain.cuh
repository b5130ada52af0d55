// How a block learns the total of the tiles before its own, within the launch, with brackets that do not
// depend on timing.
//
// Tiles are the leaves of a tree with a fixed radix. Each tile posts one total: that of the largest subtree
// that ends with it. What lies before a tile is then its earlier siblings at each level, and these are read
// side by side. A post waits only for lower levels, so no wait runs along the whole array. Each word of a
// post carries its own mark, so there are no fences. The last block to leave a subtree clears its posts.
//
// A tile may hold `width` rows side by side, and there may be several chains, whose blocks alternate. A block
// waits only for blocks with lower indices, which have started before it.
#pragma once
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

// Room in shared memory, where no constructor may run. It is aligned for the widest access.
template <class T> struct alignas(alignof(T) > 16 ? alignof(T) : 16) room_for {
    char bytes[sizeof(T)];
    KILN_INLINE T &get() { return *(T *)bytes; }
};

// S has `threads` and `max_width`. Op::combine joins two values of type T.
template <class S, class T, class Op> struct chain {
    using word = unsigned long long;
    static constexpr int words = words_of<T>::count;
    static constexpr bool single = S::max_width == 1; // a post is one value, and a warp reads many at once
    static constexpr int bits = single ? 5 : 2, radix = 1 << bits, max_levels = 26 / bits + 1;
    static constexpr unsigned pause_ns = 100;
    using Found = T[max_levels][S::max_width];

    word *memory; // zero between launches
    int tile, tiles, which, chains;
    int width, slot, strand, strands; // a thread works on one slot; strands past the last are idle
    int first = 0;                    // no earlier tile counts

    // The post of a subtree beside this tile's own. Single ones lie level by level, so that siblings share
    // lines.
    KILN_INLINE word *post_of(int level, int place) const {
        const int at = single ? 2 * tiles - (2 * tiles >> level) + (tile >> bits * level & -radix) + place
                              : sibling(level, place);
        return memory + size_t(at * chains + which) * width * words;
    }

    // A subtree's counter has the index of its first child's post.
    KILN_INLINE unsigned *counter_of(int level) const {
        return (unsigned *)(memory + size_t(gridDim.x) * (1 + single) * width * words) +
               sibling(level, 0) * chains + which;
    }

    KILN_INLINE int digit(int level) const { return tile >> bits * level & (radix - 1); }
    KILN_INLINE bool has_level(int level) const { return (tiles - 1) >> bits * level != 0; }

    // The last tile of a subtree beside this tile's own.
    KILN_INLINE int sibling(int level, int place) const {
        return (((tile >> bits * level & -radix) + place + 1) << bits * level) - 1;
    }
    // The siblings that count are those from this place up to the tile's own digit.
    KILN_INLINE int lowest(int level) const {
        return most((first >> bits * level) - (tile >> bits * level & -radix), 0);
    }
    KILN_INLINE bool adds(int level) const { return lowest(level) < digit(level); }

    KILN_INLINE void post(const T &total) const {
        const int level = (__ffs(~tile) - 1) / bits;
        const words_of<T> parts = to_words(total);
        KILN_UNROLL for (int i = 0; i < words; i++)
            store_relaxed(post_of(level, digit(level)) + slot * words + i, word(1) << 32 | parts.at[i]);
    }

    // A reader's copy of a post.
    struct Copy {
        word at[words] = {};

        KILN_INLINE bool missing() const {
            unsigned marks = 1;
            KILN_UNROLL for (int i = 0; i < words; i++) marks &= unsigned(at[i] >> 32);
            return !marks;
        }

        // Hundreds of blocks wait for the same few posts, so one that has come is not read again.
        KILN_INLINE void poll(const word *from) {
            if (missing())
                load_relaxed(at, from);
        }

        KILN_INLINE T value() const {
            words_of<T> parts;
            KILN_UNROLL for (int i = 0; i < words; i++) parts.at[i] = unsigned(at[i]);
            return from_words(parts);
        }
    };

    // A warp takes a level, and each lane a sibling.
    KILN_INLINE void gather_by_warp(int level, Found &found) const {
        const int lane = threadIdx.x % warp_size;
        const int count = digit(level) - lowest(level);
        const word *from = post_of(level, lowest(level) + lane);
        Copy copy;
        for (;; __nanosleep(pause_ns)) {
            if (lane < count)
                copy.poll(from);
            if (!__any_sync(whole_warp, lane < count && copy.missing()))
                break;
        }
        T total = copy.value();
        KILN_ROLLED for (int distance = 1; distance < count; distance *= 2) {
            const T earlier = shuffle_up(total, distance);
            if (lane >= distance && lane < count)
                total = Op::combine(earlier, total);
        }
        if (lane == count - 1)
            found[level][0] = total;
    }

    // A thread takes a level of one slot.
    KILN_INLINE void gather_by_thread(int level, Found &found) const {
        constexpr int batch = words <= 2 ? radix - 1 : 1;
        const int count = digit(level) - lowest(level);
        const unsigned stride = unsigned(chains * width * words) << bits * level;
        const word *from = post_of(level, lowest(level)) + slot * words;
        T total;
        KILN_ROLLED for (int done = 0; done < count; done += batch, from += size_t(batch) * stride) {
            Copy copies[batch];
            for (;; __nanosleep(pause_ns)) {
                KILN_UNROLL for (int i = 0; i < batch; i++) if (done + i < count) copies[i].poll(
                    from + size_t(i) * stride);
                bool missing = false;
                KILN_UNROLL for (int i = 0; i < batch; i++) missing |=
                    done + i < count && copies[i].missing();
                if (!missing)
                    break;
            }
            KILN_UNROLL for (int i = 0; i < batch; i++) {
                if (done + i == 0)
                    total = copies[i].value();
                else if (done + i < count)
                    total = Op::combine(total, copies[i].value());
            }
        }
        found[level][slot] = total;
    }

    KILN_INLINE void gather(int from, int to, Found &found) const {
        if constexpr (single) {
            KILN_ROLLED for (int level = from + threadIdx.x / warp_size; level < to;
                             level += S::threads / warp_size) if (adds(level)) gather_by_warp(level, found);
        } else if (strand < strands) {
            KILN_ROLLED for (int level = from + strand; level < to; level += strands) if (adds(level))
                gather_by_thread(level, found);
        }
        __syncthreads();
    }

    // Puts the levels below `to` on the left of `value`, which may hold nothing yet.
    KILN_INLINE void prepend(int to, const Found &found, T &value, bool filled) const {
        KILN_ROLLED for (int level = 0; level < to; level++) if (adds(level)) {
            T sum = found[level][slot];
            if (filled)
                sum = Op::combine(sum, value);
            value = sum;
            filled = true;
        }
    }

    // Every thread calls this, and it has a barrier. Where `continues`, the next tile needs this one's total,
    // which the threads of the last strand give; if it `restarts`, nothing before this tile is part of that.
    // Where `wanted`, what lies before the tile goes on the left of `value`.
    KILN_INLINE void look_back(T total, bool continues, bool restarts, T &value, bool filled,
                               bool wanted) const {
        __shared__ room_for<Found> room;
        Found &found = room.get();
        const int levels = (32 - __clz(tile) + bits - 1) / bits;
        const int own_level = continues && !restarts ? (__ffs(~tile) - 1) / bits : 0;
        KILN_ROLLED for (int from = 0, to = own_level, round = own_level == 0; round < 2; round++) {
            if (round == 1) {
                if (continues && strand == strands - 1) {
                    prepend(own_level, found, total, true);
                    post(total);
                }
                from = own_level, to = levels;
            }
            gather(from, to, found);
        }
        if (wanted)
            prepend(levels, found, value, filled);
    }

    KILN_INLINE int children(int level) const {
        return least(((tiles - 1) >> bits * level) - (tile >> bits * level & -radix) + 1, radix);
    }

    // Tells the first thread how many children have left the subtree before.
    KILN_INLINE unsigned arrive(int level) const {
        return threadIdx.x == 0 && children(level) > 1 ? atomicInc(counter_of(level), children(level) - 1)
                                                       : 0;
    }

    // `ticket` is from arrive(0), which is called after look_back and early enough to hide its latency.
    KILN_INLINE void leave(unsigned ticket) const {
        if (threadIdx.x >= warp_size)
            return;
        KILN_ROLLED for (int level = 0; int(__shfl_sync(whole_warp, ticket, 0)) == children(level) - 1;) {
            const int lane = threadIdx.x, step = single ? warp_size : 1;
            KILN_ROLLED for (int place = lane % step; place < children(level) - 1; place += step) {
                KILN_ROLLED for (int i = lane / step; i < width * words; i += warp_size / step)
                    store_relaxed(post_of(level, place) + i, 0);
            }
            if (!has_level(++level))
                break;
            ticket = arrive(level);
        }
    }
};

} // namespace kiln::gpu

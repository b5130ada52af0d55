// A stable radix sort of long rows, a byte of the rank at a time from the lowest. One launch counts each
// row's digits for all the passes. Each pass is then one sweep: a block takes the row's next tile, puts it in
// order in shared memory, and learns where its digits go by looking back at what the tiles before it have
// posted. A pass in which all of a row's keys have the same digit is left out.
#pragma once
#include <kiln/array/keys.cuh>
#include <kiln/gpu/words.cuh>

extern __shared__ uint4 kiln_sort_memory[];

namespace kiln::gpu {

template <class S> struct radix {
    using index = typename S::index;
    using keys = sort_keys<S>;
    using Bits = typename keys::Bits;
    using Count = unsigned_like<index>;
    static constexpr int digits = 256, passes = sizeof(Bits);

    // What the first launch leaves for each row.
    struct Summary {
        Count starts[passes][digits];
        unsigned next_tile[passes];
        unsigned needed; // a bit for each pass
    };

    KILN_INLINE static unsigned digit_of(Bits bits, int pass) {
        const Bits rank = keys::rank_of(bits);
        if constexpr (passes == 8)
            return __byte_perm(unsigned(rank), unsigned(rank >> 32), pass) & (digits - 1);
        else
            return __byte_perm(rank, 0, 0x4440 | pass);
    }

    // Where a row's keys stand with so many passes to come. The last pass ends at home.
    KILN_INLINE static Bits *keys_with(const typename S::Args &a, index row, int to_come) {
        return (Bits *)(to_come % 2 ? a.away : a.home) + row * a.columns;
    }

    // The sum of the lower digits' counts. Every thread of the block calls it, and the first have a digit
    // each.
    template <class T> KILN_INLINE static T sum_before(T count, T *warp_sums) {
        const int lane = threadIdx.x % warp_size, warp = threadIdx.x / warp_size;
        T sum = count;
        if (threadIdx.x < digits) {
            KILN_UNROLL for (int distance = 1; distance < warp_size; distance *= 2) {
                const T lower = __shfl_up_sync(whole_warp, sum, distance);
                sum += lane >= distance ? lower : 0;
            }
            if (lane == warp_size - 1)
                warp_sums[warp] = sum;
        }
        __syncthreads();
        KILN_UNROLL for (int lower = 0; lower < digits / warp_size - 1; lower++) {
            sum += lower < warp ? warp_sums[lower] : 0;
        }
        return sum - count;
    }
};

// ---- Counting ----

template <class S> struct digit_counter : radix<S> {
    using R = radix<S>;
    using index = typename S::index;
    using typename R::Bits;
    using typename R::Count;

    // Several copies of each counter spread a warp over the banks.
    static constexpr int counters = R::passes * R::digits, copies = warp_size / R::passes;

    const typename S::Args &a;
    index row;
    unsigned (&counts)[counters][copies];

    // A fused producer runs once, and the passes read what it made.
    KILN_INLINE void take(Bits bits, index column) const {
        if constexpr (S::fused)
            R::keys_with(a, row, R::passes)[column] = bits;
        KILN_UNROLL for (int pass = 0; pass < R::passes; pass++) {
            atomicAdd(&counts[pass * R::digits + R::digit_of(bits, pass)][threadIdx.x % copies], 1U);
        }
    }

    KILN_INLINE void take_span(index start, index end) const {
        constexpr int step = S::threads * S::unroll;
        index column = start + index(threadIdx.x);
        KILN_ROLLED for (; column + step - S::threads < end; column += step) {
            Bits loaded[S::unroll];
            KILN_UNROLL for (int u = 0; u < S::unroll; u++) {
                loaded[u] = R::keys::at(a, row, column + u * S::threads);
            }
            KILN_UNROLL for (int u = 0; u < S::unroll; u++) take(loaded[u], column + u * S::threads);
        }
        KILN_ROLLED for (; column < end; column += S::threads) take(R::keys::at(a, row, column), column);
    }

    KILN_INLINE Count total(int counter) const {
        Count sum = 0;
        KILN_UNROLL for (int i = 0; i < copies; i++) sum +=
            counts[counter][(i + counter / R::passes) % copies];
        return sum;
    }

    // `totals` holds the whole row's counts and is left zero, or is NULL if this block saw all of the row.
    KILN_INLINE void summarise(Count *totals) const {
        __shared__ Count warp_sums[R::digits / warp_size];
        auto &summary = ((typename R::Summary *)a.summaries)[row];
        unsigned needed = 0;
        KILN_ROLLED for (int pass = 0; pass < R::passes; pass++) {
            const int counter = pass * R::digits + threadIdx.x;
            const bool has_digit = threadIdx.x < R::digits;
            const Count count = !has_digit ? 0
                                : totals   ? atomicExch(totals + counter, Count(0))
                                           : total(counter);
            const Count start = R::sum_before(count, warp_sums);
            if (has_digit)
                summary.starts[pass][threadIdx.x] = start;
            needed |= unsigned(!__syncthreads_or(count == Count(a.columns))) << pass;
        }
        // One pass must write the result, and the first must not write where the producer's keys stand.
        needed += !needed;
        if (S::fused && (R::passes - __popc(needed)) % 2)
            needed |= needed + 1;
        if (threadIdx.x < R::passes)
            summary.next_tile[threadIdx.x] = 0;
        if (threadIdx.x == 0)
            summary.needed = needed;
    }
};

template <class S> KILN_INLINE void count_digits(const typename S::Args &a) {
    using index = typename S::index;
    using Counter = digit_counter<S>;
    using Count = typename Counter::Count;
    __shared__ unsigned counts[Counter::counters][Counter::copies];
    const index row = index(blockIdx.x) / a.splits, split = index(blockIdx.x) % a.splits;
    const Counter counter = {{}, a, row, counts};
    KILN_ROLLED for (int i = threadIdx.x; i < Counter::counters * Counter::copies; i += S::threads) {
        (&counts[0][0])[i] = 0;
    }
    __syncthreads();
    await_inputs();

    const index posts = a.rows * a.tiles.value * Counter::digits, stride = index(gridDim.x) * S::threads;
    KILN_ROLLED for (index i = index(blockIdx.x) * S::threads + index(threadIdx.x); i < posts; i += stride) {
        ((Count *)a.posts)[i] = 0;
    }
    counter.take_span(split * a.span, least(split * a.span + a.span, a.columns));
    __syncthreads();

    Count *totals = nullptr;
    if (a.splits.value > 1) {
        totals = (Count *)a.totals + row * (Counter::counters + 1);
        KILN_ROLLED for (int i = threadIdx.x; i < Counter::counters; i += S::threads) {
            atomicAdd(totals + i, counter.total(i));
        }
        if (!arrives_last((unsigned *)(totals + Counter::counters), unsigned(a.splits.value)))
            return;
    }
    counter.summarise(totals);
}

// ---- One pass ----

template <class S> struct sweeper : radix<S> {
    using R = radix<S>;
    using index = typename S::index;
    using typename R::Bits;
    using typename R::Count;
    static constexpr int items = S::items, tile_size = S::threads * items, warps = S::threads / warp_size;

    struct Shared {
        unsigned places[warps][R::digits]; // first each warp's counts, then where its next key goes
        index moves[R::digits];            // from a place in the tile to one in the row
        Bits keys[tile_size];
        index positions[S::positions ? tile_size : 1];
    };

    static constexpr int window = 4; // of earlier tiles' posts, read at once

    // A tile posts a word for each digit: a number above a two-bit state. The number is first the tile's own
    // count, and then where the digit's next key goes. That state alternates, so no pass has to clear them.
    static constexpr Count own_count = 1;
    KILN_INLINE Count settled() const { return 2 + done % 2; }

    const typename S::Args &a;
    Shared &shared;
    index row, tile;
    int pass, done, to_come; // the passes before and after this one
    int size;                // of this tile
    Bits held[items];
    index positions[S::positions ? items : 1];

    // Narrow positions can wait in the result's memory, each row's in its own part.
    KILN_INLINE index *positions_with(int passes) const {
        return passes % 2 ? (index *)a.away_positions + row * a.columns
                          : (index *)(a.result + row * a.columns);
    }

    KILN_INLINE void load() {
        const int first = threadIdx.x / warp_size * (warp_size * items) + threadIdx.x % warp_size;
        const index column = tile * tile_size + first;
        const Bits *from = R::keys_with(a, row, to_come + 1);
        if constexpr (!S::fused)
            from = done ? from : (const Bits *)a.keys + row * a.columns;
        KILN_UNROLL for (int i = 0; i < items; i++) {
            held[i] = i * warp_size < size - first ? from[column + i * warp_size]
                                                   : R::keys::bits_ranked(R::keys::highest);
        }
        if constexpr (S::positions) {
            const index *earlier = positions_with(to_come + 1) + column;
            const int known = done ? size - first : 0;
            KILN_UNROLL for (int i = 0; i < items; i++) {
                positions[i] = i * warp_size < known ? earlier[i * warp_size] : column + i * warp_size;
            }
        }
    }

    KILN_INLINE volatile Count *post() const {
        return (Count *)a.posts + (row * a.tiles.value + tile) * R::digits + threadIdx.x;
    }

    // The lanes of the warp that have the same digit. Half of it is tested at a time: given all eight bits,
    // the assembler loads every predicate register at once, and can then fail for want of one.
    KILN_INLINE static unsigned peers_of(unsigned digit) {
        const unsigned halves[] = {digit, __byte_perm(digit * 16, 0, 0x4441)};
        unsigned peers = whole_warp;
        KILN_UNROLL for (int bit = 0; bit < 8; bit += 2) {
            const unsigned lower = lanes_agreeing(halves[bit / 4], 1U << bit % 4);
            peers = and_of_three(peers, lower, lanes_agreeing(halves[bit / 4], 2U << bit % 4));
        }
        return peers;
    }

    KILN_INLINE void put_in_order() {
        const unsigned lane = threadIdx.x % warp_size, lower_lanes = (1U << lane) - 1;
        unsigned *places = shared.places[threadIdx.x / warp_size];
        KILN_UNROLL for (int i = 0; i < items; i++) {
            const unsigned digit = R::digit_of(held[i], pass), peers = peers_of(digit);
            const unsigned place = places[digit] + __popc(peers & lower_lanes);
            __syncwarp();
            if (peers >> lane == 1)
                places[digit] = place + 1;
            __syncwarp();
            shared.keys[place] = held[i];
            if constexpr (S::positions)
                shared.positions[place] = positions[i];
        }
    }

    // Where the tile's first key with this thread's digit goes. A row's first tile only ever posts that.
    KILN_INLINE Count look_back() const {
        Count start = 0;
        for (index back = 1;;) {
            Count words[window];
            KILN_UNROLL for (int i = 0; i < window; i++) {
                words[i] = post()[-least(back + i, tile) * R::digits];
            }
            KILN_UNROLL for (int i = 0; i < window; i++) {
                if (words[i] % 4 == settled())
                    return start + words[i] / 4;
                if (words[i] % 4 != own_count)
                    break;
                start += words[i] / 4;
                back++;
            }
        }
    }

    // Calls put(column, at) for each place in the tile.
    template <class Put> KILN_INLINE void scatter(Put put) const {
        const auto put_one = [&](int at) { put(shared.moves[R::digit_of(shared.keys[at], pass)] + at, at); };
        if (size == tile_size) {
            KILN_UNROLL for (int i = 0; i < items; i++) put_one(i * S::threads + threadIdx.x);
        } else {
            KILN_ROLLED for (int at = threadIdx.x; at < size; at += S::threads) put_one(at);
        }
    }

    KILN_INLINE void store() const {
        Bits *keys = R::keys_with(a, row, to_come);
        if constexpr (!S::positions) {
            scatter([&](index column, int at) { keys[column] = shared.keys[at]; });
        } else if (to_come) {
            index *later = positions_with(to_come);
            scatter([&](index column, int at) {
                const index position = shared.positions[at];
                keys[column] = shared.keys[at];
                later[column] = position;
            });
        } else {
            auto *result = a.result + row * a.columns;
            scatter([&](index column, int at) { result[column] = shared.positions[at]; });
        }
    }
};

template <class S> KILN_INLINE void sweep(const typename S::Args &a) {
    using index = typename S::index;
    using Sweeper = sweeper<S>;
    using Count = typename Sweeper::Count;
    auto &shared = *(typename Sweeper::Shared *)kiln_sort_memory;
    __shared__ unsigned ticket, warp_sums[Sweeper::digits / warp_size];
    const unsigned thread = threadIdx.x;
    const int pass = int(a.pass);
    const index row = index(blockIdx.x) / a.tiles;
    auto &summary = ((typename Sweeper::Summary *)a.summaries)[row];
    unsigned *warp_counts = shared.places[thread / warp_size];
    KILN_UNROLL for (int i = 0; i < Sweeper::digits; i += warp_size) warp_counts[i + thread % warp_size] = 0;
    await_inputs();

    // Tiles are taken in the order in which blocks start, so a block only waits for those that are running.
    const unsigned needed = summary.needed;
    if (thread == 0)
        ticket = atomicAdd(&summary.next_tile[pass], 1U);
    __syncthreads();
    if (!(needed >> pass & 1))
        return;
    const index tile = ticket;
    Sweeper s = {
        {}, a, shared, row, tile, pass, __popc(needed & ((1U << pass) - 1)), __popc(needed >> pass) - 1};
    s.size = int(least<index>(Sweeper::tile_size, a.columns - tile * Sweeper::tile_size));
    // The vote tells the compiler that the warp does not diverge.
    const bool has_keys = __any_sync(whole_warp, int(thread / warp_size) * warp_size * S::items < s.size);
    s.load();
    if (has_keys) {
        KILN_UNROLL for (int i = 0; i < S::items; i++)
            atomicAdd(&warp_counts[s.digit_of(s.held[i], pass)], 1U);
    }
    __syncthreads();

    const bool has_digit = thread < Sweeper::digits;
    unsigned count = 0;
    if (has_digit) {
        KILN_UNROLL for (int warp = 0; warp < Sweeper::warps; warp++) count += shared.places[warp][thread];
        *s.post() = tile ? Count(count) * 4 + Sweeper::own_count
                         : (summary.starts[pass][thread] + count) * 4 + s.settled();
    }
    const unsigned first_place = Sweeper::sum_before(count, warp_sums);
    if (has_digit) {
        unsigned place = first_place;
        KILN_UNROLL for (int warp = 0; warp < Sweeper::warps; warp++) {
            const unsigned in_warp = shared.places[warp][thread];
            shared.places[warp][thread] = place;
            place += in_warp;
        }
    }
    __syncthreads();

    if (has_keys)
        s.put_in_order();
    if (has_digit) {
        const Count start = tile ? s.look_back() : summary.starts[pass][thread];
        *s.post() = (start + count) * 4 + s.settled();
        shared.moves[thread] = index(start) - index(first_place);
    }
    __syncthreads();
    s.store();
}

} // namespace kiln::gpu

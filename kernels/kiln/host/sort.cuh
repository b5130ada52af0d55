// A stable sort on the CPU. One task sorts a run of records: it deals them into buckets by the leading bits
// of the range that they really span, again and again, and finishes each handful by counting with vectors how
// many are smaller than each. Where rows are long, all tasks first deal a row into buckets of about one size,
// chosen from a sample, and then take a bucket each.
#pragma once
#include <kiln/array/keys.cuh>

extern __shared__ char kiln_sort_memory[];

namespace kiln::host {

#if defined(__AVX512F__)
constexpr int sort_vector_bytes = 64;
#elif defined(__AVX2__)
constexpr int sort_vector_bytes = 32;
#else
constexpr int sort_vector_bytes = 16;
#endif

template <class S> struct run_sorter {
    using keys = sort_keys<S>;
    using Bits = typename keys::Bits;
    using Count = pick<S::long_counts, unsigned long long, unsigned>;
    using Result = pick<S::positions, long long, Bits>;

    struct Placed {
        Bits rank;
        Count position;
    };
    using Record = pick<S::positions, Placed, Bits>;

    // Signed, since every processor can compare those.
    using Lane = pick<sizeof(Bits) == 8, long long, int>;
    typedef Lane Vector __attribute__((vector_size(sort_vector_bytes)));
    static constexpr int width = sort_vector_bytes / sizeof(Lane), handful = 4 * width;
    static constexpr int most_counted = 2 * handful, block = 256;

    KILN_INLINE static Record record_of(Bits bits, long long column) {
        if constexpr (S::positions)
            return {keys::rank_of(bits), Count(column)};
        else
            return bits;
    }
    KILN_INLINE static Bits rank_of(Bits bits) { return keys::rank_of(bits); }
    KILN_INLINE static Bits rank_of(const Placed &record) { return record.rank; }
    KILN_INLINE static Result result_of(Bits bits) { return bits; }
    KILN_INLINE static Result result_of(const Placed &record) { return record.position; }

    static void give(const Record *records, size_t count, Result *results) {
        if constexpr (!S::positions) {
            if (records != results)
                memcpy(results, records, count * sizeof *records);
        } else {
#pragma GCC ivdep
            for (size_t i = 0; i < count; i++)
                results[i] = result_of(records[i]);
        }
    }

    template <int Vectors>
    KILN_INLINE static void count_smaller(const Lane *ranks, int count, int first, Lane *smaller) {
        Vector mine[Vectors], below[Vectors] = {};
        for (int v = 0; v < Vectors; v++)
            mine[v] = ((const Vector *)(ranks + first))[v];
        for (int other = 0; other < count; other++)
            for (int v = 0; v < Vectors; v++)
                below[v] = ranks[other] < mine[v] ? below[v] + 1 : below[v];
        for (int v = 0; v < Vectors; v++)
            ((Vector *)(smaller + first))[v] = below[v];
    }

    __noinline__ static void sort_few(const Record *records, int count, Result *results) {
        alignas(Vector) Lane ranks[most_counted], smaller[most_counted];
        Result unsorted[most_counted]; // `results` may be the records' own memory
        constexpr Bits to_signed = sizeof(Bits) == sizeof(Lane) ? keys::sign : 0;
        for (int i = 0; i < count; i++) {
            ranks[i] = Lane(rank_of(records[i]) ^ to_signed);
            unsorted[i] = result_of(records[i]);
        }
        if (count <= width)
            count_smaller<1>(ranks, count, 0, smaller);
        else
            for (int first = 0; first < count; first += handful)
                count_smaller<4>(ranks, count, first, smaller);
        unsigned char equals[most_counted] = {};
        for (int i = 0; i < count; i++)
            results[smaller[i] + equals[smaller[i]]++] = unsorted[i];
    }

    // Counts the records in their buckets or, given `to`, also moves them there.
    template <class Digit>
    KILN_INLINE static void deal(const Record *records, size_t count, Count *ends, Record *to, Digit digit) {
        for (size_t start = 0; start < count; start += block) {
            const int size = int(least<size_t>(block, count - start));
            unsigned digits[block];
            for (int i = 0; i < size; i++)
                digits[i] = digit(rank_of(records[start + i]));
            if (to) {
#pragma GCC unroll 4
                for (int i = 0; i < size; i++)
                    to[ends[digits[i]]++] = records[start + i];
            } else {
#pragma GCC unroll 4
                for (int i = 0; i < size; i++)
                    ends[digits[i]]++;
            }
        }
    }

    KILN_INLINE static int bits_in(unsigned long long n) { return n ? 64 - __builtin_clzll(n) : 0; }

    // Spoils `records` and `spare`, either of which may be the memory of `results`. `ends` has room for the
    // buckets of every level.
    __noinline__ static void sort(Record *records, Record *spare, size_t count, Result *results,
                                  Count *ends) {
        if (count <= most_counted)
            return sort_few(records, int(count), results);
        Bits low = rank_of(records[0]), high = low, falls = 0;
        for (size_t i = 1; i < count; i++) {
            const Bits rank = rank_of(records[i]);
            low = least(low, rank);
            high = most(high, rank);
            falls |= rank < rank_of(records[i - 1]);
        }
        if (!falls)
            return give(records, count, results);

        const int range_bits = bits_in(high - low), count_bits = bits_in(count);
        const int digit_bits = range_bits <= least(count_bits, S::most_digit_bits)
                                   ? range_bits
                                   : least(most(count_bits - 3, S::least_digit_bits), S::most_digit_bits);
        const int shift = most(range_bits - digit_bits, 0);
        const unsigned buckets = unsigned(Bits(high - low) >> shift) + 1;
        const auto digit = [=](Bits rank) { return unsigned(Bits(rank - low) >> shift); };
        memset(ends, 0, buckets * sizeof *ends);
        deal(records, count, ends, nullptr, digit);
        if constexpr (!S::positions && !is_floating<typename keys::Key>) {
            if (shift == 0) {
                for (unsigned b = 0; b < buckets; results += ends[b++])
                    for (size_t i = 0, equal = ends[b]; i < equal; i++)
                        results[i] = keys::bits_ranked(Bits(low + b));
                return;
            }
        }
        Count total = 0;
        for (unsigned b = 0; b < buckets; b++) {
            const Count size = ends[b];
            ends[b] = total;
            total += size;
        }
        deal(records, count, ends, spare, digit);
        if (shift == 0)
            return give(spare, count, results);

        Count start = 0;
        for (unsigned b = 0; start < count; start = ends[b++]) {
            while (b + 1 < buckets && (ends[b + 1] - start <= handful || ends[b] == start))
                b++;
            sort(spare + start, records + start, ends[b] - start, results + start, ends + buckets);
        }
    }
};

template <class S> struct row_sorter : run_sorter<S> {
    using run = run_sorter<S>;
    using index = typename S::index;
    using typename run::Bits;
    using typename run::Count;
    using typename run::Record;
    using typename run::Result;
    enum phase { sampling, counting, dealing, sorting_buckets };
    static constexpr int buckets = S::buckets, cells = 1 << S::cell_bits;

    // The range between the sample's extremes is cut into equal cells, and each belongs to a bucket.
    struct Guide {
        unsigned long long low, high, shift;
        unsigned char bucket[cells];

        KILN_INLINE unsigned cell_of(Bits rank) const {
            return unsigned(Bits(least(most(rank, Bits(low)), Bits(high)) - Bits(low)) >> shift);
        }
    };

    const typename S::Args a;

    // A task's own memory: two runs of `capacity` records, and the buckets' ends.
    KILN_INLINE Record *own_run(int which) const { return (Record *)kiln_sort_memory + which * a.capacity; }
    KILN_INLINE Count *own_ends() const { return (Count *)own_run(2); }

    KILN_INLINE Result *results(index row) const { return (Result *)a.result + row * a.columns; }
    KILN_INLINE Guide &guide(index row) const { return ((Guide *)a.guides)[row]; }
    KILN_INLINE Count *counts(index row, index part) const {
        return (Count *)a.counts + (row * a.parts + part) * buckets;
    }

    // There is one copy of the producer's code, so a key that is made twice has the same bits twice.
    __noinline__ void fetch(index row, index from, index count, Record *records) const {
        const typename S::Args args = a; // a copy that no store can reach
#pragma GCC ivdep
        for (index i = 0; i < count; i++)
            records[i] = run::record_of(sort_keys<S>::at(args, row, from + i), from + i);
    }

    void sort_rows(index first) const {
        for (index row = first; row < least(first + a.span, a.rows); row++) {
            fetch(row, 0, a.columns, own_run(0));
            run::sort(own_run(0), own_run(1), a.columns, results(row), own_ends());
        }
    }

    void sample(index row) const {
        constexpr int size = 4 * buckets;
        Record records[size], spare[size];
        Result order[size];
        Bits ranks[size];
        const index stride = a.columns / size;
        for (int i = 0; i < size; i++) {
            fetch(row, i * stride + index(i * 2654435761U >> 8) % stride, 1, records + i);
            ranks[i] = run::rank_of(records[i]);
            if constexpr (S::positions)
                records[i].position = i;
        }
        run::sort(records, spare, size, order, own_ends());
        const auto quantile = [&](int bucket) {
            const Result found = order[bucket * (size / buckets)];
            return S::positions ? ranks[found] : run::rank_of(Bits(found));
        };

        // One below the first quantile, so that the first bucket has a cell.
        Guide &g = guide(row);
        g.low = most<Bits>(quantile(1), 1) - 1;
        g.high = quantile(buckets - 1);
        g.shift = most(run::bits_in(g.high - g.low) - S::cell_bits, 0);
        for (unsigned b = 0, from = 0; b < buckets; b++) {
            const unsigned to = b + 1 < buckets ? g.cell_of(quantile(b + 1)) : from + 1;
            memset(g.bucket + from, int(b), to - from);
            from = to;
        }
    }

    // Leaves in `starts` where one part's records go in each bucket.
    void find_starts(index row, index part, Count (&starts)[buckets]) const {
        Count sizes[buckets] = {}, total = 0;
        for (index other = 0; other < a.parts; other++) {
            if (other == part)
                memcpy(starts, sizes, sizeof starts);
            for (int b = 0; b < buckets; b++)
                sizes[b] += counts(row, other)[b];
        }
        for (int b = 0; b < buckets; total += sizes[b++])
            starts[b] += total;
    }

    void deal_part(index row, index part) const {
        Count ends[buckets] = {};
        Record records[run::block], *to = nullptr;
        if (a.phase == dealing) {
            find_starts(row, part, ends);
            to = (Record *)a.dealt + row * a.columns;
            if (part == 0)
                memcpy((Count *)a.starts + row * buckets, ends, sizeof ends);
        }
        const Guide &g = guide(row);
        const index end = least(part * a.span + a.span, a.columns);
        for (index from = part * a.span; from < end; from += run::block) {
            const int count = int(least<index>(run::block, end - from));
            unsigned in_cell[run::block];
            fetch(row, from, count, records);
            for (int i = 0; i < count; i++)
                in_cell[i] = g.cell_of(run::rank_of(records[i]));
            if (to) {
                for (int i = 0; i < count; i++) {
                    Record *place = to + ends[g.bucket[in_cell[i]]]++;
                    *place = records[i];
                    __builtin_prefetch((char *)place + 64, 1);
                }
            } else {
#pragma GCC unroll 4
                for (int i = 0; i < count; i++)
                    ends[g.bucket[in_cell[i]]]++;
            }
        }
        if (!to)
            memcpy(counts(row, part), ends, sizeof ends);
    }

    void sort_bucket(index row, index bucket) const {
        const Count *starts = (Count *)a.starts + row * buckets;
        const index count = (bucket + 1 < buckets ? starts[bucket + 1] : a.columns) - starts[bucket];
        const index start = row * a.columns + starts[bucket];
        Record *spare = count <= a.capacity ? own_run(0) : (Record *)a.spare_records + start;
        run::sort((Record *)a.dealt + start, spare, count, (Result *)a.result + start, own_ends());
    }
};

template <class S> KILN_INLINE void sort(const typename S::Args &a) {
    using Sorter = row_sorter<S>;
    const Sorter sorter = {{}, a};
    const typename S::index task = blockIdx.x;
    if constexpr (!S::long_rows)
        sorter.sort_rows(task * a.span);
    else if (a.phase == Sorter::sampling)
        sorter.sample(task);
    else if (a.phase == Sorter::sorting_buckets)
        sorter.sort_bucket(task / S::buckets, task % S::buckets);
    else
        sorter.deal_part(task / a.parts, task % a.parts);
}

} // namespace kiln::host

// A stable sort on the CPU. One task sorts a run of records by the range of ranks that they really span. If
// that takes few digits, it deals them by each digit from the lowest. If not, it deals them by the leading
// digit and sorts each bucket likewise, down to a handful, whose places it finds by counting with vectors how
// many are smaller. Where rows are long, all tasks first deal a row into buckets of about one size, chosen
// from a sample, and then take a bucket each.
#pragma once
#include <kiln/array/keys.cuh>
#include <kiln/host/loops.cuh>

extern __shared__ char kiln_sort_memory[];

namespace kiln::host {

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
    using Lane = signed_of<sizeof(Bits)>;
    typedef Lane Vector __attribute__((vector_size(vector_bytes)));
    static constexpr int width = vector_bytes / sizeof(Lane), handful = width > 16 ? 64 : 4 * width;
    static constexpr int most_counted = 2 * handful, block = 256;
    static constexpr int most_passes = 3, bytes_in_cache = 1 << 20;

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
        for (int i = 0; i < count; i++) {
            ranks[i] = Lane(rank_of(records[i]) ^ keys::sign);
            unsorted[i] = result_of(records[i]);
        }
        if (count <= width)
            count_smaller<1>(ranks, count, 0, smaller);
        else
            for (int first = 0; first < count; first += handful)
                count_smaller<handful / width>(ranks, count, first, smaller);
        unsigned char equals[most_counted] = {};
        for (int i = 0; i < count; i++)
            results[smaller[i] + equals[smaller[i]]++] = unsorted[i];
    }

    // Calls take(at, digit) for each record. The digits of a block are found first, with vectors.
    template <class Digit, class Take>
    KILN_INLINE static void for_digits(const Record *records, size_t count, Digit digit, Take take) {
        for (size_t start = 0; start < count; start += block) {
            const size_t size = least<size_t>(block, count - start);
            unsigned digits[block];
            for (size_t i = 0; i < size; i++)
                digits[i] = digit(rank_of(records[start + i]));
#pragma GCC unroll 4
            for (size_t i = 0; i < size; i++)
                take(start + i, digits[i]);
        }
    }

    KILN_INLINE static int bits_in(unsigned long long n) { return n ? 64 - __builtin_clzll(n) : 0; }

    KILN_INLINE static void turn_into_starts(Count *sizes, unsigned buckets) {
        Count total = 0;
        for (unsigned b = 0; b < buckets; b++) {
            const Count size = sizes[b];
            sizes[b] = total;
            total += size;
        }
    }

    struct Digit {
        Bits low;
        int shift;
        unsigned buckets; // a power of two

        KILN_INLINE unsigned operator()(Bits rank) const {
            return unsigned(Bits(rank - low) >> shift) & (buckets - 1);
        }
    };

    __noinline__ static void count_digits(const Record *records, size_t count, Count *sizes, Digit digit) {
        memset(sizes, 0, digit.buckets * sizeof *sizes);
        for_digits(records, count, digit, [=](size_t, unsigned bucket) { sizes[bucket]++; });
    }

    __noinline__ static void deal(const Record *records, size_t count, Count *ends, Digit digit, Record *to) {
        count_digits(records, count, ends, digit);
        turn_into_starts(ends, digit.buckets);
        for_digits(records, count, digit,
                   [=](size_t at, unsigned bucket) { to[ends[bucket]++] = records[at]; });
    }

    // Spoils `records` and `spare`, either of which may be the memory of `results`. `ends` has room for the
    // buckets of every level.
    __noinline__ static void sort(Record *records, Record *spare, size_t count, Result *results,
                                  Count *ends) {
        if (count <= most_counted)
            return sort_few(records, int(count), results);
        Bits low = rank_of(records[0]), high = low, falls = 0, holds = 0;
        for (size_t i = 1; i < count; i++) {
            const Bits rank = rank_of(records[i]);
            low = least(low, rank);
            high = most(high, rank);
            falls |= rank < rank_of(records[i - 1]);
            holds |= rank >= rank_of(records[i - 1]);
        }
        if (!falls)
            return give(records, count, results);
        if (!holds) {
            for (size_t i = 0; i < count; i++)
                spare[i] = records[count - 1 - i];
            return give(spare, count, results);
        }

        const int range_bits = bits_in(high - low), widest = least(bits_in(count), S::most_digit_bits);
        const int passes = (range_bits + widest - 1) / widest;
        if (passes == 1 && !S::positions && !is_floating<typename keys::Key>) {
            count_digits(records, count, ends, {low, 0, 1U << range_bits});
            for (unsigned b = 0; b <= Bits(high - low); results += ends[b++])
                for (size_t i = 0, equal = ends[b]; i < equal; i++)
                    results[i] = keys::bits_ranked(Bits(low + b));
        } else if (passes == 1 || (passes <= most_passes && count * sizeof(Record) <= bytes_in_cache)) {
            const int digit_bits = (range_bits + passes - 1) / passes;
            for (int shift = 0; shift < range_bits; shift += digit_bits) {
                Record *dealt = spare;
                deal(records, count, ends, {low, shift, 1U << digit_bits}, dealt);
                spare = records;
                records = dealt;
            }
            give(records, count, results);
        } else {
            const int digit_bits = least(most(bits_in(count) - 3, S::least_digit_bits), widest);
            const unsigned buckets = 1U << digit_bits;
            deal(records, count, ends, {low, range_bits - digit_bits, buckets}, spare);
            for (Count b = 0, start = 0; start < count; start = ends[b++]) {
                while (b + 1 < buckets && (ends[b + 1] - start <= handful || ends[b] == start))
                    b++;
                sort(spare + start, records + start, ends[b] - start, results + start, ends + buckets);
            }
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
    static constexpr int most_buckets = 256, cells = 1 << S::cell_bits;

    // The range between the sample's extremes is cut into equal cells, and each belongs to a bucket.
    struct Guide {
        unsigned long long low, high, shift;
        unsigned char bucket[cells];

        KILN_INLINE unsigned cell_of(Bits rank) const {
            return unsigned(Bits(least(most(rank, Bits(low)), Bits(high)) - Bits(low)) >> shift);
        }
    };

    const typename S::Args a;
    const int buckets = int(a.buckets);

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
        constexpr int size = 4 * most_buckets;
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
        for (int b = 0, from = 0; b < buckets; b++) {
            const int to = b + 1 < buckets ? g.cell_of(quantile(b + 1)) : from + 1;
            memset(g.bucket + from, b, to - from);
            from = to;
        }
    }

    // Leaves in `starts` where one part's records go in each bucket.
    void find_starts(index row, index part, Count (&starts)[most_buckets]) const {
        Count sizes[most_buckets] = {};
        for (index other = 0; other < a.parts; other++) {
            if (other == part)
                memcpy(starts, sizes, sizeof starts);
            for (int b = 0; b < buckets; b++)
                sizes[b] += counts(row, other)[b];
        }
        run::turn_into_starts(sizes, buckets);
        for (int b = 0; b < buckets; b++)
            starts[b] += sizes[b];
    }

    void deal_part(index row, index part) const {
        Count ends[most_buckets] = {};
        Record records[run::block], *to = nullptr;
        if (a.phase == dealing) {
            find_starts(row, part, ends);
            to = (Record *)a.dealt + row * a.columns;
            if (part == 0)
                memcpy((Count *)a.starts + row * buckets, ends, buckets * sizeof *ends);
        }
        const Guide &g = guide(row);
        const auto cell_of = [&g](Bits rank) { return g.cell_of(rank); };
        const index end = least(part * a.span + a.span, a.columns);
        for (index from = part * a.span; from < end; from += run::block) {
            const index count = least<index>(run::block, end - from);
            fetch(row, from, count, records);
            if (!to) {
                run::for_digits(records, count, cell_of,
                                [&](size_t, unsigned cell) { ends[g.bucket[cell]]++; });
                continue;
            }
            run::for_digits(records, count, cell_of, [&](size_t at, unsigned cell) {
                Record *place = to + ends[g.bucket[cell]]++;
                *place = records[at];
                __builtin_prefetch((char *)place + 64, 1);
            });
        }
        if (!to)
            memcpy(counts(row, part), ends, buckets * sizeof *ends);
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
        sorter.sort_bucket(task / a.buckets, task % a.buckets);
    else
        sorter.deal_part(task / a.parts, task % a.parts);
}

} // namespace kiln::host

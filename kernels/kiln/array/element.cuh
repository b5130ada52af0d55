// What generated code is written with. For each kernel the emitter writes one struct, S, and a skeleton is a
// function template over it. S has:
//
//   index                  int or long long
//   Args                   `rows`, `columns`, what the skeleton's host part added, and the stage's own
//   threads, lanes, ...    constants
//   Item                   one value for each operand: v0, v1 and so on
//   Element                an Item, with `keep` in a filter, and `keep`, `target`, `sound` in a scatter
//   Loaded<N>              the loads of N lanes
//
//   load(a, in, row, column)                  starts the loads. It has no effect, so it may be repeated.
//   compute(a, in, row, column[, elements])   the rest. It may store, in a map or a fold: call it once only.
//   start(a, row, column, items)              the inits, where there are any
//   finish(a, row, column, items)             takes results, and stores them or what follows from them
//   Operator                                  the first operand's functor
//   combine(p, q)                             p's elements come before q's
//   merge(p, q)                               the same; but if the stage is commutative, in any order
//   each_operand(a, f)                        in a scatter, f(&Item::vK, functor, base) for each operand
//
// N is 1, or `lanes` neighbours that all exist and start at a multiple of `lanes`. Where `lanes` is 1, any
// number of neighbours may start anywhere. The template argument Inside promises columns between the row's
// margins, and drops the tests for the edge. A reversed scan counts its columns from the end and swaps its
// operands itself, so skeletons only ever run forward.
#pragma once
#include <kiln/array/operators.cuh>
#include <kiln/report.cuh>

namespace kiln {

// ---- Indices ----

// Division by multiplication, for indices that are not negative.
template <class I> struct divisor { I value, multiplier, shift; };

KILN_INLINE int operator/(int n, const divisor<int> &d) {
    return int((unsigned long long)unsigned(n) * unsigned(d.multiplier) >> (31 + d.shift));
}
KILN_INLINE long long operator/(long long n, const divisor<long long> &d) {
    return (long long)(__umul64hi(2ULL * n, d.multiplier) >> d.shift);
}
template <class I> KILN_INLINE I operator%(I n, const divisor<I> &d) { return n - n / d * d.value; }

template <unsigned Value> struct fixed {};
template <class I, unsigned D> KILN_INLINE I operator/(I n, fixed<D>) { return I(unsigned_like<I>(n) / D); }
template <class I, unsigned D> KILN_INLINE I operator%(I n, fixed<D>) { return I(unsigned_like<I>(n) % D); }

template <class I> KILN_INLINE bool is_below(I i, I n) { return unsigned_like<I>(i) < unsigned_like<I>(n); }
template <class I> KILN_INLINE I least(I a, I b) { return a < b ? a : b; }
template <class I> KILN_INLINE I most(I a, I b) { return a > b ? a : b; }

// How far outside [0, n) an index may lie: less than n before it, less than n past it, or anywhere.
enum reach { before, past, far };

template <reach R, class I> KILN_INLINE I clamp(I i, I n) {
    return R == before ? most<I>(i, 0) : R == past ? least<I>(i, n - 1) : least<I>(most<I>(i, 0), n - 1);
}

template <reach R, class I> KILN_INLINE I wrap(I i, I n) {
    if constexpr (R == far)
        i %= n;
    return R == past ? (i >= n ? i - n : i) : (i < 0 ? i + n : i);
}

template <reach R, class I> KILN_INLINE I mirror(I i, I n) {
    if constexpr (R == far)
        i = wrap<far, I>(i, most<I>(2 * n - 2, 1));
    return R == before ? (i < 0 ? -i : i) : (i >= n ? 2 * n - 2 - i : i);
}

// Checks the indices of a thread's lanes without a branch. A bad one becomes 0.
template <class T> struct index_check {
    T bad = 0;
    bool passed = true, failed = false;

    template <class I> KILN_INLINE I operator()(T index, I limit) {
        if constexpr (sizeof(T) <= 4 && sizeof(I) == 4)
            passed = unsigned(index) < unsigned(limit);
        else
            passed = (unsigned long long)index < (unsigned long long)limit;
        bad = passed ? bad : index;
        failed |= !passed;
        return passed ? I(index) : 0;
    }

    KILN_INLINE void report(kiln_fault *fault, unsigned kind, long long limit) const {
        if (__builtin_expect(failed, 0))
            kiln::report(fault, kind, (long long)bad, limit, 0, T(-1) > 0);
    }
};

// ---- Memory ----

// How a thread's lanes lie in an array: anywhere, all at one element, or in an aligned run either way.
enum pattern { each, uniform, forward, backward };

// The widest word that an aligned run of so many bytes is made of.
template <size_t Bytes> using word_for =
    pick<Bytes % 16 == 0, uint4,
         pick<Bytes % 8 == 0, uint2,
              pick<Bytes % 4 == 0, unsigned, pick<Bytes % 2 == 0, unsigned short, unsigned char>>>>;

template <int N, class T> KILN_INLINE void load_run(T (&into)[N], const T *from) {
    using word = word_for<sizeof into>;
    word words[sizeof into / sizeof(word)];
    KILN_UNROLL for (unsigned i = 0; i < sizeof into / sizeof(word); i++) words[i] = ((const word *)from)[i];
    memcpy((void *)into, words, sizeof into);
}

template <int N, class T> KILN_INLINE void store_run(T *to, const T (&from)[N]) {
    using word = word_for<sizeof from>;
    word words[sizeof from / sizeof(word)];
    memcpy(words, from, sizeof from);
    KILN_UNROLL for (unsigned i = 0; i < sizeof from / sizeof(word); i++)((word *)to)[i] = words[i];
}

// Loads the whole run of four that an element is in, so that the loads of neighbouring columns are one.
template <class T, class I> KILN_INLINE T from_run(const T *row, I column) {
    uint4 words[sizeof(T) / 4];
    KILN_UNROLL for (unsigned i = 0; i < sizeof(T) / 4; i++) words[i] =
        load_whole((const uint4 *)(row + (column & -4)) + i);
    T run[4];
    memcpy((void *)run, words, sizeof run);
    return choose()(column & 2, choose()(column & 1, run[3], run[2]), choose()(column & 1, run[1], run[0]));
}

template <class T> KILN_INLINE T *aligned(T *address) { return (T *)__builtin_assume_aligned(address, 16); }

// gcc vectorises a struct's load only by way of a variable of its own, and a bool's only as a byte.
template <class T> KILN_INLINE void load_one(T &into, const T *from) {
#ifdef __KILN_CPU__
    if constexpr (is_same<T, bool>) {
        into = *(const unsigned char *)from != 0;
    } else {
        T value = *from;
        into = value;
    }
#else
    into = *from;
#endif
}

// These two are called for each lane in turn, with that lane's address.
template <pattern P, int N, class T>
KILN_INLINE void fetch(T (&into)[N], int lane, const T *from, bool wanted = true) {
    if (!wanted) {
        into[lane] = T();
    } else if constexpr (P == each || N == 1) {
        load_one(into[lane], from);
    } else if constexpr (P == uniform) {
        into[lane] = lane ? into[0] : *from;
    } else if (lane == 0) {
        T run[N];
        load_run(run, P == forward ? from : from - (N - 1));
        KILN_UNROLL for (int i = 0; i < N; i++) into[i] = run[P == forward ? i : N - 1 - i];
    }
}

// Beyond this size an element stays in memory. NVRTC would spell out each copy of it, which takes seconds.
constexpr size_t most_in_registers = 128;

template <class Word> KILN_INLINE void copy_in_loop(void *to, const void *from, size_t bytes) {
    KILN_ROLLED for (unsigned i = 0; i < bytes / sizeof(Word); i++)((Word *)to)[i] = ((const Word *)from)[i];
}

template <pattern P, int N, class T, class V>
KILN_INLINE void put(T (&run)[N], int lane, T *to, const V &value) {
    if constexpr (KILN_SM && sizeof(T) > most_in_registers) {
        if ((size_t(to) | size_t(&value)) % sizeof(word_for<sizeof(T)>) == 0)
            copy_in_loop<word_for<sizeof(T)>>(to, &value, sizeof(T));
        else
            copy_in_loop<word_for<alignof(T)>>(to, &value, sizeof(T));
    } else if constexpr (P == each || P == uniform || N == 1) {
        *to = value;
    } else {
        run[P == forward ? lane : N - 1 - lane] = value;
        if (lane == N - 1)
            store_run(P == forward ? to - (N - 1) : to, run);
    }
}

// Blocks count up or down from `first_block`.
template <class Args> KILN_INLINE int block_in_order(const Args &a) {
    const int apart = int(blockIdx.x) - int(a.first_block);
    return apart < 0 ? -apart : apart;
}

// ---- One element at a time ----

template <class S, bool Inside = false>
KILN_INLINE void map_one(const typename S::Args &a, typename S::index row, typename S::index column) {
    typename S::template Loaded<1> in;
    S::template load<Inside>(a, in, row, column);
    S::template compute<Inside>(a, in, row, column);
}

template <class S, bool Inside = false> KILN_INLINE typename S::Element
element(const typename S::Args &a, typename S::index row, typename S::index column) {
    typename S::template Loaded<1> in;
    typename S::Element made[1];
    S::template load<Inside>(a, in, row, column);
    S::template compute<Inside>(a, in, row, column, made);
    return made[0];
}

template <class S> KILN_INLINE typename S::Item start_one(const typename S::Args &a, typename S::index row,
                                                          typename S::index column) {
    typename S::Item made[1];
    S::start(a, row, column, made);
    return made[0];
}

template <class S> KILN_INLINE void finish_one(const typename S::Args &a, typename S::index row,
                                               typename S::index column, const typename S::Item &result) {
    typename S::Item results[1] = {result};
    S::finish(a, row, column, results);
}

} // namespace kiln

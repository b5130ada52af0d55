// What the CPU's loops need in order to become vector code.
#pragma once
#include <kiln/array/element.cuh>

// Declares arrays that start on a cache line.
#define KILN_IN_LINES(T) alignas(64) alignas(T) T

// Keeps an outer loop as it is, which saves compile time.
#ifdef __clang__
#define KILN_SERIAL _Pragma("clang loop vectorize(disable) unroll(disable)")
#else
#define KILN_SERIAL _Pragma("GCC unroll 1")
#endif

namespace kiln::host {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

template <int Bytes> using unsigned_of =
    pick<Bytes == 8, unsigned long long,
         pick<Bytes == 4, unsigned, pick<Bytes == 2, unsigned short, unsigned char>>>;

template <int Bytes> using signed_of =
    pick<Bytes == 8, long long, pick<Bytes == 4, int, pick<Bytes == 2, short, signed char>>>;

// gcc vectorises no loop that assigns a struct, but it takes this for the move of a number.
template <class T> KILN_INLINE void assign(T &to, const T &from) {
    __builtin_memcpy((void *)&to, &from, sizeof to);
}

// A loop whose turns are independent. Told so, gcc neither unrolls it first nor gives up on its branches; the
// body is a function so that its variables are not made arrays. clang would take the promise to cover a
// user's local arrays too, and checks for itself.
template <class Body> KILN_INLINE void each_lane(long long from, long long to, Body body) {
#ifdef __clang__
#pragma clang loop unroll(disable)
#else
#pragma omp simd
#endif
    for (long long i = from; i < to; i++)
        body(i);
}

template <int Count, class Body> KILN_INLINE void unrolled(Body body) {
    if constexpr (Count > 0) {
        unrolled<Count - 1>(body);
        body(Count - 1);
    }
}

} // namespace kiln::host

// half and bfloat16 under the toolkit's names, in a header that compiles much faster than the toolkit's.
// Two values of one type give that type, rounded once. Mixed with any other number, a value acts as a float.
#pragma once
#include <kiln/half_bits.h>

struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

namespace kiln {

// Which of the four types T is. Functions of any other type drop out of overloading.
template <class T> struct short_float {};
template <> struct short_float<__half> {
    using single = __half;
    using any = __half;
};
template <> struct short_float<__nv_bfloat16> {
    using single = __nv_bfloat16;
    using any = __nv_bfloat16;
};
template <> struct short_float<__half2> {
    using pair = __half2;
    using any = __half2;
};
template <> struct short_float<__nv_bfloat162> {
    using pair = __nv_bfloat162;
    using any = __nv_bfloat162;
};
template <class T> using short_single = typename short_float<T>::single;
template <class T> using short_pair = typename short_float<T>::pair;
template <class T> using short_any = typename short_float<T>::any;

// A float that rounds to 16 bits as the number itself would.
template <class T> __device__ __forceinline__ float shortened(T number) {
    if constexpr (__is_class(T) || sizeof(T) < 4)
        return number;
    else if constexpr (__is_enum(T))
        return kiln__odd_float(double(number));
    else if constexpr (T(0.5) != T(0))
        return sizeof(T) == 4 ? float(number) : kiln__odd_float(number);
    else if constexpr (sizeof(T) == 4)
        return kiln__odd_float(number);
    else
        return kiln__odd_float(number > 0 || !number ? kiln__odd_double(number)
                                                     : -kiln__odd_double(0ULL - number));
}

__device__ __forceinline__ unsigned short to_half(float real) {
#ifdef __CUDACC_RTC__
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(real));
    return bits;
#else
    return kiln__half_from_float(real);
#endif
}

__device__ __forceinline__ float from_half(unsigned short bits) {
#ifdef __CUDACC_RTC__
    float real;
    asm("cvt.f32.f16 %0, %1;" : "=f"(real) : "h"(bits));
    return real;
#else
    return kiln__half_to_float(bits);
#endif
}

__device__ __forceinline__ unsigned short to_bfloat16(float real) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(real));
    return bits;
#else
    return kiln__bfloat16_from_float(real);
#endif
}

__device__ __forceinline__ float from_bfloat16(unsigned short bits) {
    return kiln__float_of(unsigned(bits) << 16);
}

__device__ void takes_float(float);

} // namespace kiln

// clang-format off
#define KILN__SHORT_FLOAT(Single, Pair, name)                                                                \
    struct Single##_raw { unsigned short x; };                                                               \
    struct Single {                                                                                          \
        unsigned short __x;                                                                                  \
        Single() = default;                                                                                  \
        __device__ constexpr Single(Single##_raw raw) : __x(raw.x) {}                                        \
        template <class T, class = decltype(kiln::takes_float(*(T *)0))>                                     \
        __device__ __forceinline__ Single(T number) : __x(kiln::to_##name(kiln::shortened(number))) {}       \
        __device__ __forceinline__ operator float() const { return kiln::from_##name(__x); }                 \
        __device__ explicit operator Single##_raw() const { return {__x}; }                                  \
    };                                                                                                       \
    struct alignas(4) Pair {                                                                                 \
        Single x, y;                                                                                         \
        Pair() = default;                                                                                    \
        __device__ Pair(Single low, Single high) : x(low), y(high) {}                                        \
    };

KILN__SHORT_FLOAT(__half, __half2, half)
KILN__SHORT_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16)
#undef KILN__SHORT_FLOAT

typedef __half2 half2;
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

// A float has more than twice their bits, so these round as the exact result would.
#define KILN__SHORT_OPERATOR(op)                                                                             \
    template <class T> __device__ __forceinline__ kiln::short_single<T> operator op(T a, T b) {              \
        return float(a) op float(b);                                                                         \
    }                                                                                                        \
    template <class T> __device__ __forceinline__ kiln::short_pair<T> operator op(T a, T b) {                \
        return {a.x op b.x, a.y op b.y};                                                                     \
    }                                                                                                        \
    template <class T, class U> __device__ __forceinline__ kiln::short_any<T> &operator op##=(T &a, U b) {   \
        return a = a op b;                                                                                   \
    }

KILN__SHORT_OPERATOR(+)
KILN__SHORT_OPERATOR(-)
KILN__SHORT_OPERATOR(*)
KILN__SHORT_OPERATOR(/)
#undef KILN__SHORT_OPERATOR
// clang-format on

template <class T> __device__ kiln::short_single<T> operator-(T a) {
    a.__x ^= 0x8000;
    return a;
}

template <class T> __device__ kiln::short_pair<T> operator-(T a) { return {-a.x, -a.y}; }
template <class T> __device__ kiln::short_single<T> min(T a, T b) { return b < a || a != a ? b : a; }
template <class T> __device__ kiln::short_single<T> max(T a, T b) { return b > a || a != a ? b : a; }
template <class T> __device__ kiln::short_single<T> &operator++(T &a) { return a += 1; }
template <class T> __device__ kiln::short_single<T> &operator--(T &a) { return a -= 1; }

template <class T> __device__ kiln::short_single<T> operator++(T &a, int) {
    T old = a;
    ++a;
    return old;
}

template <class T> __device__ kiln::short_single<T> operator--(T &a, int) {
    T old = a;
    --a;
    return old;
}

// The toolkit's common intrinsics for kiln's half and bfloat16. Apart, since most sources need none of them.
#pragma once
#include <kiln/half.cuh>

// clang-format off
#define KILN__SHORT_CONVERSIONS(Single, Pair, name)                                                          \
    __device__ inline Single __float2##name(float a) { return a; }                                           \
    __device__ inline Single __float2##name##_rn(float a) { return a; }                                      \
    __device__ inline Single __double2##name(double a) { return a; }                                         \
    __device__ inline Single __int2##name##_rn(int a) { return a; }                                          \
    __device__ inline Single __uint2##name##_rn(unsigned a) { return a; }                                    \
    __device__ inline Single __ll2##name##_rn(long long a) { return a; }                                     \
    __device__ inline float __##name##2float(Single a) { return a; }                                         \
    __device__ inline int __##name##2int_rn(Single a) { return __float2int_rn(a); }                          \
    __device__ inline int __##name##2int_rz(Single a) { return __float2int_rz(a); }                          \
    __device__ inline short __##name##_as_short(Single a) { return short(a.__x); }                           \
    __device__ inline unsigned short __##name##_as_ushort(Single a) { return a.__x; }                        \
    __device__ inline Single __ushort_as_##name(unsigned short a) { return Single##_raw{a}; }                \
    __device__ inline Single __short_as_##name(short a) { return __ushort_as_##name(a); }                    \
    __device__ inline Pair make_##name##2(Single a, Single b) { return {a, b}; }                             \
    __device__ inline Pair __halves2##name##2(Single a, Single b) { return {a, b}; }                         \
    __device__ inline Pair __##name##2##name##2(Single a) { return {a, a}; }                                 \
    __device__ inline Pair __float2##name##2_rn(float a) { return {a, a}; }                                  \
    __device__ inline Pair __floats2##name##2_rn(float a, float b) { return {a, b}; }                        \
    __device__ inline Pair __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                            \
    __device__ inline float2 __##name##22float2(Pair a) { return {a.x, a.y}; }                               \
    __device__ inline Single __low2##name(Pair a) { return a.x; }                                            \
    __device__ inline Single __high2##name(Pair a) { return a.y; }                                           \
    __device__ inline float __low2float(Pair a) { return a.x; }                                              \
    __device__ inline float __high2float(Pair a) { return a.y; }

KILN__SHORT_CONVERSIONS(__half, __half2, half)
KILN__SHORT_CONVERSIONS(__nv_bfloat16, __nv_bfloat162, bfloat16)
#undef KILN__SHORT_CONVERSIONS

#define KILN__SHORT_OPERATOR(op, name)                                                                       \
    template <class T> __device__ kiln::short_single<T> name(T a, kiln::short_any<T> b) { return a op b; }   \
    template <class T> __device__ kiln::short_pair<T> name##2(T a, T b) { return a op b; }

KILN__SHORT_OPERATOR(+, __hadd)
KILN__SHORT_OPERATOR(-, __hsub)
KILN__SHORT_OPERATOR(*, __hmul)
KILN__SHORT_OPERATOR(/, __hdiv)
#undef KILN__SHORT_OPERATOR

#define KILN__SHORT_TEST(op, name)                                                                           \
    template <class T> __device__ bool name(T a, kiln::short_single<T> b) { return a op b; }                 \
    template <class T> __device__ kiln::short_pair<T> name##2(T a, T b) { return {name(a.x, b.x), name(a.y, b.y)}; }

KILN__SHORT_TEST(==, __heq)
KILN__SHORT_TEST(<, __hlt)
KILN__SHORT_TEST(<=, __hle)
KILN__SHORT_TEST(>, __hgt)
KILN__SHORT_TEST(>=, __hge)
KILN__SHORT_TEST(!=, __hneu)
#undef KILN__SHORT_TEST

#define KILN__SHORT_CALL(name, pair_name, value)                                                             \
    template <class T> __device__ kiln::short_single<T> name(T a) { return value; }                          \
    template <class T> __device__ kiln::short_pair<T> pair_name(T a) { return {name(a.x), name(a.y)}; }

KILN__SHORT_CALL(__hneg, __hneg2, -a)
KILN__SHORT_CALL(__habs, __habs2, (a.__x &= 0x7FFF, a))
KILN__SHORT_CALL(hsqrt, h2sqrt, sqrtf(a))
KILN__SHORT_CALL(hrsqrt, h2rsqrt, 1 / sqrtf(a))
KILN__SHORT_CALL(hrcp, h2rcp, 1 / float(a))
KILN__SHORT_CALL(hexp, h2exp, expf(a))
KILN__SHORT_CALL(hexp2, h2exp2, exp2f(a))
KILN__SHORT_CALL(hexp10, h2exp10, exp10f(a))
KILN__SHORT_CALL(hlog, h2log, logf(a))
KILN__SHORT_CALL(hlog2, h2log2, log2f(a))
KILN__SHORT_CALL(hlog10, h2log10, log10f(a))
KILN__SHORT_CALL(hsin, h2sin, sinf(a))
KILN__SHORT_CALL(hcos, h2cos, cosf(a))
KILN__SHORT_CALL(htanh, h2tanh, tanhf(a))
KILN__SHORT_CALL(hfloor, h2floor, floorf(a))
KILN__SHORT_CALL(hceil, h2ceil, ceilf(a))
KILN__SHORT_CALL(htrunc, h2trunc, truncf(a))
KILN__SHORT_CALL(hrint, h2rint, rintf(a))
#undef KILN__SHORT_CALL
// clang-format on

template <class T> __device__ bool __hne(T a, kiln::short_single<T> b) { return a < b || a > b; }
template <class T, class = kiln::short_single<T>> __device__ bool __hisnan(T a) { return __hneu(a, a); }
template <class T, class = kiln::short_single<T>> __device__ int __hisinf(T a) {
    return (a == KILN__INFINITY) - (a == -KILN__INFINITY);
}

template <class T> __device__ T __hmax(T a, kiln::short_single<T> b) { return fmaxf(a, b); }
template <class T> __device__ T __hmin(T a, kiln::short_single<T> b) { return fminf(a, b); }
template <class T> __device__ kiln::short_pair<T> __hmax2(T a, T b) {
    return {__hmax(a.x, b.x), __hmax(a.y, b.y)};
}
template <class T> __device__ kiln::short_pair<T> __hmin2(T a, T b) {
    return {__hmin(a.x, b.x), __hmin(a.y, b.y)};
}
template <class T> __device__ kiln::short_pair<T> __h2div(T a, T b) { return a / b; }
template <class T> __device__ kiln::short_pair<T> __lowhigh2highlow(T a) { return {a.y, a.x}; }
template <class T> __device__ kiln::short_any<T> __ldg(const T *address) { return *address; }

template <class T> __device__ T __hfma(T a, kiln::short_single<T> b, kiln::short_single<T> c) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
    if constexpr (__is_base_of(__half, T))
        asm("fma.rn.f16 %0, %0, %1, %2;" : "+h"(a.__x) : "h"(b.__x), "h"(c.__x));
    else
        asm("fma.rn.bf16 %0, %0, %1, %2;" : "+h"(a.__x) : "h"(b.__x), "h"(c.__x));
    return a;
#else
    return double(a) * double(b) + double(c);
#endif
}

template <class T> __device__ kiln::short_pair<T> __hfma2(T a, T b, T c) {
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

template <class T> __device__ T atomicAdd(T *address, kiln::short_single<T> value) {
    T old;
    for (old.__x = 0;;) {
        unsigned short found = atomicCAS(&address->__x, old.__x, (old + value).__x);
        if (found == old.__x)
            return old;
        old.__x = found;
    }
}

#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 700
template <> __device__ inline __half atomicAdd(__half *address, __half value) {
    asm volatile("atom.add.noftz.f16 %0, [%1], %0;" : "+h"(value.__x) : "l"(address) : "memory");
    return value;
}
#endif

// As on the hardware, each of the two is added atomically on its own.
template <class T> __device__ T atomicAdd(T *address, kiln::short_pair<T> value) {
    return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)};
}

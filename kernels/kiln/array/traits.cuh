// The few type traits that array code needs, so that it includes no standard header.
#pragma once

#define KILN_INLINE __device__ __forceinline__
#ifdef __KILN_CPU__
#define KILN_UNROLL
#define KILN_ROLLED
#else
// Generated code leaves unused values to the optimiser.
#pragma nv_diag_suppress 177, 550
#define KILN_UNROLL _Pragma("unroll")
#define KILN_ROLLED _Pragma("unroll 1")
#endif

namespace kiln {

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T, class... Options> constexpr bool is_one_of = (is_same<T, Options> || ...);

template <bool First, class A, class B> struct picker { using type = A; };
template <class A, class B> struct picker<false, A, B> { using type = B; };
template <bool First, class A, class B> using pick = typename picker<First, A, B>::type;

template <class T> constexpr bool is_integer =
    is_one_of<T, char, signed char, unsigned char, short, unsigned short, int, unsigned, long, unsigned long,
              long long, unsigned long long>;

// half and bfloat16, whose arithmetic goes through float.
template <class T> constexpr bool is_short_float = is_one_of<T, __half, __nv_bfloat16>;
template <class T> constexpr bool is_floating = is_one_of<T, float, double> || is_short_float<T>;
template <class T> constexpr bool is_number = is_integer<T> || is_floating<T> || is_same<T, bool>;

// The unsigned type that C's arithmetic on an integer T would use.
template <class T> using unsigned_like = pick<sizeof(T) <= 4, unsigned, unsigned long long>;

// counting<3> is numbers<0, 1, 2>. NVRTC is much quicker with a pack than with a loop to unroll.
template <int... I> struct numbers {};
template <class Half, bool Odd> struct doubler;
template <int... I, bool Odd> struct doubler<numbers<I...>, Odd> {
    static constexpr int half = sizeof...(I);
    using type = pick<Odd, numbers<I..., (half + I)..., 2 * half>, numbers<I..., (half + I)...>>;
};
template <int N> struct counter : doubler<typename counter<N / 2>::type, N % 2 == 1> {};
template <> struct counter<0> { using type = numbers<>; };
template <int N> using counting = typename counter<N>::type;

} // namespace kiln

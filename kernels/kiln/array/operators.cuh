// The built-in operators. Integers wrap round, and nothing traps. On CUDA's vector types they work on each
// component.
#pragma once
#include <kiln/array/traits.cuh>
#include <kiln/gpu/ptx.cuh>

#if KILN_SM
#define KILN_FMA(name) ::name
#else
#define KILN_FMA(name) __builtin_##name
#endif

namespace kiln {

// `Op::of` sees plain numbers alone.
template <class Op> struct numeric {
    template <class T, class U> KILN_INLINE T operator()(const T &a, const U &b) const {
        if constexpr (is_short_float<T>) {
            return T(Op::of(float(a), float(b)));
        } else if constexpr (is_number<T>) {
            return Op::of(a, T(b));
        } else {
            T result = a;
            constexpr int count = sizeof(T) / sizeof a.x;
            result.x = (*this)(a.x, b.x);
            if constexpr (count > 1)
                result.y = (*this)(a.y, b.y);
            if constexpr (count > 2)
                result.z = (*this)(a.z, b.z);
            if constexpr (count > 3)
                result.w = (*this)(a.w, b.w);
            return result;
        }
    }
};

template <class T> using wrapping = pick<is_integer<T>, unsigned_like<T>, T>;

struct add : numeric<add> {
    template <class T> KILN_INLINE static T of(T a, T b) { return T(wrapping<T>(a) + wrapping<T>(b)); }
};
struct subtract : numeric<subtract> {
    template <class T> KILN_INLINE static T of(T a, T b) { return T(wrapping<T>(a) - wrapping<T>(b)); }
};
struct multiply : numeric<multiply> {
    template <class T> KILN_INLINE static T of(T a, T b) { return T(wrapping<T>(a) * wrapping<T>(b)); }
};

// An integer divided by zero is zero, as in NumPy.
struct divide : numeric<divide> {
    template <class T> KILN_INLINE static T of(T a, T b) {
        if constexpr (is_floating<T>)
            return a / b;
        else
            return b == T(0) ? T(0) : T(-1) < T(0) && b == T(-1) ? subtract::of(T(0), a) : T(a / b);
    }
};

// On a CPU a plain choice is one instruction. If this gave `a` itself, gcc would join the two tests into a
// branch on the data.
template <class T> KILN_INLINE T passing_nan(T a, T chosen) { return a != a ? T(KILN__NAN) : chosen; }

struct minimum : numeric<minimum> {
    template <class T> KILN_INLINE static T of(T a, T b) {
        if constexpr (!KILN_SM && is_floating<T>)
            return passing_nan(a, a < b ? a : b);
        else
            return a < b || a != a ? a : b;
    }
#ifdef KILN_HAS_NAN_MIN_MAX
    KILN_INLINE static float of(float a, float b) { return min_passing_nan(a, b); }
#endif
};
struct maximum : numeric<maximum> {
    template <class T> KILN_INLINE static T of(T a, T b) {
        if constexpr (!KILN_SM && is_floating<T>)
            return passing_nan(a, a > b ? a : b);
        else
            return a > b || a != a ? a : b;
    }
#ifdef KILN_HAS_NAN_MIN_MAX
    KILN_INLINE static float of(float a, float b) { return max_passing_nan(a, b); }
#endif
};

struct both : numeric<both> {
    template <class T> KILN_INLINE static T of(T a, T b) { return T(bool(a) & bool(b)); }
};
struct either : numeric<either> {
    template <class T> KILN_INLINE static T of(T a, T b) { return T(bool(a) | bool(b)); }
};
struct bit_and : numeric<bit_and> {
    template <class T> KILN_INLINE static T of(T a, T b) { return T(a & b); }
};
struct bit_or : numeric<bit_or> {
    template <class T> KILN_INLINE static T of(T a, T b) { return T(a | b); }
};
struct bit_xor : numeric<bit_xor> {
    template <class T> KILN_INLINE static T of(T a, T b) { return T(a ^ b); }
};

struct replace {
    template <class T> KILN_INLINE T operator()(const T &, const T &b) const { return b; }
};

// ---- Those that users do not name ----

// What a stencil's `sum += a * b` becomes: one rounding, wherever the processor has an instruction for that.
template <class T, class A, class B> KILN_INLINE T &add_product(T &sum, const A &a, const B &b) {
#if KILN_SM || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    if constexpr (is_number<A> && is_number<B> && !is_short_float<A> && !is_short_float<B>) {
        if constexpr (is_same<T, float> && is_same<decltype(a * b), float>)
            return sum = KILN_FMA(fmaf)(float(a), float(b), sum);
        if constexpr (is_same<T, double> && is_same<decltype(a * b), double>)
            return sum = KILN_FMA(fma)(double(a), double(b), sum);
    }
#endif
    sum += a * b;
    return sum;
}

// A user's function as an operator.
template <auto Function> struct call {
    template <class T> KILN_INLINE T operator()(const T &a, const T &b) const { return Function(a, b); }
};

template <class To> struct cast {
    template <class From> KILN_INLINE To operator()(const From &value) const {
        if constexpr (is_short_float<From>)
            return To(float(value));
        else if constexpr (is_short_float<To> && !is_same<From, float>)
            return To(double(value));
        else
            return To(value);
    }
};

// `?:` on structs chooses between addresses, which would force them out of registers.
struct choose {
    template <class T> KILN_INLINE T operator()(bool first, const T &a, const T &b) const {
        T chosen = b;
        if (first)
            chosen = a;
        return chosen;
    }
};

} // namespace kiln

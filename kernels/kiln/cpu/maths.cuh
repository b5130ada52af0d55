// C's maths library. KILN__LIBMVEC is the minor version of glibc where it has vector forms, else 0.
//
// Names: acos* asin* atan* cbrt* ceil* copysign* cos cosf cosh* erf erff erfc erfcf exp expf exp2* exp10*
// expm1* fabs* fdim* floor* fma fmaf fmod* frexp* hypot* ilogb* isfinite isinf isnan j0f j1f jnf ldexp*
// lgamma* llrint* llround* log logf log2* log10* log1p* logb* lrint* lround* modf* nan nanf nearbyint*
// nextafter* pow powf remainder remainderf remquo* rint* round roundf rsqrt* scalb* signbit sin sinf sincos
// sincosf sinh* sqrt* tan tanf tanh* tgamma* trunc truncf y0f y1f ynf

#if KILN__LIBMVEC >= 22 && !defined __clang__
#define KILN__SINCE_22 __attribute__((simd("notinbranch")))
#else
#define KILN__SINCE_22
#endif
#if KILN__LIBMVEC >= 35
#define KILN__SINCE_35 KILN__SINCE_22
#else
#define KILN__SINCE_35
#endif

// The overload for floats takes nothing else, so an integer argument means double, as in C.
template <class... T> struct kiln__floats;
template <> struct kiln__floats<float> { using type = float; };
template <> struct kiln__floats<float, float> { using type = float; };
template <> struct kiln__floats<float, float, float> { using type = float; };
#define KILN__FOR_FLOATS(name)                                                                               \
    template <class... T, class = typename kiln__floats<T...>::type> auto name(T... x) {                     \
        return name##f(x...);                                                                                \
    }

#define KILN__UNARY(name, vector)                                                                            \
    extern "C" vector float name##f(float) noexcept;                                                         \
    extern "C" vector double name(double) noexcept;                                                          \
    KILN__FOR_FLOATS(name)
#define KILN__BINARY(name, vector)                                                                           \
    extern "C" vector float name##f(float, float) noexcept;                                                  \
    extern "C" vector double name(double, double) noexcept;                                                  \
    KILN__FOR_FLOATS(name)
#define KILN__TO_INTEGER(name, Result)                                                                       \
    extern "C" Result name##f(float) noexcept;                                                               \
    extern "C" Result name(double) noexcept;

KILN__UNARY(cos, KILN__SINCE_22)
KILN__UNARY(exp, KILN__SINCE_22)
KILN__UNARY(log, KILN__SINCE_22)
KILN__UNARY(sin, KILN__SINCE_22)
KILN__BINARY(pow, KILN__SINCE_22)
KILN__UNARY(acos, KILN__SINCE_35)
KILN__UNARY(acosh, KILN__SINCE_35)
KILN__UNARY(asin, KILN__SINCE_35)
KILN__UNARY(asinh, KILN__SINCE_35)
KILN__UNARY(atan, KILN__SINCE_35)
KILN__UNARY(atanh, KILN__SINCE_35)
KILN__UNARY(cbrt, KILN__SINCE_35)
KILN__UNARY(cosh, KILN__SINCE_35)
KILN__UNARY(erf, KILN__SINCE_35)
KILN__UNARY(erfc, KILN__SINCE_35)
KILN__UNARY(exp10, KILN__SINCE_35)
KILN__UNARY(exp2, KILN__SINCE_35)
KILN__UNARY(expm1, KILN__SINCE_35)
KILN__UNARY(log10, KILN__SINCE_35)
KILN__UNARY(log1p, KILN__SINCE_35)
KILN__UNARY(log2, KILN__SINCE_35)
KILN__UNARY(sinh, KILN__SINCE_35)
KILN__UNARY(tan, KILN__SINCE_35)
KILN__UNARY(tanh, KILN__SINCE_35)
KILN__BINARY(atan2, KILN__SINCE_35)
KILN__BINARY(hypot, KILN__SINCE_35)
KILN__UNARY(ceil, )
KILN__UNARY(fabs, )
KILN__UNARY(floor, )
KILN__UNARY(lgamma, )
KILN__UNARY(logb, )
KILN__UNARY(nearbyint, )
KILN__UNARY(rint, )
KILN__UNARY(sqrt, )
KILN__UNARY(tgamma, )
KILN__UNARY(trunc, )
KILN__BINARY(copysign, )
KILN__BINARY(fdim, )
KILN__BINARY(fmod, )
KILN__BINARY(nextafter, )
KILN__BINARY(remainder, )
KILN__TO_INTEGER(ilogb, int)
KILN__TO_INTEGER(lrint, long)
KILN__TO_INTEGER(lround, long)
KILN__TO_INTEGER(llrint, long long)
KILN__TO_INTEGER(llround, long long)

extern "C" {
float fmaf(float, float, float) noexcept, frexpf(float, int *) noexcept, ldexpf(float, int) noexcept;
double fma(double, double, double) noexcept, frexp(double, int *) noexcept, ldexp(double, int) noexcept;
float modff(float, float *) noexcept, remquof(float, float, int *) noexcept, nanf(const char *) noexcept;
double modf(double, double *) noexcept, remquo(double, double, int *) noexcept, nan(const char *) noexcept;
float scalbnf(float, int) noexcept, scalblnf(float, long) noexcept;
double scalbn(double, int) noexcept, scalbln(double, long) noexcept;
float j0f(float) noexcept, j1f(float) noexcept, jnf(int, float) noexcept;
double j0(double) noexcept, j1(double) noexcept, jn(int, double) noexcept;
float y0f(float) noexcept, y1f(float) noexcept, ynf(int, float) noexcept;
double y0(double) noexcept, y1(double) noexcept, yn(int, double) noexcept;
}
KILN__FOR_FLOATS(fma)

template <class T> typename kiln__floats<T>::type pow(T x, int n) { return powf(x, float(n)); }
template <class T> typename kiln__floats<T>::type frexp(T x, int *exponent) { return frexpf(x, exponent); }
template <class T> typename kiln__floats<T>::type ldexp(T x, int exponent) { return ldexpf(x, exponent); }
template <class T> typename kiln__floats<T>::type scalbn(T x, int exponent) { return ldexpf(x, exponent); }
inline float modf(float x, float *whole) { return modff(x, whole); }

// The library's would be a call. The constants are the last numbers below one half.
inline float roundf(float x) { return truncf(x + copysignf(0.49999997f, x)); }
inline double round(double x) { return trunc(x + copysign(0.49999999999999994, x)); }
KILN__FOR_FLOATS(round)

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
KILN__FOR_FLOATS(rsqrt)

inline void sincosf(float x, float *sine, float *cosine) { *sine = sinf(x), *cosine = cosf(x); }
inline void sincos(double x, double *sine, double *cosine) { *sine = sin(x), *cosine = cos(x); }
inline void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }

template <class T> constexpr bool isnan(T x) { return __builtin_isnan(x + 0.0f); }
template <class T> constexpr bool isinf(T x) { return __builtin_isinf(x + 0.0f); }
template <class T> constexpr bool isfinite(T x) { return __builtin_isfinite(x + 0.0f); }
template <class T> constexpr bool signbit(T x) { return __builtin_signbit(x * 1.0f); }

#undef KILN__SINCE_22
#undef KILN__SINCE_35
#undef KILN__UNARY
#undef KILN__BINARY
#undef KILN__TO_INTEGER

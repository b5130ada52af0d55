// min, max and abs, written so that loops over them vectorise. As on the GPU, a NaN loses to a number.
//
// Names: min max umin umax llmin llmax ullmin ullmax fmin fmax fminf fmaxf abs labs llabs

// Templates, so that a user's own function of the same name wins. Only arithmetic types take part.
template <class T> struct kiln__arithmetic {};
#define KILN__ARITHMETIC(T)                                                                                  \
    template <> struct kiln__arithmetic<T> { using type = T; };
KILN__ARITHMETIC(int)
KILN__ARITHMETIC(unsigned)
KILN__ARITHMETIC(long)
KILN__ARITHMETIC(unsigned long)
KILN__ARITHMETIC(long long)
KILN__ARITHMETIC(unsigned long long)
KILN__ARITHMETIC(float)
KILN__ARITHMETIC(double)
#undef KILN__ARITHMETIC
template <class A, class B> using kiln__common = typename kiln__arithmetic<decltype(A() + B())>::type;
#define KILN__NUMBERS template <class A, class B, int = 1 / !(__is_class(A) && __is_class(B))>

// The plain choice is one instruction. Tested together with NaN, it would be a branch in scalar code.
template <class T> constexpr T kiln__unless_nan(T chosen, T other) {
    return chosen != chosen ? other : chosen;
}
template <class T> constexpr T kiln__min(T a, T b) { return kiln__unless_nan(b < a ? b : a, b); }
template <class T> constexpr T kiln__max(T a, T b) { return kiln__unless_nan(b > a ? b : a, b); }

KILN__NUMBERS constexpr kiln__common<A, B> min(A a, B b) { return kiln__min<kiln__common<A, B>>(a, b); }
KILN__NUMBERS constexpr kiln__common<A, B> max(A a, B b) { return kiln__max<kiln__common<A, B>>(a, b); }

#define KILN__EXTREMES(least, greatest, T)                                                                   \
    template <class = void> constexpr T least(T a, T b) { return kiln__min(a, b); }                          \
    template <class = void> constexpr T greatest(T a, T b) { return kiln__max(a, b); }
KILN__EXTREMES(umin, umax, unsigned)
KILN__EXTREMES(llmin, llmax, long long)
KILN__EXTREMES(ullmin, ullmax, unsigned long long)
KILN__EXTREMES(fminf, fmaxf, float)
#undef KILN__EXTREMES

inline float fmin(float a, float b) { return kiln__min(a, b); }
inline float fmax(float a, float b) { return kiln__max(a, b); }
template <class A, class B> double fmin(A a, B b) { return kiln__min<double>(a, b); }
template <class A, class B> double fmax(A a, B b) { return kiln__max<double>(a, b); }

inline int abs(int x) { return x < 0 ? int(0U - x) : x; }
inline long abs(long x) { return x < 0 ? long(0UL - x) : x; }
inline long long abs(long long x) { return abs(long(x)); }
inline float abs(float x) { return __builtin_fabsf(x); }
inline double abs(double x) { return __builtin_fabs(x); }
inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }

// What division.cuh does, for 128-bit integers. The linker puts these in front of the compiler's own helpers.
//
// Names: __int128 __int128_t __uint128_t

#define KILN__WIDE_DIVISION(T, u)                                                                            \
    extern "C" T __real___##u##divti3(T, T);                                                                 \
    extern "C" __attribute__((used)) T __wrap___##u##divti3(T a, T b) {                                      \
        return b ? __real___##u##divti3(a, b) : 0;                                                           \
    }                                                                                                        \
    extern "C" __attribute__((used)) T __wrap___##u##divmodti4(T a, T b, T *remainder) {                     \
        const T quotient = __wrap___##u##divti3(a, b);                                                       \
        *remainder = T(__uint128_t(a) - __uint128_t(quotient) * __uint128_t(b));                             \
        return quotient;                                                                                     \
    }                                                                                                        \
    extern "C" __attribute__((used)) T __wrap___##u##modti3(T a, T b) {                                      \
        return __wrap___##u##divmodti4(a, b, &a), a;                                                         \
    }
KILN__WIDE_DIVISION(__int128_t, )
KILN__WIDE_DIVISION(__uint128_t, u)
#undef KILN__WIDE_DIVISION

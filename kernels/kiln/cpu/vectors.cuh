// Vector types, with the GPU's sizes and alignments.
//
// Names: make_* char# uchar# short# ushort# int# uint# long# ulong# longlong# ulonglong# float# double#
// long4_* ulong4_* longlong4_* ulonglong4_* double4_*

#define KILN__VECTOR_4(name, T, bytes)                                                                       \
    struct alignas(bytes) name {                                                                             \
        T x, y, z, w;                                                                                        \
    };                                                                                                       \
    template <class = void> constexpr name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }

// The makers are templates because the compiler spends less on one that is never used.
#define KILN__VECTORS_BUT_3(name, T)                                                                         \
    struct name##1 {                                                                                         \
        T x;                                                                                                 \
    };                                                                                                       \
    struct alignas(2 * sizeof(T)) name##2 {                                                                  \
        T x, y;                                                                                              \
    };                                                                                                       \
    KILN__VECTOR_4(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)                                           \
    template <class = void> constexpr name##1 make_##name##1(T x) { return {x}; }                            \
    template <class = void> constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
    template <class = void> constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }

#define KILN__VECTORS(name, T)                                                                               \
    struct name##3 {                                                                                         \
        T x, y, z;                                                                                           \
    };                                                                                                       \
    KILN__VECTORS_BUT_3(name, T)

#define KILN__WIDE_VECTORS(name, T)                                                                          \
    KILN__VECTORS(name, T)                                                                                   \
    KILN__VECTOR_4(name##4_16a, T, 16)                                                                       \
    KILN__VECTOR_4(name##4_32a, T, 32)

KILN__VECTORS(char, signed char)
KILN__VECTORS(uchar, unsigned char)
KILN__VECTORS(short, short)
KILN__VECTORS(ushort, unsigned short)
KILN__VECTORS(int, int)
KILN__VECTORS_BUT_3(uint, unsigned)
KILN__VECTORS(float, float)
KILN__WIDE_VECTORS(long, long)
KILN__WIDE_VECTORS(ulong, unsigned long)
KILN__WIDE_VECTORS(longlong, long long)
KILN__WIDE_VECTORS(ulonglong, unsigned long long)
KILN__WIDE_VECTORS(double, double)

#undef KILN__VECTOR_4
#undef KILN__VECTORS_BUT_3
#undef KILN__VECTORS
#undef KILN__WIDE_VECTORS

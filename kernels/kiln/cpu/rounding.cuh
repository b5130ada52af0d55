// Arithmetic and casts with a stated rounding. None is fused with its neighbours, and casts to integers
// saturate as the GPU's do.
//
// Names: __fadd_r* __fsub_r* __fmul_r* __fdiv_r* __frcp_r* __fsqrt_r* __fmaf_r* __dadd_r* __dsub_r* __dmul_r*
// __ddiv_r* __drcp_r* __dsqrt_r* __fma_r* __float2int_* __float2uint_* __float2ll_* __float2ull_*
// __double2int_* __double2uint_* __double2ll_* __double2ull_* __double2float_* __int2float_* __uint2float_*
// __ll2float_* __ull2float_* __int2double_* __uint2double_* __ll2double_* __ull2double_*

// In the order of the x86's control field.
enum kiln__rounding { kiln__rn, kiln__rd, kiln__ru, kiln__rz };

// Hides a value from the compiler, which then can neither fuse the operations on its two sides nor move them.
template <class T> T kiln__pinned(T value) {
    volatile T held = value;
    return held;
}

// Sets the rounding for as long as it lives.
template <kiln__rounding Mode> struct kiln__rounding_scope {
#ifdef __x86_64__
    unsigned saved = __builtin_ia32_stmxcsr();
    static void set(unsigned control) { __asm__ volatile("ldmxcsr %0" : : "m"(control) : "memory"); }
    kiln__rounding_scope() { set((saved & ~0x6000U) | Mode << 13); }
#else
    unsigned long saved;
    static void set(unsigned long control) { __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory"); }
    kiln__rounding_scope() {
        __asm__ volatile("mrs %0, fpcr" : "=r"(saved));
        set((saved & ~0xc00000UL) | (Mode & 1) << 23 | (Mode & 2) << 21);
    }
#endif
    ~kiln__rounding_scope() { set(saved); }
};
template <> struct kiln__rounding_scope<kiln__rn> {};

template <kiln__rounding Mode, class Operation, class... T> auto kiln__rounded(Operation operation, T... x) {
    [[maybe_unused]] kiln__rounding_scope<Mode> scope;
    return kiln__pinned(operation(kiln__pinned(x)...));
}

template <class Integer, kiln__rounding Mode> Integer kiln__to_integer(double x) {
    constexpr bool is_signed = Integer(-1) < 0;
    constexpr Integer top = Integer(~0ULL >> (64 - 8 * sizeof(Integer) + is_signed)), bottom = ~top;
    x = Mode == kiln__rn ? rint(x) : Mode == kiln__rd ? floor(x) : Mode == kiln__ru ? ceil(x) : x;
    return x >= double(top) ? top : x > double(bottom) ? Integer(x) : x == x ? bottom : 0;
}

// The GPU turns NaN into zero only from float to 32 bits; the other casts give the sign bit alone.
template <class Integer, kiln__rounding Mode, class T> Integer kiln__cast(T x) {
    if (x != x && (sizeof(T) == 8 || sizeof(Integer) == 8))
        return Integer(1ULL << (8 * sizeof(Integer) - 1));
    return kiln__to_integer<Integer, Mode>(x);
}

#define KILN__ROUNDED(name, mode, parameters, arguments, result)                                             \
    template <kiln__rounding Mode = kiln__##mode> auto name##_##mode parameters {                            \
        return kiln__rounded<Mode>([] parameters { return result; }, KILN__LIST arguments);                  \
    }
#define KILN__LIST(...) __VA_ARGS__

#define KILN__ARITHMETIC(prefix, fused, T, mode)                                                             \
    KILN__ROUNDED(prefix##add, mode, (T a, T b), (a, b), a + b)                                              \
    KILN__ROUNDED(prefix##sub, mode, (T a, T b), (a, b), a - b)                                              \
    KILN__ROUNDED(prefix##mul, mode, (T a, T b), (a, b), (a * b))                                            \
    KILN__ROUNDED(prefix##div, mode, (T a, T b), (a, b), a / b)                                              \
    KILN__ROUNDED(prefix##rcp, mode, (T a), (a), 1 / a)                                                      \
    KILN__ROUNDED(prefix##sqrt, mode, (T a), (a), sqrt(a))                                                   \
    KILN__ROUNDED(fused, mode, (T a, T b, T c), (a, b, c), fma(a, b, c))

#define KILN__CASTS(name, Integer, T, mode)                                                                  \
    KILN__ROUNDED(__##name##2##T, mode, (Integer a), (a), T(a))                                              \
    template <kiln__rounding Mode = kiln__##mode> Integer __##T##2##name##_##mode(T a) {                     \
        return kiln__cast<Integer, Mode>(a);                                                                 \
    }

#define KILN__OF_TYPE(prefix, fused, T, mode)                                                                \
    KILN__ARITHMETIC(prefix, fused, T, mode)                                                                 \
    KILN__CASTS(int, int, T, mode)                                                                           \
    KILN__CASTS(uint, unsigned, T, mode)                                                                     \
    KILN__CASTS(ll, long long, T, mode)                                                                      \
    KILN__CASTS(ull, unsigned long long, T, mode)

#define KILN__OF_MODE(mode)                                                                                  \
    KILN__OF_TYPE(__f, __fmaf, float, mode)                                                                  \
    KILN__OF_TYPE(__d, __fma, double, mode)                                                                  \
    KILN__ROUNDED(__double2float, mode, (double a), (a), float(a))

KILN__OF_MODE(rn)
KILN__OF_MODE(rd)
KILN__OF_MODE(ru)
KILN__OF_MODE(rz)

#undef KILN__ROUNDED
#undef KILN__LIST
#undef KILN__ARITHMETIC
#undef KILN__CASTS
#undef KILN__OF_TYPE
#undef KILN__OF_MODE

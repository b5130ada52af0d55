// printf, assert, traps and clocks.
//
// Names: printf assert __trap __brkpt clock clock64 kiln__inline_ptx

extern "C" int printf(const char *, ...) __attribute__((format(printf, 1, 2)));

[[noreturn]] inline void __trap(kiln__cpu_site site = {__builtin_FILE(), __builtin_LINE()}) {
    kiln__stop("__trap() was called", site);
}
#define __brkpt __trap

// The user's macros come after the prelude, so NDEBUG is looked at where assert is used.
#define assert(...) KILN__PICK_ASSERT(NDEBUG)(#__VA_ARGS__, __VA_ARGS__)
#define KILN__PICK_ASSERT(flag) KILN__PICKED_ASSERT(flag)
#define KILN__PICKED_ASSERT(flag) KILN__ASSERT_##flag
#define KILN__ASSERT_NDEBUG(text, ...)                                                                       \
    ((__VA_ARGS__) ? void() : kiln__stop("assertion `" text "` failed", {__FILE__, __LINE__}))
#define KILN__ASSERT_(...) void()
#define KILN__ASSERT_0(...) void()
#define KILN__ASSERT_1(...) void()

// Each asm statement becomes a call of this, so one that no kernel reaches does no harm.
void kiln__inline_ptx() __attribute__((
    error("inline PTX cannot run on the CPU device; give it a branch under #ifdef __KILN_CPU__")));

inline long long clock64() {
#ifdef __x86_64__
    return (long long)__builtin_ia32_rdtsc();
#else
    long long ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}
inline long clock() { return long(clock64()); }

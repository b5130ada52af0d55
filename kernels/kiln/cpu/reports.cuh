// printf, traps and clocks.
//
// Names: printf __trap __brkpt clock clock64 kiln__inline_ptx

extern "C" int printf(const char *, ...) __attribute__((format(printf, 1, 2)));

[[noreturn]] inline void __trap(kiln__cpu_site site = {__builtin_FILE(), __builtin_LINE()}) {
    kiln__stop("__trap() was called", site);
}
#define __brkpt __trap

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

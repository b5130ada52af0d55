// All of the skeletons' inline PTX, each with a plain form, so that they also run on the CPU device.
#pragma once
#include <kiln/array/traits.cuh>

#if defined(__CUDA_ARCH__) && !defined(__KILN_CPU__)
#define KILN_SM __CUDA_ARCH__
#else
#define KILN_SM 0
#endif

namespace kiln {

// A generated kernel may start while the one before it still runs, and calls this before it touches memory.
KILN_INLINE void await_inputs() {
#if KILN_SM >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The lanes of a whole warp whose `value` has this lane's `bit`. The plain form tests it twice.
KILN_INLINE unsigned lanes_agreeing(unsigned value, unsigned bit) {
#if KILN_SM
    unsigned lanes;
    asm volatile("{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, -1;"
                 "  @!set not.b32 %0, %0; }"
                 : "=r"(lanes)
                 : "r"(value & bit));
    return lanes;
#else
    return __ballot_sync(~0U, value & bit) ^ (value & bit ? 0 : ~0U);
#endif
}

// One instruction, which the assembler does not always find.
KILN_INLINE unsigned and_of_three(unsigned a, unsigned b, unsigned c) {
#if KILN_SM
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
    return a;
#else
    return a & b & c;
#endif
}

// A fence and an atomicInc. Unlike __threadfence, it leaves the multiprocessor's own cache as it is.
KILN_INLINE unsigned count_releasing(unsigned *counter, unsigned limit) {
#if KILN_SM
    unsigned old;
    asm volatile("atom.release.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(old)
                 : "l"(counter), "r"(limit)
                 : "memory");
    return old;
#else
    __threadfence();
    return atomicInc(counter, limit);
#endif
}

// A load that the compiler shares with an equal one, where it would keep only the used part of each.
KILN_INLINE uint4 load_whole(const uint4 *at) {
#if KILN_SM
    uint4 word;
    asm("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
        : "l"(at));
    return word;
#else
    return *at;
#endif
}

// Starts bringing global memory closer, without a register to wait on.
KILN_INLINE void prefetch([[maybe_unused]] const void *at) {
#if KILN_SM
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
#endif
}

#if KILN_SM >= 800
#define KILN_HAS_NAN_MIN_MAX
KILN_INLINE float min_passing_nan(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
KILN_INLINE float max_passing_nan(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

// Reads words that other blocks may be writing. Each is whole, but they are in no order.
template <int N>
KILN_INLINE void load_relaxed(unsigned long long (&into)[N], const unsigned long long *from) {
    KILN_UNROLL for (int i = 0; i < N; i += N % 2 ? 1 : 2) {
#if KILN_SM
        if constexpr (N % 2)
            asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(into[i]) : "l"(from + i) : "memory");
        else
            asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                         : "=l"(into[i]), "=l"(into[i + 1])
                         : "l"(from + i)
                         : "memory");
#else
        for (int k = i; k < i + 2 - N % 2; k++)
            into[k] = __atomic_load_n(from + k, __ATOMIC_RELAXED);
#endif
    }
}

KILN_INLINE void store_relaxed(unsigned long long *to, unsigned long long word) {
#if KILN_SM
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(word) : "memory");
#else
    __atomic_store_n(to, word, __ATOMIC_RELAXED);
#endif
}

} // namespace kiln

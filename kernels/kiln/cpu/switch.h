/* The jump from one fiber to another, for both the host and modules. It declares every register lost, so the
 * compiler saves only what is live. It is inlined, so each barrier has a branch of its own to predict.
 *
 * Names: kiln__cpu_switch */

#ifndef KILN_CPU_SWITCH_H
#define KILN_CPU_SWITCH_H

#ifndef KILN_CPU_ABI_H
#include "abi.h"
#endif

#define KILN__TEN(r) r "0", r "1", r "2", r "3", r "4", r "5", r "6", r "7", r "8", r "9"

/* Returns `from`, once another fiber has switched to it. A new fiber's `pc` is a function that gets the two
 * fibers of the switch as its arguments. */
static inline __attribute__((always_inline)) kiln__cpu_fiber *kiln__cpu_switch(kiln__cpu_fiber *from,
                                                                               kiln__cpu_fiber *to) {
#if defined __x86_64__
    __asm__ volatile("leaq 1f(%%rip), %%rax\n"
                     "movq %%rax, (%0)\n"
                     "movq %%rsp, 8(%0)\n"
                     "movq %%rbp, 16(%0)\n"
                     "movq 8(%1), %%rsp\n"
                     "movq 16(%1), %%rbp\n"
                     "jmp *(%1)\n"
                     "1:"
                     : "+D"(from), "+S"(to)
                     :
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
                       KILN__TEN("xmm"), "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
#ifdef __AVX512F__
                       "xmm16", "xmm17", "xmm18", "xmm19", KILN__TEN("xmm2"), "xmm30", "xmm31", "k0", "k1",
                       "k2", "k3", "k4", "k5", "k6", "k7",
#endif
#ifdef __APX_F__
                       "r16", "r17", "r18", "r19", KILN__TEN("r2"), "r30", "r31",
#endif
                       "cc", "memory");
    return to;
#elif defined __aarch64__
    register kiln__cpu_fiber *x0 __asm__("x0") = from;
    register kiln__cpu_fiber *x1 __asm__("x1") = to;
    __asm__ volatile("adr x16, 1f\n"
                     "mov x17, sp\n"
                     "stp x16, x17, [%0]\n"
                     "str x29, [%0, 16]\n"
                     "ldp x16, x17, [%1]\n"
                     "ldr x29, [%1, 16]\n"
                     "mov sp, x17\n"
                     "br x16\n"
                     "1: hint 36" /* a landing pad, where branch targets are checked */
                     : "+r"(x0), "+r"(x1)
                     :
                     : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", KILN__TEN("x1"), "x20", "x21", "x22",
                       "x23", "x24", "x25", "x26", "x27", "x28", "x30", KILN__TEN("v"), KILN__TEN("v1"),
                       KILN__TEN("v2"), "v30", "v31",
#ifdef __ARM_FEATURE_SVE
                       KILN__TEN("p"), "p10", "p11", "p12", "p13", "p14", "p15",
#endif
                       "cc", "memory");
    return x1;
#else
#error "the CPU device runs on x86-64 and AArch64"
#endif
}

#endif

// x86-64 traps on an integer division by zero, and on the lowest number over -1. A GPU does not, so here each
// division instruction is an assembler macro that gives AArch64's results: x / 0 is 0, x % 0 is x, and x / -1
// wraps round. Code that has no such instruction stays as it is.

#ifdef __x86_64__
asm(R"(
.macro kiln_guard name, size, quotient, remainder, signed
.macro \name divisor:vararg
    cmp\size $0, \divisor
    jne 8701f
    mov\size \quotient, \remainder
    mov\size $0, \quotient
    jmp 8703f
8701:
.if \signed
    cmp\size $-1, \divisor
    jne 8702f
    neg\size \quotient
    mov\size $0, \remainder
    jmp 8703f
8702:
.endif
    .purgem \name
    \name \divisor
    kiln_guard \name, \size, \quotient, \remainder, \signed
8703:
.endm
.endm
kiln_guard divb, b, %al, %ah, 0
kiln_guard divw, w, %ax, %dx, 0
kiln_guard divl, l, %eax, %edx, 0
kiln_guard divq, q, %rax, %rdx, 0
kiln_guard idivb, b, %al, %ah, 1
kiln_guard idivw, w, %ax, %dx, 1
kiln_guard idivl, l, %eax, %edx, 1
kiln_guard idivq, q, %rax, %rdx, 1
)");
#endif

// Reports that say where they come from: those of views and asserts.
#pragma once
#include <kiln/report.cuh>

namespace kiln {

// Keeps the end of a text that is too long. The record starts as zeros. `volatile` keeps the loops short.
__device__ inline void keep_text(char *to, int room, const volatile char *text) {
    int length = 0;
    while (text[length])
        length++;
    for (int i = 0, from = length < room ? 0 : length + 1 - room; text[from + i]; i++)
        to[i] = from && i < 3 ? '.' : text[from + i];
}

// The caller reads the built-in variables: on the CPU they are then free to live in registers.
struct origin {
    const char *file;
    int line;
    uint3 thread = {threadIdx.x, threadIdx.y, threadIdx.z}, block = {blockIdx.x, blockIdx.y, blockIdx.z};
};

__device__ inline void note_place(kiln_fault *fault, origin at) {
    fault->thread[0] = at.thread.x, fault->thread[1] = at.thread.y, fault->thread[2] = at.thread.z;
    fault->block[0] = at.block.x, fault->block[1] = at.block.y, fault->block[2] = at.block.z;
    fault->line = at.line;
    keep_text(fault->file, sizeof fault->file, at.file);
}

// A thread ends at its fault, which leaves a check no more than a branch that is not taken. On the CPU the
// threads that were to run after it in its loop end too. It goes on where others might wait for it for ever.
__device__ inline void give_up() {
#if !defined KILN__THREADS_MAY_WAIT && !defined KILN__CHECKED
#ifdef __KILN_CPU__
    kiln__worker->quit();
#else
    asm volatile("exit;");
#endif
    __builtin_unreachable();
#endif
}

// What an assert, or a view that a kernel made, reports without being given a record.
#if defined KILN__LOOSE_FAULTS && defined __KILN_CPU__
inline void report_loose(unsigned kind, long long value, long long limit, int axis, origin at) {
    kiln_fault fault = {kind, short(axis), 0, value, limit};
    note_place(&fault, at);
    kiln__worker->fail_with(kiln__worker, &fault);
    __builtin_unreachable();
}
#elif defined KILN__LOOSE_FAULTS
// The host points this at pinned memory when it loads the module. As a template, linked units share it.
template <int> __device__ kiln_loose_fault *loose_record;

__device__ __noinline__ inline void report_loose(unsigned kind, long long value, long long limit, int axis,
                                                 origin at, const char *function = "",
                                                 const char *assertion = "") {
    kiln_loose_fault *record = loose_record<0>;
    if (!record) // some other host runs this code
        __trap();
    if (!report(&record->fault, kind, value, limit, axis))
        return;
    note_place(&record->fault, at);
    keep_text(record->function, sizeof record->function, function);
    keep_text(record->assertion, sizeof record->assertion, assertion);
    __threadfence_system();
    *(volatile unsigned *)&record->is_complete = 1;
}
#endif

// Out of line, so that a kernel with many checks stays short.
__device__ __noinline__ inline void report_index(kiln_fault *fault, long long value, long long limit,
                                                 int axis, origin at) {
#ifdef KILN__LOOSE_FAULTS
    if (!fault)
        report_loose(KILN_FAULT_VIEW, value, limit, axis, at);
#endif
    if (report(fault, KILN_FAULT_VIEW, value, limit, axis))
        note_place(fault, at);
}

} // namespace kiln

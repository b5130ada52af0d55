/* The machine itself: its processor, its memory and its arithmetic. */
#ifndef KILN_BASE_HOST_H
#define KILN_BASE_HOST_H

#include "base/table.h"

typedef struct kiln__host {
    char model[128];
    const char *architecture; /* "x86-64" or "aarch64" */
    kiln__digest features;    /* changes with whatever -march=native looks at */
    size_t memory_bytes, cache_bytes;
    int glibc_minor; /* 0 under another C library */
} kiln__host;

const kiln__host *kiln__host_get(void);

/* Gives this thread IEEE's default arithmetic: denormals, rounding to nearest and no traps. A program or a
 * library that was linked with -ffast-math has another. Returns what kiln__float_mode_restore takes. */
uint64_t kiln__float_mode_reset(void);
void kiln__float_mode_restore(uint64_t mode);

#endif

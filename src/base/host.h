/* The machine itself: what its processor is, and memory by the page. */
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

#define KILN__HUGE_PAGE ((size_t)2 << 20)

/* Zeroed memory that starts on a huge page. `bytes` is a multiple of one. NULL sets no failure. */
void *kiln__pages_dense(size_t bytes);

/* Addresses of which little will be touched: they take memory only then. NULL sets no failure. */
void *kiln__pages_sparse(size_t bytes);

/* Makes an access to these whole pages a fault, where the system can do that without splitting the mapping.
 */
void kiln__pages_guard(void *start, size_t bytes);
void kiln__pages_free(void *start, size_t bytes); /* NULL is ignored */

/* The mapping of this process that holds `address` and may be read. False, with no failure, where none does.
 */
bool kiln__mapping_around(uintptr_t address, uintptr_t *start, size_t *bytes);

/* Has `finish` called on `value` when this thread ends. Each thread has one such value, and all name the same
 * `finish`. False if memory ran out. */
bool kiln__at_thread_end(void (*finish)(void *), void *value);

/* Gives this thread IEEE's default arithmetic: denormals, rounding to nearest and no traps. A program or a
 * library that was linked with -ffast-math has another. Returns what kiln__float_mode_restore takes. */
uint64_t kiln__float_mode_reset(void);
void kiln__float_mode_restore(uint64_t mode);

/* Offers the core to another thread. */
void kiln__yield(void);

/* Runs `member` once for each rank, all at the same time on threads of their own, or fails and runs none. */
kiln_status kiln__threads_run(int count, void (*member)(void *context, int rank), void *context);

#endif

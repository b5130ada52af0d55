/* Failures: each thread's last one, and saved ones that travel between threads or wait for a later call. */
#ifndef KILN_BASE_ERROR_H
#define KILN_BASE_ERROR_H

#include "kiln.h"

#include <stdarg.h>

#define KILN__PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* Makes this the thread's last failure and returns `status`. An argument may be kiln_error() itself. */
kiln_status kiln__fail(kiln_status status, const char *format, ...) KILN__PRINTF(2);
kiln_status kiln__vfail(kiln_status status, const char *format, va_list args);
kiln_status kiln__fail_memory(void);
/* As calloc, but NULL comes with that failure. */
void *kiln__zeroed(size_t bytes) __attribute__((malloc));

/* "cannot <action> <path>: <the reason in errno>". */
kiln_status kiln__fail_file(const char *action, const char *path);

/* For a call that was given a NULL handle: keeps the thread's last failure, or makes one if there is none. */
kiln_status kiln__fail_null(const char *call);
kiln_status kiln__last_status(void);

/* A search takes what it cannot look at for absent, and goes on. But if memory ran out or the system failed,
 * its result may be the wrong file. So such mishaps are counted for each thread, and a search fails at its
 * end if the count has changed. */
typedef struct kiln__mishaps {
    unsigned all, shortages; /* the latter are of memory or descriptors */
} kiln__mishaps;
kiln__mishaps kiln__mishaps_so_far(void);
void kiln__mishap_note(int error);

/* A search that has `settled` on something fails only for a shortage, so that a dead mount on a path stops
 * nothing. */
kiln_status kiln__search_status(kiln__mishaps before, const char *sought, bool settled);

typedef struct kiln__failure kiln__failure;

/* A counted copy of the thread's last failure. Never NULL: without memory it is a static one that says so. */
kiln__failure *kiln__failure_save(void);
kiln_status kiln__failure_raise(const kiln__failure *failure);
kiln_status kiln__failure_status(const kiln__failure *failure);
const char *kiln__failure_message(const kiln__failure *failure);
kiln_status kiln__failure_restore(kiln__failure *failure); /* raises and releases it */
void kiln__failure_release(kiln__failure *failure);        /* NULL is ignored */

#endif

/* Failures: each thread's last one, and saved ones that travel between threads or wait for a later call. */
#ifndef KILN_BASE_ERROR_H
#define KILN_BASE_ERROR_H

#include "kiln.h"

#define KILN__PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* Makes this the thread's last failure and returns `status`. An argument may be kiln_error() itself. */
kiln_status kiln__fail(kiln_status status, const char *format, ...) KILN__PRINTF(2);
kiln_status kiln__fail_memory(void);

/* "cannot <action> <path>: <the reason in errno>". */
kiln_status kiln__fail_file(const char *action, const char *path);

/* For a call that was given a NULL handle: keeps the thread's last failure, or makes one if there is none. */
kiln_status kiln__fail_null(const char *call);
kiln_status kiln__last_status(void);

typedef struct kiln__failure kiln__failure;

/* A counted copy of the thread's last failure. Never NULL: without memory it is a static one that says so. */
kiln__failure *kiln__failure_save(void);
kiln_status kiln__failure_raise(const kiln__failure *failure);
kiln_status kiln__failure_status(const kiln__failure *failure);
const char *kiln__failure_message(const kiln__failure *failure);
kiln__failure *kiln__failure_retain(kiln__failure *failure); /* NULL passes through */
void kiln__failure_release(kiln__failure *failure);          /* NULL is ignored */

#endif

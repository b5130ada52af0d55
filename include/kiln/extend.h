/* What a library that is built on kiln needs, as kiln-mpi is. Programs have no use for it. */
#ifndef KILN_EXTEND_H
#define KILN_EXTEND_H

#include "../kiln.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Failures ---- */

/* Makes this the thread's last failure, and returns `status`. */
KILN_API kiln_status kiln_fail(kiln_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The status that goes with kiln_error(). */
KILN_API kiln_status kiln_error_status(void);

/* ---- Several processes on one host ---- */

/* As kiln_open, but where the name has no number it takes device `process`, counted round those there are. */
KILN_API kiln_device *kiln_open_for(const char *name, int process);

/* The cores that a process is bound to, one bit each. */
typedef struct kiln_cores {
    uint64_t bits[16];
} kiln_cores;

KILN_API void kiln_own_cores(kiln_cores *cores);

/* From now on this process uses its share of the cores, unless $OMP_NUM_THREADS says how many. `all` has the
 * cores of each process that is to share the host, this one's too. */
KILN_API void kiln_share_cores(size_t count, const kiln_cores *all);

/* Leaves a GPU's context current on this thread, for a library that is given the GPU's addresses. */
KILN_API kiln_status kiln_make_current(kiln_device *dev);

/* ---- Arrays, types and functions ---- */

/* An array whose memory holds anything, to be borrowed and filled. It costs no launch. */
KILN_API kiln_array *kiln_unfilled(kiln_device *dev, const char *type, const kiln_shape *shape);

/* Of one element; zero on failure. */
KILN_API size_t kiln_type_bytes(kiln_device *dev, const char *type);

typedef struct kiln_passing {
    size_t size;
    const char *type; /* it lasts until kiln_close; NULL for a built-in's */
    bool whole;       /* it is a kiln_view or a pointer */
    int32_t window_rank, window[3];
} kiln_passing;

/* How a function for arrays takes a parameter, counted from 0. */
KILN_API kiln_status kiln_passing_of(kiln_device *dev, const char *fn, size_t index, kiln_passing *parameter);

/* A name that stands for `fn` with the present definitions, whatever is defined later. It lasts until
 * kiln_close, or until kiln_unfix has been called once for each time that it was given. NULL is ignored. */
KILN_API const char *kiln_fixed(kiln_device *dev, const char *fn);
KILN_API void kiln_unfix(kiln_device *dev, const char *name);

/* For a function that is to run beyond the elements that matter, where its inputs hold anything. One that
 * only does arithmetic comes back as the same pointer. For one that could loop, print or stray, the result
 * takes two int32_t first, and does nothing where the first is the greater. It is a name, as from kiln_fixed.
 */
KILN_API const char *kiln_guarded(kiln_device *dev, const char *fn);

/* KILN_OUTSIDE for a piece of a larger array: `fn` gets `first` added to the index of the window's first
 * axis. */
#define KILN_OUTSIDE_FROM(fn, first) kiln__boundary(KILN_BOUNDARY_FUNCTION, KILN__TAG(first), fn)

#ifdef __cplusplus
}
#endif

#endif

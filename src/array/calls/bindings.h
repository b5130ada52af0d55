/* The arrays that users' kernels take, from their evaluation to the verdicts on what was written. */
#ifndef KILN_ARRAY_BINDINGS_H
#define KILN_ARRAY_BINDINGS_H

#include "array/calls/call.h"
#include "runtime/launch.h"

typedef struct kiln__binding {
    size_t position;
    kiln_array *array;
    kiln__array_use use;
    kiln__node *pinned;
} kiln__binding;

typedef struct kiln__bindings {
    size_t count;
    kiln__binding *items;
    kiln__verdict *checks; /* while they are pinned, if any is taken as a kiln_view */
} kiln__bindings;

/* Evaluates the arrays, and makes those that are written writable. */
kiln_status kiln__bindings_evaluate(kiln__call *call, const kiln__bindings *bindings);

/* Fixes their addresses and orders their uses. Unpin them whether or not it succeeds, with the status of the
 * launch. `kernel` is the name that a fault is reported under. */
kiln_status kiln__bindings_pin(kiln__call *call, kiln__bindings *bindings, kiln_stream *stream,
                               const char *kernel);
kiln_status kiln__bindings_unpin(kiln__call *call, kiln__bindings *bindings, kiln_status status);

/* What the arrays hold, with each counted once. */
uint64_t kiln__bindings_bytes(const kiln__bindings *bindings);

/* The layout of kernels/kiln/view.cuh. */
static inline size_t kiln__view_words(int rank) { return 3 + (size_t)(rank ? rank : 1); }
void kiln__view_fill(kiln__call *call, const kiln__bindings *bindings, const kiln__node *node, int64_t *view);

/* Callers often check only the final read, so an array that a refused call was to write must tell of it. */
void kiln__mark_refused(kiln__call *call, kiln_array *a, kiln__verdict *refusal);

#endif

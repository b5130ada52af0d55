/* Rewrites a function with a loop for kernels/kiln/host/lockstep.cuh. */
#ifndef KILN_ARRAY_LOCKSTEP_H
#define KILN_ARRAY_LOCKSTEP_H

#include "array/emit/value.h"

typedef struct kiln__paced {
    const kiln__function *fn; /* takes a kiln::host::pace last; NULL where the function does not suit */
    bool reads_memory;
} kiln__paced;

/* Whether the text alone allows it. A view's checks would keep a turn from being vector code. */
static inline bool kiln__may_pace(const kiln__function *fn) { return fn->head.iterates && !fn->checks; }

/* For a function that may be paced. */
kiln__paced kiln__pace_call(kiln__arena *arena, const kiln__value *call);

#endif

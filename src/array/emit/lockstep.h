/* Rewrites a function with a loop for kernels/kiln/host/lockstep.cuh. */
#ifndef KILN_ARRAY_LOCKSTEP_H
#define KILN_ARRAY_LOCKSTEP_H

#include "array/emit/value.h"

typedef struct kiln__paced {
    const kiln__function *fn; /* takes a kiln::host::pace last; NULL where the function does not suit */
    bool reads_memory;
} kiln__paced;

kiln__paced kiln__pace_call(kiln__arena *arena, const kiln__value *call);

#endif

/* What each architecture's multiprocessor holds, for occupancy and for plans where there is no GPU to ask. */
#ifndef KILN_BACKEND_CUDA_ARCHITECTURES_H
#define KILN_BACKEND_CUDA_ARCHITECTURES_H

#include "backend/backend.h"

/* Reads "sm_90" or "sm_90a"; 0 for anything else. */
int kiln__cuda_read_arch(const char *target);

/* Fills in the limits of a typical GPU of this architecture, or of the nearest earlier one that kiln knows.
 */
void kiln__cuda_typical_traits(int arch, kiln__traits *traits);

/* The largest block that has room for so many registers in each thread. */
int kiln__cuda_largest_block(int arch, int64_t registers);

/* Without `block_threads`, it takes the size that a launch by threads would start from. */
kiln_status kiln__cuda_occupancy(const kiln_resources *kernel, int block_threads, size_t shared,
                                 kiln_occupancy *occupancy);

/* That size, given how many blocks of any size a multiprocessor holds; -1 if `resident` fails with -1. */
int kiln__cuda_choose_block(int largest, int (*resident)(void *context, int threads), void *context);

#endif

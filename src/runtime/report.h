/* A binary as text, and occupancy. */
#ifndef KILN_RUNTIME_REPORT_H
#define KILN_RUNTIME_REPORT_H

#include "base/text.h"

/* One kernel's share of KILN_STATS, for a launch as in kiln_occupancy_for. */
void kiln__stats_print(const kiln_resources *kernel, int block_threads, size_t shared, kiln__text *out);

#endif

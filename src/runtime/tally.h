/* A profile's rows while they are being added up, and the table that they become. It has no lock. */
#ifndef KILN_RUNTIME_TALLY_H
#define KILN_RUNTIME_TALLY_H

#include "base/arena.h"
#include "base/table.h"

/* Zero is empty. */
typedef struct kiln__tally {
    kiln__arena arena;
    kiln__table rows;
} kiln__tally;

const char *kiln__activity_name(kiln_activity activity);

/* Kernels have a row for each name, up to a limit past which they share one. `name` is copied. */
kiln_profile_row *kiln__tally_row(kiln__tally *tally, kiln_activity activity, const char *name);
void kiln__tally_count(kiln_profile_row *row, double milliseconds, uint64_t bytes);

/* Moves the rows into a profile of this device. The tally is left to be freed either way. */
kiln_profile *kiln__tally_finish(kiln__tally *tally, const kiln_properties *device);
void kiln__tally_free(kiln__tally *tally);

#endif

/* Runs tests on every rank. A rank whose assertion fails closes its world, which fails the others. */
#ifndef KILN_TESTS_RANKS_H
#define KILN_TESTS_RANKS_H

#include "support/arrays.h"

#include <kiln/mpi.h>

/* Starts MPI, runs each test on each device with a new world in *state, and ends MPI. A test that closes the
 * world itself sets *state to NULL. */
#define RUN_ON_RANKS(tests) ranks_run(tests, sizeof(tests) / sizeof((tests)[0]))
int ranks_run(const struct CMUnitTest *tests, size_t count);

const char *ranks_device_name(void);

/* Even; uneven, with some parts of about a row; with empty parts among others; all on the last rank. */
enum { RANKS_EVEN, RANKS_UNEVEN, RANKS_GAPS, RANKS_LAST, RANKS_SPLITS };
void ranks_use_split(kiln_mpi *world, int split);

/* The array must have the shape, the type and the bytes of the plain one. */
#define assert_same(found, wanted) ranks_check_same(found, wanted, __FILE__, __LINE__)
void ranks_check_same(kiln_mpi_array *found, kiln_array *wanted, const char *file, int line);

#endif

/* Joining what each rank has made of its own rows. A rank with no rows in `split` takes no part: its partial
 * result is not looked at, but for its type and shape. */
#ifndef KILN_MPI_PARTIALS_H
#define KILN_MPI_PARTIALS_H

#include "mpi/call.h"

/* Gives each rank that takes part one row. */
kiln__split *kiln__split_of_partials(kiln_mpi *world, const kiln__split *split);

/* The partial results in rank order, along a new axis 0, on every rank. */
kiln_array *kiln__stack_partials(kiln_mpi *world, kiln_array *partial, const kiln__split *partials);

/* Shares out the elements of a partial result between as many ranks as its size pays for. */
kiln__split *kiln__split_of_columns(kiln_mpi *world, kiln_array *partial);

/* This rank's columns of each flattened partial result, a row for each in rank order. */
kiln_array *kiln__columns_of_partials(kiln_mpi *world, kiln_array *partial, const kiln__split *partials,
                                      const kiln__split *columns);

/* Their fold in rank order, with the same bits on every rank. */
kiln_array *kiln__fold_partials(kiln_mpi *world, const char *fn, kiln_array *partial,
                                const kiln__split *split);

#endif

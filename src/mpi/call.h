/* What every public call does first and last.
 *
 * A call first has plain kiln make the result, with lazy zeros of the whole shape standing in for each split
 * input. That checks the arguments as one device would, and gives the result's type and shape. Where no input
 * is split, as always with one rank, it is the result. */
#ifndef KILN_MPI_CALL_H
#define KILN_MPI_CALL_H

#include "mpi/rows.h"

enum { KILN__MPI_MOST_INPUTS = 256 };

typedef struct kiln__input {
    kiln_mpi_array *split; /* or else it is `plain` */
    kiln_arg plain;
    bool bounded;
    kiln_boundary boundary;
    bool by_rows;  /* its axis 0 is the result's, so that a rank needs only some of its rows */
    bool windowed; /* along that axis too */
    int radius;
} kiln__input;

typedef struct kiln__mpi_call {
    kiln_mpi *world;
    bool scoped, any_split;
    kiln_mpi_scope scope; /* for temporaries of both kinds */
    size_t count;
    kiln__input inputs[KILN__MPI_MOST_INPUTS];
} kiln__mpi_call;

/* `world` is NULL where the inputs name it. After false there is only the end to call. */
bool kiln__mpi_begin(kiln__mpi_call *call, const char *name, kiln_mpi *world, size_t count,
                     const kiln_arg *args);

/* For a call that needs temporaries though no input is split. */
bool kiln__mpi_use_scope(kiln__mpi_call *call);

/* For a call that splits an array of this shape, where that can be. */
bool kiln__mpi_will_split(kiln__mpi_call *call, const kiln_shape *shape);

/* The ends of calls. A NULL result or a false `done` is a failure. */
kiln_mpi_array *kiln__mpi_give(kiln__mpi_call *call, kiln_mpi_array *result);
kiln_status kiln__mpi_conclude(kiln__mpi_call *call, bool done);

/* A binding may pass NULL for KILN_NONE. */
static inline kiln_arg kiln__mpi_given(const kiln_arg *arg) { return arg ? *arg : KILN_NONE; }

/* The input, or its stand-in. */
kiln_arg kiln__mpi_stand_in(kiln__mpi_call *call, size_t input);

/* Records the call by the result of its trial. True where there is split work left to do; otherwise `*result`
 * is the call's. */
bool kiln__mpi_tried(kiln__mpi_call *call, kiln_array *trial, kiln_mpi_array **result);

/* Sets `by_rows` if the input has that many axes and that many rows. */
void kiln__mpi_match_rows(kiln__input *input, int rank, int64_t rows);

/* Gathers each split input that is not by rows, and moves the others to `*split`, which is the first one's if
 * it starts as NULL, and stays NULL if there is none. */
bool kiln__mpi_align(kiln__mpi_call *call, kiln__split **split);

/* What this rank gives plain kiln for an input that is aligned, and does not wait. */
kiln_arg kiln__mpi_local(kiln_mpi *world, const kiln__input *input, const kiln__split *split,
                         kiln__halo halo);

/* These run the steps that the inputs, or `a`, wait for. */
bool kiln__mpi_settle_inputs(kiln__mpi_call *call);
bool kiln__mpi_settle(kiln_mpi_array *a);

#endif

/* A step is an element-by-element operation on split arrays, which may have to wait for their halos. */
#ifndef KILN_MPI_STEPS_H
#define KILN_MPI_STEPS_H

#include "mpi/call.h"

typedef enum kiln__step_kind {
    KILN__MAP_STEP,
    KILN__STENCIL_STEP,
    KILN__FIELD_STEP,
    KILN__CAST_STEP
} kiln__step_kind;

typedef struct kiln__mpi_step {
    kiln__link link; /* among the world's */
    kiln__step_kind kind;
    const char *text; /* the function, the field or the type */
    kiln_boundary boundary;
    size_t count;
    kiln__input *inputs;
    kiln_mpi_array *result;

    /* Along axis 0. */
    int radius;
    bool wraps, counts_outside;

    const char *guarded; /* the function for a halo with spoiled rows, if it is another */
    struct kiln__copy *copies;
} kiln__mpi_step;

static inline bool kiln__step_applies(const kiln__mpi_step *step) {
    return step->kind == KILN__MAP_STEP || step->kind == KILN__STENCIL_STEP;
}

static inline const kiln_boundary *kiln__boundary_of(const kiln__mpi_step *step, const kiln__input *input) {
    return input->bounded ? &input->boundary : &step->boundary;
}

/* Gives the step's result its rows, now or after an exchange of halos. */
bool kiln__step_take(kiln_mpi *world, const kiln__mpi_step *step);

/* ---- halos.c ---- */

/* The plain call, with `args` for the inputs. It may change them. */
kiln_array *kiln__step_apply(const kiln__mpi_step *step, kiln_arg *args);

/* Plans and runs steps on one split, which come in order. */
bool kiln__steps_run_with_halos(kiln_mpi *world, const kiln__chain *steps);

/* Runs one on the rows within `halo`, of which its result needs those within `needed`. */
bool kiln__step_run(kiln_mpi *world, const kiln__mpi_step *step, kiln__halo halo, int64_t needed);

#endif

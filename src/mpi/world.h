/* A world, and how its ranks stay in step.
 *
 * Each call adds what it was given to a running digest. Before any data moves the ranks meet: one small
 * reduction shows whether all have the same digest and none has failed. A rank that fails sends its part of
 * the next meeting at once, without waiting, and the others learn of it there. All then skip every call up to
 * the next that reports, where they find the cause together. So no message is ever posted that is not
 * matched.
 *
 * kiln-mpi uses only kiln's public calls, and two headers of inline helpers. */
#ifndef KILN_MPI_WORLD_H
#define KILN_MPI_WORLD_H

#include "base/chain.h"
#include "base/integers.h"
#include "kiln/extend.h"
#include "kiln/mpi.h"

/* Which rows each rank owns. */
typedef struct kiln__split {
    int references;
    uint64_t digest;
    int64_t starts[]; /* one more than there are ranks */
} kiln__split;

/* The rows that a rank holds beyond its own: those within `depth` of them, round the ends too if `periodic`.
 */
typedef struct kiln__halo {
    int64_t depth;
    bool periodic;
} kiln__halo;

struct kiln_mpi_scope {
    kiln_mpi *world;
    kiln_mpi_scope *outer;
    kiln_scope *plain;
    kiln__chain arrays;
};

struct kiln_mpi_array {
    kiln__link link; /* in its scope */
    kiln_mpi *world;
    kiln_mpi_scope *scope; /* NULL once it is released, while steps still refer to it */
    int references;
    uint64_t serial; /* of the call that made it */
    bool failed;
    bool state; /* kiln_mpi_set put it in place */

    kiln_array *held; /* detached; NULL while the step that makes it waits */

    /* The rest is for a split array. With one rank, or no elements, none is split. */
    kiln__split *split;
    kiln_shape shape;
    const char *type;
    kiln__halo halo;
    uint64_t
        halo_round; /* a failure may leave the ranks' halos unlike, so those of earlier rounds do not count */
    bool halo_filled; /* with the neighbours' values */
    int64_t reach;    /* while it waits: the rows, and the stencil steps, that lie behind it */
    int steps;
    int64_t needed; /* while steps are planned: how deep a halo they read */
};

enum { KILN__MPI_CALLS_BETWEEN_MEETINGS = 256, KILN__MPI_MESSAGE_BYTES = 16 << 10 };

typedef struct kiln__call_record {
    uint64_t digest; /* of all calls up to this one */
    const char *name, *type;
    kiln_shape shape;
} kiln__call_record;

typedef struct kiln__rank_failure {
    kiln_status status;
    bool in_steps;
    char message[KILN__MPI_MESSAGE_BYTES];
} kiln__rank_failure;

struct kiln_mpi {
    kiln__link link; /* among the open worlds */
    kiln_device *dev;
    MPI_Comm comm;
    int rank, size;
    bool ended; /* some rank has left, so there are no more meetings */

    int64_t *shares; /* running totals, one more than there are ranks */
    int halo_steps;
    kiln_mpi_scope outermost, *scope;
    kiln_mpi_array failed; /* what a call gives in place of NULL */
    kiln__chain steps;     /* that wait for halos */
    bool in_steps;

    const char *call;
    uint64_t serial, digest;
    uint64_t met;   /* the serial of the first call in `records` */
    uint64_t round; /* grows with each failure */
    int record_count;
    kiln__call_record records[KILN__MPI_CALLS_BETWEEN_MEETINGS];

    bool failing;
    uint64_t failed_at; /* the call that failed on this rank, or 0 */
    kiln__rank_failure failure, reported;
    MPI_Request meeting;
    uint64_t votes[2];

    bool direct;        /* MPI takes the device's addresses */
    int most_bytes;     /* in one message */
    size_t small_bytes; /* up to here, every rank may get every rank's partial result */
    char *staging;
    size_t staging_bytes;
    int *counts; /* two for each rank */
    kiln_mpi_stats stats;
};

/* ---- world.c ---- */

/* The open world that this thread used last, or NULL. */
kiln_mpi *kiln__mpi_latest(void);

/* Starts a call, or returns false if it is to be skipped. A NULL world is a failure of the latest one, since
 * the other ranks may not have been given NULL. */
bool kiln__mpi_enter(kiln_mpi *world, const char *call);

/* ---- meeting.c ---- */

uint64_t kiln__mpi_digest(const void *bytes, size_t count);

void kiln__mpi_note(kiln_mpi *world, const void *bytes, size_t count);
void kiln__mpi_note_text(kiln_mpi *world, const char *text);
void kiln__mpi_note_arg(kiln_mpi *world, const kiln_arg *plain);
static inline void kiln__mpi_note_number(kiln_mpi *world, int64_t number) {
    kiln__mpi_note(world, &number, sizeof number);
}

/* Ends the notes on a call, whose subject has this type and shape. There is one for each call. */
bool kiln__mpi_record(kiln_mpi *world, const char *type, const kiln_shape *shape);

/* False where any rank has failed, or has made other calls. */
bool kiln__mpi_meet(kiln_mpi *world);

/* Makes the thread's last failure the world's, unless it has one. All three return false. */
bool kiln__mpi_fail(kiln_mpi *world);
bool kiln__mpi_fail_again(kiln_mpi *world); /* with the last that was reported */
#define kiln__mpi_reject(world, ...) (kiln_fail(KILN_ERROR_ARGUMENT, __VA_ARGS__), kiln__mpi_fail(world))

/* Meets, and reports any failure. With `leaving`, this rank will make no more calls. */
kiln_status kiln__mpi_report(kiln_mpi *world, bool leaving);

static inline void *kiln__mpi_no_memory(void) {
    kiln_fail(KILN_ERROR_MEMORY, "the host is out of memory");
    return NULL;
}

/* ---- handles.c ---- */

/* Each takes over any plain handle, passes NULL on, and gives a handle in the innermost scope. The second
 * holds no rows yet. */
kiln_mpi_array *kiln__mpi_whole_new(kiln_mpi *world, kiln_array *whole);
kiln_mpi_array *kiln__mpi_split_new(kiln_mpi *world, kiln__split *split, const char *type, kiln_shape shape);
kiln_mpi_array *kiln__mpi_part_new(kiln_mpi *world, kiln__split *split, kiln_array *part);

/* Takes over `held`, in place of the rows that it has. */
bool kiln__mpi_hold(kiln_mpi_array *a, kiln_array *held, kiln__halo halo);

void kiln__mpi_unrefer(kiln_mpi_array *a);
void kiln__mpi_spoil(kiln_mpi_array *a);
void kiln__mpi_spoil_from(kiln_mpi *world, uint64_t serial);

bool kiln__mpi_scope_open(kiln_mpi *world, kiln_mpi_scope *scope);
void kiln__mpi_scope_close(kiln_mpi_scope *scope);

/* ---- steps.c ---- */

/* Forgets the waiting steps from that call on, whose results fail. */
void kiln__mpi_drop_steps(kiln_mpi *world, uint64_t serial);

#endif

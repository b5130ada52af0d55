/* Which rows of an array lie where, and moving them. These calls pass a NULL array or split on. They return
 * NULL or false after a failure, and leave it to the public call to tell the other ranks. */
#ifndef KILN_MPI_ROWS_H
#define KILN_MPI_ROWS_H

#include "mpi/world.h"

/* ---- rows.c ---- */

static inline kiln_shape kiln__with_rows(kiln_shape shape, int64_t rows) {
    shape.dims[0] = rows;
    return shape;
}

/* The product of the extents from that axis on. */
static inline int64_t kiln__size_from(kiln_shape shape, int axis) {
    int64_t size = 1;
    while (axis < shape.rank)
        size *= shape.dims[axis++];
    return size;
}

size_t kiln__row_bytes(kiln_mpi *world, const char *type, kiln_shape shape);

static inline int64_t kiln__rows_of(const kiln__split *split, int rank) {
    return split->starts[rank + 1] - split->starts[rank];
}

/* Where the rank's rows start under the world's shares. */
int64_t kiln__shared_start(const kiln_mpi *world, int64_t rows, int rank);

/* `start` is asked for each rank in turn, and then for the end. */
kiln__split *kiln__split_new(kiln_mpi *world, int64_t start(const void *context, int rank),
                             const void *context);
kiln__split *kiln__split_by_shares(kiln_mpi *world, int64_t rows);
void kiln__split_release(kiln__split *split);

/* Runs of rows that a rank stores one after another, always in the array's order. A halo that goes round an
 * end therefore lies at the far side, the true edges stay edges, and every kind of boundary works as it is.
 */
typedef struct kiln__frame {
    int count;
    struct kiln__run {
        int64_t first, end;
    } runs[2];
} kiln__frame;

static inline kiln__frame kiln__frame_of_run(int64_t first, int64_t end) {
    return (kiln__frame){first < end, {{first, end}}};
}

/* Who holds which rows: the parts of `split` with their halos, or else all `rows` on the root. */
typedef struct kiln__layout {
    const kiln__split *split;
    kiln__halo halo;
    int64_t rows;
    int root;
} kiln__layout;

kiln__frame kiln__frame_of(const kiln_mpi *world, const kiln__layout *layout, int rank);
kiln__frame kiln__own_frame(const kiln_mpi *world, const kiln__split *split, kiln__halo halo);
int64_t kiln__frame_rows(const kiln__frame *frame);
int64_t kiln__place_in(const kiln__frame *frame, int64_t row);

/* A lazy array of the rows of `to`, from one of the rows of `from`, with zeros for those that it lacks. */
kiln_array *kiln__reframe(kiln_mpi *world, kiln_array *rows, kiln__frame from, kiln__frame to);

/* Of an array that does not wait. */
kiln_array *kiln__rows_with(kiln_mpi_array *a, kiln__halo halo);
static inline kiln_array *kiln__own_rows(kiln_mpi_array *a) { return kiln__rows_with(a, (kiln__halo){0}); }
kiln_array *kiln__rows_of_whole(kiln_mpi *world, kiln_array *whole, const kiln__split *split,
                                kiln__halo halo);

/* ---- transfer.c ---- */

typedef struct kiln__memory {
    char *address;
    bool on_device;
} kiln__memory;

/* Messages that go together. It starts as {world}, and must be run, which also ends it. */
typedef struct kiln__transfer {
    kiln_mpi *world;
    bool failed;
    struct kiln__message *messages;
    size_t count, capacity;
    const kiln__split *gathers; /* then there is one message each way, and it goes to all or comes from all */
    size_t row_bytes;
} kiln__transfer;

/* Evaluates the array, and borrows it until the transfer has run. */
kiln__memory kiln__transfer_borrow(kiln__transfer *t, kiln_array *a, kiln_access access);

void kiln__transfer_send(kiln__transfer *t, int peer, kiln__memory from, size_t offset, size_t bytes);
void kiln__transfer_receive(kiln__transfer *t, int peer, kiln__memory to, size_t offset, size_t bytes);

/* Adds what it takes to fill `to` from the rows that each rank owns in `from`. They may be the same memory.
 */
void kiln__transfer_rows(kiln__transfer *t, size_t row_bytes, const kiln__layout *from, kiln__memory source,
                         const kiln__layout *to, kiln__memory target);

/* Meets, and then moves the data. */
bool kiln__transfer_run(kiln__transfer *t);

/* This rank's rows under `to`, from its `part` of `from`. */
kiln_array *kiln__move_rows(kiln_mpi *world, kiln_array *part, const kiln__split *from,
                            const kiln__layout *to);

/* All the rows, on every rank. */
kiln_array *kiln__gather_rows(kiln_mpi *world, kiln_array *part, const kiln__split *from);

#endif

#include "mpi/partials.h"

typedef struct counting {
    const kiln__split *split;
    int64_t *so_far;
} counting;

static int64_t partials_before(const void *context, int rank) {
    const counting *c = context;
    return *c->so_far += rank > 0 && kiln__rows_of(c->split, rank - 1) > 0;
}

kiln__split *kiln__split_of_partials(kiln_mpi *world, const kiln__split *split) {
    return kiln__split_new(world, partials_before, &(counting){split, &(int64_t){0}});
}

static size_t bytes_of(kiln_mpi *world, kiln_array *a) {
    return (size_t)kiln__size_from(kiln_shape_of(a), 0) * kiln_type_bytes(world->dev, kiln_type_of(a));
}

/* One row, or none. It is flat, since it may have all the axes that an array can. */
static kiln_array *as_rows(kiln_mpi *world, kiln_array *partial, const kiln__split *partials) {
    return kiln_replicate(kiln_reshape(partial, KILN_SHAPE(-1)), 0, kiln__rows_of(partials, world->rank));
}

kiln_array *kiln__stack_partials(kiln_mpi *world, kiln_array *partial, const kiln__split *partials) {
    return partials ? kiln__gather_rows(world, as_rows(world, partial, partials), partials) : NULL;
}

typedef struct dealing {
    int64_t columns, owners;
} dealing;

static int64_t columns_before(const void *context, int rank) {
    const dealing *d = context;
    return (int64_t)((__int128)d->columns * kiln__least(rank, d->owners) / d->owners);
}

kiln__split *kiln__split_of_columns(kiln_mpi *world, kiln_array *partial) {
    if (!partial)
        return NULL;
    double owners = (double)bytes_of(world, partial) * world->size / (double)world->small_bytes;
    dealing d = {kiln__size_from(kiln_shape_of(partial), 0),
                 owners < world->size ? (int64_t)owners + 1 : world->size};
    return kiln__split_new(world, columns_before, &d);
}

kiln_array *kiln__columns_of_partials(kiln_mpi *world, kiln_array *partial, const kiln__split *partials,
                                      const kiln__split *columns) {
    if (!partial || !partials || !columns)
        return NULL;
    const char *type = kiln_type_of(partial);
    size_t size = kiln_type_bytes(world->dev, type), own = (size_t)kiln__rows_of(columns, world->rank) * size;
    kiln__mpi_note_number(world, (int64_t)size);
    kiln__transfer t = {.world = world, .failed = size == 0};
    kiln__memory source = kiln__transfer_borrow(&t, as_rows(world, partial, partials), KILN_READ);
    kiln_shape shape = KILN_SHAPE(partials->starts[world->size], kiln__rows_of(columns, world->rank));
    kiln_array *stacked = t.failed ? NULL : kiln_unfilled(world->dev, type, &shape);
    kiln__memory target = kiln__transfer_borrow(&t, stacked, KILN_WRITE);
    for (int peer = 0; peer < world->size; peer++) {
        if (kiln__rows_of(partials, peer))
            kiln__transfer_receive(&t, peer, target, (size_t)partials->starts[peer] * own, own);
        if (kiln__rows_of(partials, world->rank))
            kiln__transfer_send(&t, peer, source, (size_t)columns->starts[peer] * size,
                                (size_t)kiln__rows_of(columns, peer) * size);
    }
    return kiln__transfer_run(&t) ? stacked : NULL;
}

/* Each rank folds all the partial results while they are small, and otherwise its share of their columns. */
kiln_array *kiln__fold_partials(kiln_mpi *world, const char *fn, kiln_array *partial,
                                const kiln__split *split) {
    if (!partial)
        return NULL;
    kiln__split *partials = kiln__split_of_partials(world, split);
    kiln_array *total;
    if (bytes_of(world, partial) <= world->small_bytes / (size_t)world->size) {
        total = kiln_fold(fn, KILN_NONE, kiln__stack_partials(world, partial, partials), 0);
    } else {
        kiln__split *columns = kiln__split_of_columns(world, partial);
        kiln_array *own =
            kiln_fold(fn, KILN_NONE, kiln__columns_of_partials(world, partial, partials, columns), 0);
        total = kiln__gather_rows(world, own, columns);
        kiln__split_release(columns);
    }
    kiln__split_release(partials);
    return kiln_reshape(total, kiln_shape_of(partial));
}

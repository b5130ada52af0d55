/* Values in and out: from the host and from plain arrays, and back to them. */
#include "mpi/call.h"

#include <stdlib.h>

/* ---- The host's side ---- */

static bool is_root(const kiln_mpi *world, int root) {
    return root == world->rank || root == KILN_MPI_EVERY_RANK;
}

static bool check_root(kiln_mpi *world, int root) {
    kiln__mpi_note_number(world, root);
    return (root >= KILN_MPI_EVERY_RANK && root < world->size) ||
           kiln__mpi_reject(world, "the root is rank %d, but the ranks are 0 to %d", root, world->size - 1);
}

/* Plain kiln judges the pointer's type on no rows, and words any refusal for all of them. */
static bool check_host(kiln_mpi *world, const char *type, kiln_shape shape, const void *data, size_t bytes,
                       const char *pointee) {
    if (data && bytes == (size_t)shape.dims[0] * kiln__row_bytes(world, type, shape) &&
        kiln_write_v(kiln_zeros(world->dev, type, kiln__with_rows(shape, 0)), data, 0, pointee) == KILN_OK)
        return true;
    kiln_write_v(kiln_zeros(world->dev, type, shape), NULL, bytes, pointee);
    return false;
}

/* ---- In ---- */

static kiln_array *receive_rows(kiln_mpi *world, int root, const kiln__split *split, const char *type,
                                kiln_shape shape, const char *data) {
    size_t row_bytes = kiln__row_bytes(world, type, shape);
    kiln_shape own = kiln__with_rows(shape, kiln__rows_of(split, world->rank));
    if (root == KILN_MPI_EVERY_RANK)
        return kiln_upload_v(world->dev, type, &own, data + (size_t)split->starts[world->rank] * row_bytes,
                             (size_t)own.dims[0] * row_bytes, NULL);
    kiln__transfer t = {.world = world};
    kiln_array *part = kiln_unfilled(world->dev, type, &own);
    kiln__memory target = kiln__transfer_borrow(&t, part, KILN_WRITE);
    kiln__transfer_rows(&t, row_bytes, &(kiln__layout){.rows = shape.dims[0], .root = root},
                        (kiln__memory){(char *)data, false}, &(kiln__layout){.split = split}, target);
    return kiln__transfer_run(&t) ? part : NULL;
}

static kiln_mpi_array *upload_rows(kiln_mpi *world, int root, const char *type, kiln_shape shape,
                                   const void *data, size_t bytes, const char *pointee) {
    if (is_root(world, root) && !check_host(world, type, shape, data, bytes, pointee))
        return NULL;
    kiln__split *split = kiln__split_by_shares(world, shape.dims[0]);
    kiln_mpi_array *a =
        split ? kiln__mpi_part_new(world, split, receive_rows(world, root, split, type, shape, data)) : NULL;
    kiln__split_release(split);
    return a;
}

/* For an array that is not split. Where there are other ranks, it has one element or none. */
static kiln_array *upload_whole(kiln_mpi *world, int root, const char *type, const kiln_shape *shape,
                                const void *data, size_t bytes, const char *pointee) {
    kiln_array *whole = is_root(world, root) ? kiln_upload_v(world->dev, type, shape, data, bytes, pointee)
                                             : kiln_unfilled(world->dev, type, shape);
    if (!whole || world->size == 1 || root == KILN_MPI_EVERY_RANK || shape->rank > 0)
        return whole;
    kiln__transfer t = {.world = world};
    kiln__memory value = kiln__transfer_borrow(&t, whole, KILN_READ_WRITE);
    size_t size = kiln_type_bytes(world->dev, type);
    kiln__mpi_note_number(world, (int64_t)size);
    for (int peer = 0; peer < world->size; peer++) {
        if (world->rank == root && peer != root)
            kiln__transfer_send(&t, peer, value, 0, size);
        else if (world->rank != root && peer == root)
            kiln__transfer_receive(&t, peer, value, 0, size);
    }
    return kiln__transfer_run(&t) ? whole : NULL;
}

kiln_mpi_array *kiln_mpi_upload_v(int root, kiln_mpi *world, const char *type, const kiln_shape *shape,
                                  const void *data, size_t bytes, const char *pointee) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, "kiln_mpi_upload", world, 0, NULL) || !check_root(world, root) ||
        !kiln__mpi_use_scope(&call))
        return kiln__mpi_give(&call, NULL);
    kiln_array *trial = kiln_zeros_v(world->dev, type, shape);
    if (!trial || !kiln__mpi_record(world, kiln_type_of(trial), shape))
        return kiln__mpi_give(&call, NULL);
    if (world->size > 1 && shape->rank > 0 && kiln__size_from(*shape, 0) > 0)
        return kiln__mpi_give(&call, upload_rows(world, root, type, *shape, data, bytes, pointee));
    return kiln__mpi_give(
        &call, kiln__mpi_whole_new(world, upload_whole(world, root, type, shape, data, bytes, pointee)));
}

/* Unlike kiln_copy, it refuses an array of another device. */
static kiln_array *copy_here(kiln_mpi *world, kiln_array *a) {
    return kiln_full(world->dev, kiln_type_of(a), kiln_shape_of(a), a);
}

/* kiln_mpi_split and kiln_mpi_balance. */
static kiln_mpi_array *split_by_shares(const char *name, kiln_mpi *world, kiln_arg arg) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, name, world, 1, &arg) || !kiln__mpi_use_scope(&call))
        return kiln__mpi_give(&call, NULL);
    world = call.world;
    kiln__input *input = &call.inputs[0];
    kiln_array *trial = copy_here(world, kiln__mpi_stand_in(&call, 0).as.array);
    kiln_shape shape = kiln_shape_of(trial);
    kiln_mpi_array *result = NULL;
    if (!kiln__mpi_will_split(&call, &shape) || !kiln__mpi_tried(&call, trial, &result))
        return kiln__mpi_give(&call, result);
    kiln__split *split = kiln__split_by_shares(world, shape.dims[0]);
    input->by_rows = true;
    if (split && kiln__mpi_align(&call, &split) && kiln__mpi_settle_inputs(&call))
        result =
            kiln__mpi_part_new(world, split, kiln__mpi_local(world, input, split, (kiln__halo){0}).as.array);
    kiln__split_release(split);
    return kiln__mpi_give(&call, result);
}

kiln_mpi_array *kiln_mpi_split(kiln_mpi *world, kiln_array *whole) {
    return split_by_shares(__func__, world, KILN__TAG(whole));
}

kiln_mpi_array *kiln_mpi_balance(kiln_mpi_array *a) {
    return split_by_shares(__func__, NULL, KILN__MPI_TAG(a));
}

static int64_t start_in_list(const void *starts, int rank) { return ((const int64_t *)starts)[rank]; }

static kiln_mpi_array *join(kiln_mpi *world, kiln_array *part, kiln_shape shape) {
    int64_t *starts = calloc((size_t)world->size + 1, sizeof *starts);
    if (!starts)
        return kiln__mpi_no_memory();
    kiln_mpi_array *a = NULL;
    if (kiln__mpi_meet(world)) {
        MPI_Allgather(&shape.dims[0], 1, MPI_INT64_T, starts + 1, 1, MPI_INT64_T, world->comm);
        for (int rank = 0; rank < world->size; rank++)
            starts[rank + 1] += starts[rank];
        shape.dims[0] = starts[world->size];
        kiln_array *trial = kiln_zeros(world->dev, kiln_type_of(part), shape);
        kiln__split *split = trial ? kiln__split_new(world, start_in_list, starts) : NULL;
        a = trial && kiln__size_from(shape, 0) == 0 ? kiln__mpi_whole_new(world, trial)
                                                    : kiln__mpi_part_new(world, split, part);
        kiln__split_release(split);
    }
    free(starts);
    return a;
}

kiln_mpi_array *kiln_mpi_join(kiln_mpi *world, kiln_array *part) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, __func__, world, 0, NULL) || !kiln__mpi_use_scope(&call) ||
        !(part = copy_here(world, part)))
        return kiln__mpi_give(&call, NULL);
    kiln_shape shape = kiln_shape_of(part), row = kiln__with_rows(shape, -1);
    if (shape.rank == 0)
        kiln__mpi_reject(world, "a part needs an axis to be joined along");
    if (shape.rank <= 0 || !kiln__mpi_record(world, kiln_type_of(part), &row))
        return kiln__mpi_give(&call, NULL);
    return kiln__mpi_give(&call,
                          world->size == 1 ? kiln__mpi_whole_new(world, part) : join(world, part, shape));
}

/* ---- Out ---- */

/* Begins a call on one array, which then does not wait. */
static bool begin_result(kiln__mpi_call *call, const char *name, kiln_mpi_array *a, int root) {
    if (!kiln__mpi_begin(call, name, NULL, KILN__MPI_ARGS(a)) || !check_root(call->world, root))
        return false;
    if (call->world->size > 1) {
        kiln_shape shape = kiln_mpi_shape_of(a);
        return kiln__mpi_record(call->world, kiln_mpi_type_of(a), &shape) && kiln__mpi_settle_inputs(call);
    }
    return true;
}

/* Evaluates it, and finds any bad index, which shows only to a borrow or a read. */
static bool is_sound(kiln_array *a) {
    return kiln_borrow(a, KILN_READ, NULL) && kiln_return(a, NULL) == KILN_OK;
}

static bool read_rows(kiln_mpi *world, int root, kiln_mpi_array *a, void *out, size_t bytes,
                      const char *pointee) {
    if ((is_root(world, root) && !check_host(world, a->type, a->shape, out, bytes, pointee)) ||
        !is_sound(a->held))
        return false;
    kiln__transfer t = {.world = world};
    kiln__memory source = kiln__transfer_borrow(&t, kiln__own_rows(a), KILN_READ);
    kiln__transfer_rows(&t, kiln__row_bytes(world, a->type, a->shape), &(kiln__layout){.split = a->split},
                        source, &(kiln__layout){.rows = a->shape.dims[0], .root = root},
                        (kiln__memory){out, false});
    return kiln__transfer_run(&t);
}

kiln_status kiln_mpi_read_v(int root, kiln_mpi_array *a, void *out, size_t bytes, const char *pointee) {
    kiln__mpi_call call;
    if (!begin_result(&call, "kiln_mpi_read", a, root))
        return kiln__mpi_conclude(&call, false);
    if (a->split)
        return kiln__mpi_conclude(&call, read_rows(call.world, root, a, out, bytes, pointee));
    return kiln__mpi_conclude(&call, !is_root(call.world, root) ||
                                         kiln_read_v(a->held, out, bytes, pointee) == KILN_OK);
}

static kiln_array *give_plain(kiln__mpi_call *call, kiln_array *plain) {
    bool sound = plain && is_sound(plain);
    if (plain && call->scoped)
        kiln_keep(plain);
    if (kiln__mpi_conclude(call, sound) == KILN_OK)
        return plain;
    kiln_release(plain);
    return NULL;
}

kiln_array *kiln_mpi_whole(kiln_mpi_array *a) {
    kiln__mpi_call call;
    if (!begin_result(&call, __func__, a, KILN_MPI_EVERY_RANK) || !is_sound(a->held))
        return give_plain(&call, NULL);
    return give_plain(&call, a->split ? kiln__gather_rows(call.world, kiln__own_rows(a), a->split)
                                      : kiln_copy(a->held));
}

kiln_array *kiln_mpi_part(kiln_mpi_array *a) {
    kiln__mpi_call call;
    if (!begin_result(&call, __func__, a, KILN_MPI_EVERY_RANK) || !kiln__mpi_use_scope(&call) ||
        !is_sound(a->held))
        return give_plain(&call, NULL);
    int rank = call.world->rank;
    if (!a->split && kiln_shape_of(a->held).rank == 0)
        kiln__mpi_reject(call.world, "a single value has no parts; use kiln_mpi_whole");
    kiln_array *rows =
        a->split ? kiln__own_rows(a)
                 : kiln_slice(a->held, 0, kiln_mpi_first_row(a, rank), kiln_mpi_first_row(a, rank + 1), 1);
    return give_plain(&call, kiln_copy(rows));
}

kiln_status kiln_mpi_eval_v(size_t count, const kiln_arg *arrays) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, "kiln_mpi_eval", NULL, count, arrays) ||
        !kiln__mpi_record(call.world, NULL, NULL) || !kiln__mpi_settle_inputs(&call))
        return kiln__mpi_conclude(&call, false);
    kiln_array *held[KILN__MPI_MOST_INPUTS];
    for (size_t i = 0; i < count; i++) {
        const kiln__input *input = &call.inputs[i];
        if (!input->split && input->plain.kind != KILN_ARG_ARRAY)
            return kiln__mpi_conclude(&call,
                                      kiln__mpi_reject(call.world, "input %zu is not an array", i + 1));
        held[i] = input->split ? input->split->held : input->plain.as.array;
    }
    return kiln__mpi_conclude(&call, kiln_eval_v(count, held) == KILN_OK);
}

kiln_status kiln_mpi_wait(kiln_mpi *world) {
    kiln__mpi_call call;
    bool begun = kiln__mpi_begin(&call, __func__, world, 0, NULL) && kiln__mpi_record(world, NULL, NULL);
    return kiln__mpi_conclude(&call, begun && kiln_wait(world->dev) == KILN_OK);
}

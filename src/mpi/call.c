#include "mpi/call.h"

/* ---- Beginning and ending ---- */

static kiln_mpi_array *array_in(const kiln_arg *arg) {
    if (arg->kind == KILN_ARG_MPI_BOUNDED && arg->as.pointer)
        return ((const kiln_mpi_bounded *)arg->as.pointer)->array;
    return arg->kind == KILN_ARG_MPI_ARRAY ? (kiln_mpi_array *)arg->as.pointer : NULL;
}

static bool read_array(kiln__mpi_call *call, kiln_mpi_array *a, kiln__input *input) {
    kiln_mpi *world = call->world;
    if (!a)
        return kiln__mpi_reject(world, "it was given NULL for a kiln_mpi_array");
    if (a->world != world)
        return kiln__mpi_reject(world, "the arrays belong to different worlds");
    if (a->failed)
        return kiln__mpi_fail_again(world);
    kiln__mpi_note_number(world, (int64_t)a->serial);
    call->any_split |= a->split != NULL;
    input->split = a->split ? a : NULL;
    input->plain = KILN__TAG(a->held);
    return true;
}

static bool read_input(kiln__mpi_call *call, const kiln_arg *arg, kiln__input *input) {
    *input = (kiln__input){.plain = *arg};
    if (arg->kind == KILN_ARG_BOUNDED && arg->as.pointer) {
        const kiln_bounded *bounded = arg->as.pointer;
        *input =
            (kiln__input){.plain = KILN__TAG(bounded->array), .bounded = true, .boundary = bounded->boundary};
    } else if (arg->kind == KILN_ARG_MPI_BOUNDED && arg->as.pointer) {
        input->bounded = true;
        input->boundary = ((const kiln_mpi_bounded *)arg->as.pointer)->boundary;
    }
    if (arg->kind == KILN_ARG_MPI_ARRAY || arg->kind == KILN_ARG_MPI_BOUNDED)
        return read_array(call, array_in(arg), input);
    kiln__mpi_note_arg(call->world, &input->plain);
    return true;
}

bool kiln__mpi_begin(kiln__mpi_call *call, const char *name, kiln_mpi *world, size_t count,
                     const kiln_arg *args) {
    for (size_t i = 0; !world && args && i < count; i++)
        world = array_in(&args[i]) ? array_in(&args[i])->world : NULL;
    call->world = world ? world : kiln__mpi_latest();
    call->scoped = call->any_split = false;
    call->count = count;
    if (!kiln__mpi_enter(world, name) || !world)
        return false;
    if (count > KILN__MPI_MOST_INPUTS || (count && !args))
        return kiln__mpi_reject(world, "it needs a list of at most %d inputs", KILN__MPI_MOST_INPUTS);
    for (size_t i = 0; i < count; i++)
        if (!read_input(call, &args[i], &call->inputs[i]))
            return false;
    return !call->any_split || kiln__mpi_use_scope(call);
}

bool kiln__mpi_use_scope(kiln__mpi_call *call) {
    return call->scoped || (call->scoped = kiln__mpi_scope_open(call->world, &call->scope));
}

bool kiln__mpi_will_split(kiln__mpi_call *call, const kiln_shape *shape) {
    call->any_split |= call->world->size > 1 && shape && shape->rank > 0;
    return !call->any_split || kiln__mpi_use_scope(call);
}

static void end(kiln__mpi_call *call, bool done) {
    if (!done)
        kiln__mpi_fail(call->world);
    if (call->scoped)
        kiln__mpi_scope_close(&call->scope);
}

kiln_mpi_array *kiln__mpi_give(kiln__mpi_call *call, kiln_mpi_array *result) {
    if (!call->world)
        return NULL;
    if (call->scoped)
        kiln_mpi_keep(result);
    end(call, result != NULL);
    return result ? result : &call->world->failed;
}

kiln_status kiln__mpi_conclude(kiln__mpi_call *call, bool done) {
    if (!call->world)
        return kiln_error_status();
    end(call, done);
    return kiln__mpi_report(call->world, false);
}

/* ---- The trial ---- */

kiln_arg kiln__mpi_stand_in(kiln__mpi_call *call, size_t input) {
    const kiln_mpi_array *a = call->inputs[input].split;
    return a ? KILN__TAG(kiln_zeros(call->world->dev, a->type, a->shape)) : call->inputs[input].plain;
}

bool kiln__mpi_tried(kiln__mpi_call *call, kiln_array *trial, kiln_mpi_array **result) {
    kiln_mpi *world = call->world;
    *result = NULL;
    if (!trial)
        return false;
    bool splits = call->any_split;
    if (world->size > 1) {
        kiln_shape shape = kiln_shape_of(trial);
        if (shape.rank < 0 || !kiln__mpi_record(world, kiln_type_of(trial), &shape)) {
            kiln_release(trial);
            return false;
        }
        splits &= kiln__size_from(shape, 0) > 0;
    }
    if (!splits)
        *result = kiln__mpi_whole_new(world, trial);
    return splits;
}

/* ---- Bringing inputs together ---- */

void kiln__mpi_match_rows(kiln__input *input, int rank, int64_t rows) {
    if (!input->split && input->plain.kind != KILN_ARG_ARRAY)
        return;
    kiln_shape shape = input->split ? input->split->shape : kiln_shape_of(input->plain.as.array);
    input->by_rows = rank > 0 && shape.rank == rank && shape.dims[0] == rows;
}

static bool align_input(kiln_mpi *world, kiln__input *input, kiln__split *split) {
    kiln_mpi_array *a = input->split;
    if (!a || (input->by_rows && a->split->digest == split->digest))
        return true;
    kiln_array *part = kiln__mpi_settle(a) ? kiln__own_rows(a) : NULL;
    if (input->by_rows)
        return (input->split = kiln__mpi_part_new(
                    world, split, kiln__move_rows(world, part, a->split, &(kiln__layout){.split = split})));
    input->split = NULL;
    input->plain = KILN__TAG(kiln__gather_rows(world, part, a->split));
    return input->plain.as.array;
}

bool kiln__mpi_align(kiln__mpi_call *call, kiln__split **split) {
    for (size_t i = 0; i < call->count; i++) {
        kiln__input *input = &call->inputs[i];
        if (!*split && input->split && input->by_rows)
            *split = input->split->split;
        if (!align_input(call->world, input, *split))
            return false;
    }
    return true;
}

bool kiln__mpi_settle_inputs(kiln__mpi_call *call) {
    for (size_t i = 0; i < call->count; i++)
        if (call->inputs[i].split && !kiln__mpi_settle(call->inputs[i].split))
            return false;
    return true;
}

kiln_arg kiln__mpi_local(kiln_mpi *world, const kiln__input *input, const kiln__split *split,
                         kiln__halo halo) {
    if (input->split)
        return KILN__TAG(kiln__rows_with(input->split, halo));
    return input->by_rows && split ? KILN__TAG(kiln__rows_of_whole(world, input->plain.as.array, split, halo))
                                   : input->plain;
}

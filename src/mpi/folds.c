/* Folds, scans and the named reductions. Across ranks, each rank folds its own rows and the partial results
 * are joined in rank order. Along any other axis a rank needs nothing from the rest. */
#include "mpi/partials.h"

#include <stdio.h>

enum { ARRAY, INIT };

/* The call's array as this rank sees it. */
typedef struct operand {
    kiln_mpi *world;
    kiln__split *split; /* NULL where only the init was split */
    kiln_array *rows;
    kiln_arg init;
    int axis;
    bool across;  /* the axis crosses the ranks */
    int64_t unit; /* how many elements along the axis a row is */
} operand;

static bool read_operand(kiln__mpi_call *call, int axis, operand *o) {
    kiln__input *array = &call->inputs[ARRAY], *init = &call->inputs[INIT];
    kiln_shape shape = array->split ? array->split->shape : kiln_shape_of(array->plain.as.array);
    *o = (operand){call->world, .axis = axis, .across = axis == KILN_ALL || axis % shape.rank == 0,
                   .unit = axis == KILN_ALL ? kiln__size_from(shape, 1) : 1, .init = KILN_NONE};
    array->by_rows = array->split != NULL;
    if (call->count > INIT && array->split && !o->across)
        kiln__mpi_match_rows(init, shape.rank - 1, shape.dims[0]);
    if (!kiln__mpi_align(call, &o->split) || !kiln__mpi_settle_inputs(call))
        return false;
    o->rows = kiln__mpi_local(o->world, array, o->split, (kiln__halo){0}).as.array;
    if (call->count > INIT)
        o->init = kiln__mpi_local(o->world, init, o->split, (kiln__halo){0});
    o->across &= o->split != NULL;
    return o->rows != NULL;
}

/* The result of work that needed no other rank. */
static kiln_mpi_array *local_result(const operand *o, kiln_array *result) {
    return o->split ? kiln__mpi_part_new(o->world, o->split, result) : kiln__mpi_whole_new(o->world, result);
}

/* A rank with no rows makes its partial result of one row of zeros, which is never computed. */
static kiln_array *some_rows(const operand *o) {
    if (kiln__rows_of(o->split, o->world->rank) > 0)
        return o->rows;
    return kiln_zeros(o->world->dev, kiln_type_of(o->rows), kiln__with_rows(kiln_shape_of(o->rows), 1));
}

/* ---- Folds ---- */

static kiln_mpi_array *fold(const operand *o, const char *fn) {
    if (!o->across)
        return local_result(o, kiln_fold_v(fn, &o->init, o->rows, o->axis));
    kiln_array *total =
        kiln__fold_partials(o->world, fn, kiln_fold(fn, KILN_NONE, some_rows(o), o->axis), o->split);
    return kiln__mpi_whole_new(o->world,
                               o->init.kind == KILN_ARG_NONE ? total : kiln_map(fn, o->init, total));
}

kiln_mpi_array *kiln_mpi_fold_v(const char *fn, const kiln_arg *init, kiln_mpi_array *a, int axis) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, "kiln_mpi_fold", NULL, KILN__MPI_ARGS(a, kiln__mpi_given(init))))
        return kiln__mpi_give(&call, NULL);
    kiln__mpi_note_text(call.world, fn);
    kiln__mpi_note_number(call.world, axis);
    kiln_array *trial =
        kiln_fold(fn, kiln__mpi_stand_in(&call, INIT), kiln__mpi_stand_in(&call, ARRAY).as.array, axis);
    kiln_mpi_array *result;
    operand o;
    if (kiln__mpi_tried(&call, trial, &result) && read_operand(&call, axis, &o))
        result = fold(&o, fn);
    return kiln__mpi_give(&call, result);
}

/* ---- Scans ---- */

/* The init joined with the totals of all ranks that the scan passes before this one. */
static kiln_arg carried_in(const operand *o, const char *fn, bool reversed) {
    kiln_mpi *world = o->world;
    kiln__split *partials = kiln__split_of_partials(world, o->split);
    kiln_array *total = kiln_fold(fn, KILN_NONE, some_rows(o), o->axis);
    kiln_array *totals = kiln__stack_partials(world, total, partials);
    int64_t first = totals && reversed ? partials->starts[world->rank + 1] : 0;
    int64_t end = totals ? partials->starts[reversed ? world->size : world->rank] : 0;
    kiln__split_release(partials);
    if (first == end)
        return totals ? o->init : KILN__TAG(totals);
    kiln_array *carry =
        kiln_reshape(kiln_fold(fn, KILN_NONE, kiln_slice(totals, 0, first, end, 1), 0), kiln_shape_of(total));
    if (o->init.kind == KILN_ARG_NONE)
        return KILN__TAG(carry);
    return KILN__TAG(reversed ? kiln_map(fn, carry, o->init) : kiln_map(fn, o->init, carry));
}

typedef struct scanned {
    const operand *o;
    int longer; /* the rank that has the extra result, if any has */
} scanned;

static int64_t scanned_start(const void *context, int rank) {
    const scanned *s = context;
    return s->o->split->starts[rank] * s->o->unit + (rank > s->longer);
}

static kiln_mpi_array *scan(const operand *o, const char *fn, int mode) {
    kiln_mpi *world = o->world;
    if (!o->across)
        return local_result(o, kiln_scan_v(fn, &o->init, o->rows, o->axis, mode));
    int direction = mode & KILN_REVERSE;
    scanned s = {o, !(mode & KILN_WITH_TOTAL) ? world->size : direction ? 0 : world->size - 1};
    if (mode & KILN_WITH_TOTAL && world->rank != s.longer)
        mode = KILN_EXCLUSIVE | direction;
    kiln_array *part = kiln_scan(fn, carried_in(o, fn, direction), o->rows, o->axis, mode);
    kiln__split *split = part ? kiln__split_new(world, scanned_start, &s) : NULL;
    kiln_mpi_array *result = kiln__mpi_part_new(world, split, part);
    kiln__split_release(split);
    return result;
}

kiln_mpi_array *kiln_mpi_scan_v(const char *fn, const kiln_arg *init, kiln_mpi_array *a, int axis, int mode) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, "kiln_mpi_scan", NULL, KILN__MPI_ARGS(a, kiln__mpi_given(init))))
        return kiln__mpi_give(&call, NULL);
    kiln__mpi_note_text(call.world, fn);
    kiln__mpi_note(call.world, (int[]){axis, mode}, 2 * sizeof(int));
    kiln_array *trial =
        kiln_scan(fn, kiln__mpi_stand_in(&call, INIT), kiln__mpi_stand_in(&call, ARRAY).as.array, axis, mode);
    kiln_mpi_array *result;
    operand o;
    if (kiln__mpi_tried(&call, trial, &result) && read_operand(&call, axis, &o))
        result = scan(&o, fn, mode);
    return kiln__mpi_give(&call, result);
}

/* ---- The named reductions ---- */

typedef struct reduction {
    const char *name;
    kiln_array *(*plain)(kiln_array *a, int axis);
    const char *fn; /* that joins partial results */
    kiln_array *(*across)(const operand *o, const struct reduction *how, const char *result_type);
} reduction;

static kiln_array *join(const operand *o, const char *fn, kiln_array *partial) {
    return kiln__fold_partials(o->world, fn, partial, o->split);
}

static kiln_array *of_partials(const operand *o, const reduction *how, const char *type) {
    (void)type;
    return join(o, how->fn, how->plain(some_rows(o), o->axis));
}

/* The rows in the type that sums for a result of `type` are made in. Only a short float is under four bytes.
 */
static kiln_array *summands(const operand *o, const char *type) {
    return kiln_cast(some_rows(o), kiln_type_bytes(o->world->dev, type) < sizeof(float) ? "float" : type);
}

static kiln_array *mean_of_sums(const operand *o, const reduction *how, kiln_array *partial) {
    return kiln_map("/", join(o, how->fn, partial), o->split->starts[o->world->size] * o->unit);
}

static kiln_array *sum(const operand *o, const reduction *how, const char *type) {
    return kiln_cast(join(o, how->fn, kiln_sum(summands(o, type), o->axis)), type);
}

static kiln_array *mean(const operand *o, const reduction *how, const char *type) {
    return kiln_cast(mean_of_sums(o, how, kiln_sum(summands(o, type), o->axis)), type);
}

/* Two passes. The second also sums the gaps, which makes up for the rounding of the mean. */
static kiln_array *variance(const operand *o, const reduction *how, const char *type) {
    kiln_array *x = summands(o, type), *gaps = kiln_map("-", x, mean_of_sums(o, how, kiln_sum(x, o->axis)));
    kiln_array *sums = kiln_concatenate(0, kiln_replicate(kiln_sum(gaps, o->axis), 0, 1),
                                        kiln_replicate(kiln_sum(kiln_map("*", gaps, gaps), o->axis), 0, 1));
    kiln_array *means = mean_of_sums(o, how, sums), *drift = kiln_pick(means, 0, 0);
    return kiln_cast(kiln_map("max", kiln_map("-", kiln_pick(means, 0, 1), kiln_map("*", drift, drift)), 0),
                     type);
}

/* Each rank whose best is the best of all offers its place, and the lowest wins. */
static kiln_array *place_of_best(const operand *o, const reduction *how, const char *type) {
    (void)type;
    kiln_array *rows = some_rows(o), *place = how->plain(rows, o->axis);
    kiln_array *own = kiln_fold(how->fn, KILN_NONE, rows, o->axis);
    bool takes_part = kiln__rows_of(o->split, o->world->rank) > 0;
    kiln_array *best = !takes_part || kiln_eval(place, own) == KILN_OK ? join(o, how->fn, own) : NULL;
    if (!best)
        return NULL;
    char offer[512];
    snprintf(offer, sizeof offer,
             "int64_t offer(%.128s own, %.128s best, int64_t place, int64_t first) {"
             "    return own == best || own != own ? first + place : 0x7FFFFFFFFFFFFFFF;"
             "}",
             kiln_type_of(best), kiln_type_of(best));
    return join(o, "min", kiln_map(offer, own, best, place, o->split->starts[o->world->rank] * o->unit));
}

static kiln_mpi_array *reduce(reduction how, kiln_mpi_array *a, int axis) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, how.name, NULL, KILN__MPI_ARGS(a)))
        return kiln__mpi_give(&call, NULL);
    kiln__mpi_note_number(call.world, axis);
    kiln_array *trial = how.plain(kiln__mpi_stand_in(&call, ARRAY).as.array, axis);
    kiln_mpi_array *result;
    operand o;
    if (kiln__mpi_tried(&call, trial, &result) && read_operand(&call, axis, &o))
        result = o.across ? kiln__mpi_whole_new(o.world, how.across(&o, &how, kiln_type_of(trial)))
                          : local_result(&o, how.plain(o.rows, axis));
    return kiln__mpi_give(&call, result);
}

#define REDUCTION(name, fn, across)                                                                          \
    kiln_mpi_array *kiln_mpi_##name(kiln_mpi_array *a, int axis) {                                           \
        return reduce((reduction){__func__, kiln_##name, fn, across}, a, axis);                              \
    }

REDUCTION(sum, "+", sum)
REDUCTION(mean, "+", mean)
REDUCTION(variance, "+", variance)
REDUCTION(min, "min", of_partials)
REDUCTION(max, "max", of_partials)
REDUCTION(argmin, "min", place_of_best)
REDUCTION(argmax, "max", place_of_best)
REDUCTION(any, "||", of_partials)
REDUCTION(all, "&&", of_partials)

/* Scatter into an array that all ranks share. Each rank scatters its own updates into a copy, and the copies
 * are joined, so that the base counts once. */
#include "mpi/partials.h"

#include <string.h>

enum { INDICES, VALUES, MASK, BASE, INPUT_COUNT };

typedef struct updates {
    kiln_mpi *world;
    const char *fn;
    kiln_arg args[INPUT_COUNT];
} updates;

static kiln_array *scatter_into(const updates *u, kiln_array *base) {
    return kiln_scatter_v(u->fn, base, &u->args[INDICES], &u->args[VALUES],
                          u->args[MASK].kind == KILN_ARG_NONE ? NULL : &u->args[MASK]);
}

static bool is_one_of(const char *fn, const char *const *names) {
    while (*names && strcmp(fn, *names) != 0)
        names++;
    return *names != NULL;
}

/* The argument as an array of that shape, with its first `axes` axes made one. */
static kiln_array *listed(const updates *u, kiln_arg arg, const char *type, kiln_shape shape, int axes) {
    kiln_array *a = arg.kind == KILN_ARG_ARRAY ? kiln_broadcast(arg.as.array, shape)
                                               : kiln_full(u->world->dev, type, shape, arg);
    kiln_shape flat = {shape.rank - axes + 1, {kiln__size_from(shape, 0) / kiln__size_from(shape, axes)}};
    memcpy(flat.dims + 1, shape.dims + axes, (size_t)(shape.rank - axes) * sizeof *shape.dims);
    return kiln_reshape(a, flat);
}

static kiln_shape shape_of_values(kiln_shape indices, kiln_shape base) {
    memcpy(indices.dims + indices.rank, base.dims + 1, (size_t)(base.rank - 1) * sizeof *base.dims);
    indices.rank += base.rank - 1;
    return indices;
}

/* With no neutral element to start from, one update for each row starts it, and the others follow. `*touched`
 * says which elements hold anything. */
static kiln_array *scatter_from_nothing(const updates *u, kiln_array **touched) {
    kiln_device *dev = u->world->dev;
    kiln_array *base = u->args[BASE].as.array;
    kiln_shape shape = kiln_shape_of(base), domain = kiln_shape_of(u->args[INDICES].as.array);
    if (domain.rank < 0)
        return NULL;
    kiln_array *indices = listed(u, u->args[INDICES], NULL, domain, domain.rank);
    kiln_array *values =
        listed(u, u->args[VALUES], kiln_type_of(base), shape_of_values(domain, shape), domain.rank);
    kiln_array *mask = listed(u, u->args[MASK].kind == KILN_ARG_NONE ? KILN__TAG(1) : u->args[MASK], "bool",
                              domain, domain.rank);
    kiln_array *numbers = kiln_iota(dev, "int64_t", KILN_SHAPE(kiln__size_from(domain, 0)));
    kiln_array *starters = kiln_scatter_if("max", kiln_full(dev, "int64_t", KILN_SHAPE(shape.dims[0]), -1),
                                           indices, numbers, mask);
    kiln_shape column = KILN_SHAPE(shape.dims[0], 1, 1, 1, 1, 1, 1, 1);
    column.rank = shape.rank;
    *touched = kiln_broadcast(
        kiln_reshape(kiln_map("bool started(int64_t by) { return by >= 0; }", starters), column), shape);
    if (kiln__size_from(domain, 0) == 0)
        return base;
    kiln_array *follows =
        kiln_map("bool follows(bool kept, int64_t at, int64_t number, kiln_view<int64_t, 1> by) {"
                 "    return kept && at >= 0 && at < by.dims[0] && by(at) != number;"
                 "}",
                 mask, kiln_cast(indices, "int64_t"), numbers, starters);
    return kiln_scatter_if(u->fn, kiln_gather(values, kiln_map("max", starters, 0)), indices, values,
                           follows);
}

/* One rank finishes each element, since a scatter of floats may give other bits each time. */
static kiln_array *scatter_any(const updates *u, const kiln__split *split) {
    kiln_mpi *world = u->world;
    kiln_array *base = u->args[BASE].as.array, *touched = NULL, *own = scatter_from_nothing(u, &touched);
    kiln__split *partials = kiln__split_of_partials(world, split),
                *columns = kiln__split_of_columns(world, own);
    kiln_array *values = kiln__columns_of_partials(world, own, partials, columns);
    kiln_array *mask = values ? kiln__columns_of_partials(world, touched, partials, columns) : NULL,
               *all = NULL;
    if (mask) {
        kiln_array *old =
            kiln__rows_of_whole(world, kiln_reshape(base, KILN_SHAPE(-1)), columns, (kiln__halo){0});
        kiln_array *places =
            kiln_broadcast(kiln_iota(world->dev, "int64_t", KILN_SHAPE(kiln__rows_of(columns, world->rank))),
                           kiln_shape_of(values));
        all = kiln__gather_rows(world, kiln_scatter_if(u->fn, old, places, values, mask), columns);
    }
    kiln__split_release(partials);
    kiln__split_release(columns);
    return kiln_reshape(all, kiln_shape_of(base));
}

static kiln_array *scatter(kiln__mpi_call *call, updates *u) {
    kiln_mpi *world = call->world;
    kiln_shape shape = kiln_shape_of(u->args[BASE].as.array);
    kiln_shape domain =
        u->args[INDICES].kind == KILN_ARG_ARRAY ? kiln_shape_of(u->args[INDICES].as.array) : KILN_SHAPE();
    if (domain.rank > 0) {
        kiln__mpi_match_rows(&call->inputs[INDICES], domain.rank, domain.dims[0]);
        kiln__mpi_match_rows(&call->inputs[VALUES], domain.rank + shape.rank - 1, domain.dims[0]);
        kiln__mpi_match_rows(&call->inputs[MASK], domain.rank, domain.dims[0]);
    }
    kiln__split *split = NULL;
    if (!kiln__mpi_align(call, &split) || !kiln__mpi_settle_inputs(call))
        return NULL;
    for (int i = 0; i < INPUT_COUNT; i++)
        u->args[i] = kiln__mpi_local(world, &call->inputs[i], split, (kiln__halo){0});
    kiln_array *base = u->args[BASE].as.array;
    if (!split)
        return scatter_into(u, base);
    if (is_one_of(u->fn, (const char *[]){"min", "max", "&", "|", NULL})) /* the base may count many times */
        return kiln__fold_partials(world, u->fn, scatter_into(u, base), split);
    if (!is_one_of(u->fn, (const char *[]){"+", "^", NULL}))
        return scatter_any(u, split);
    kiln_array *own = scatter_into(u, kiln_zeros(world->dev, kiln_type_of(base), shape));
    return kiln_map(u->fn, base, kiln__fold_partials(world, u->fn, own, split));
}

kiln_mpi_array *kiln_mpi_scatter_v(const char *fn, const kiln_arg *base, const kiln_arg *indices,
                                   const kiln_arg *values, const kiln_arg *mask) {
    kiln__mpi_call call;
    const kiln_arg args[] = {kiln__mpi_given(indices), kiln__mpi_given(values), kiln__mpi_given(mask),
                             kiln__mpi_given(base)};
    if (!kiln__mpi_begin(&call, "kiln_mpi_scatter", NULL, INPUT_COUNT, args))
        return kiln__mpi_give(&call, NULL);
    kiln__mpi_note_text(call.world, fn);
    updates u = {.world = call.world, .fn = fn};
    for (size_t i = 0; i < INPUT_COUNT; i++)
        u.args[i] = kiln__mpi_stand_in(&call, i);
    kiln_mpi_array *result = NULL;
    if (u.args[BASE].kind != KILN_ARG_ARRAY)
        kiln__mpi_reject(call.world, "the base must be an array");
    else if (kiln__mpi_tried(&call, scatter_into(&u, u.args[BASE].as.array), &result))
        result = kiln__mpi_whole_new(call.world, scatter(&call, &u));
    return kiln__mpi_give(&call, result);
}

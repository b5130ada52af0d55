/* Handles, their scopes, and what a rank can ask of one alone. */
#include "mpi/rows.h"

#include <stdlib.h>

static void move_to(kiln_mpi_array *a, kiln_mpi_scope *scope) {
    if (a->scope)
        kiln__chain_remove(&a->scope->arrays, &a->link);
    a->scope = scope;
    if (scope)
        kiln__chain_add(&scope->arrays, &a->link);
}

static kiln_mpi_array *array_new(kiln_mpi *world) {
    kiln_mpi_array *a = malloc(sizeof *a);
    if (!a)
        return kiln__mpi_no_memory();
    *a = (kiln_mpi_array){.world = world, .scope = world->scope, .references = 1, .serial = world->serial};
    kiln__chain_add(&world->scope->arrays, &a->link);
    return a;
}

/* kiln bounds the graph behind a loop's state, once it knows of one. */
static void mark_state(kiln_mpi_array *a) {
    kiln_array *none = NULL;
    if (a->state && a->held)
        kiln_set(&none, a->held);
}

bool kiln__mpi_hold(kiln_mpi_array *a, kiln_array *held, kiln__halo halo) {
    if (!kiln_detach(held))
        return false;
    kiln_release(a->held);
    a->held = held;
    a->halo = halo;
    a->halo_round = a->world->round;
    a->halo_filled = false;
    mark_state(a);
    return true;
}

kiln_mpi_array *kiln__mpi_whole_new(kiln_mpi *world, kiln_array *whole) {
    kiln_mpi_array *a = whole ? array_new(world) : NULL;
    if (a && kiln__mpi_hold(a, whole, (kiln__halo){0}))
        return a;
    kiln_release(whole);
    kiln_mpi_release(a);
    return NULL;
}

kiln_mpi_array *kiln__mpi_split_new(kiln_mpi *world, kiln__split *split, const char *type, kiln_shape shape) {
    kiln_mpi_array *a = split && type ? array_new(world) : NULL;
    if (!a)
        return NULL;
    a->split = split;
    split->references++;
    a->type = type;
    a->shape = kiln__with_rows(shape, split->starts[world->size]);
    return a;
}

kiln_mpi_array *kiln__mpi_part_new(kiln_mpi *world, kiln__split *split, kiln_array *part) {
    kiln_mpi_array *a =
        part ? kiln__mpi_split_new(world, split, kiln_type_of(part), kiln_shape_of(part)) : NULL;
    return a && kiln__mpi_hold(a, part, (kiln__halo){0}) ? a : NULL;
}

void kiln__mpi_spoil(kiln_mpi_array *a) {
    kiln_release(a->held);
    a->held = NULL;
    a->failed = true;
}

void kiln__mpi_spoil_from(kiln_mpi *world, uint64_t serial) {
    for (kiln_mpi_scope *scope = world->scope; scope; scope = scope->outer)
        for (kiln__link *link = scope->arrays.newest; link; link = link->older)
            if (((kiln_mpi_array *)link)->serial >= serial)
                kiln__mpi_spoil((kiln_mpi_array *)link);
}

void kiln__mpi_unrefer(kiln_mpi_array *a) {
    if (!a || --a->references > 0)
        return;
    kiln_release(a->held);
    kiln__split_release(a->split);
    free(a);
}

/* ---- Ownership. The world's own failed array is in no scope, and none of this touches it. ---- */

void kiln_mpi_release(kiln_mpi_array *a) {
    if (!a || !a->scope)
        return;
    move_to(a, NULL);
    a->state = false;
    kiln__mpi_unrefer(a);
}

void kiln_mpi_set(kiln_mpi_array **a, kiln_mpi_array *next) {
    if (!a) {
        kiln__mpi_enter(NULL, __func__);
        return;
    }
    kiln_mpi_array *old = *a == next ? NULL : *a;
    *a = next;
    if (next && next->scope) {
        bool beside = old && old->scope && old->world == next->world;
        if (beside)
            move_to(next, old->scope);
        next->state = true;
        if (beside && next->held && old->references == 1) {
            kiln_set(&old->held, next->held);
            old->held = NULL;
        } else {
            mark_state(next);
        }
    }
    kiln_mpi_release(old);
}

kiln_mpi_array *kiln_mpi_keep(kiln_mpi_array *a) {
    if (a && a->scope && a->scope->outer)
        move_to(a, a->scope->outer);
    return a;
}

bool kiln__mpi_scope_open(kiln_mpi *world, kiln_mpi_scope *scope) {
    *scope = (kiln_mpi_scope){.world = world, .outer = world->scope, .plain = kiln_scope_begin(world->dev)};
    if (scope->plain)
        world->scope = scope;
    return scope->plain != NULL;
}

void kiln__mpi_scope_close(kiln_mpi_scope *scope) {
    for (kiln__link *link = scope->arrays.newest, *older; link; link = older) {
        older = link->older;
        kiln_mpi_release((kiln_mpi_array *)link);
    }
    if (scope->plain)
        kiln_scope_end(scope->plain);
    scope->world->scope = scope->outer;
}

kiln_mpi_scope *kiln_mpi_scope_begin(kiln_mpi *world) {
    kiln_mpi_scope *scope = world ? malloc(sizeof *scope) : NULL;
    if (scope && kiln__mpi_scope_open(world, scope))
        return scope;
    free(scope);
    if (kiln__mpi_enter(world, __func__)) {
        kiln__mpi_no_memory();
        kiln__mpi_fail(world);
    }
    return NULL;
}

void kiln_mpi_scope_end(kiln_mpi_scope *scope) {
    kiln_mpi_scope *stays = scope ? scope->outer : NULL;
    for (kiln_mpi_scope *innermost = scope ? scope->world->scope : NULL, *outer; innermost != stays;
         innermost = outer) {
        outer = innermost->outer;
        kiln__mpi_scope_close(innermost);
        free(innermost);
    }
}

/* ---- Questions ---- */

static bool is_sound(const kiln_mpi_array *a, const char *call) {
    if (a && !a->failed)
        return true;
    if (a) {
        const kiln__rank_failure *cause = a->world->failed_at ? &a->world->failure : &a->world->reported;
        bool known = a->world->failed_at || !a->world->failing;
        kiln_fail(known && cause->status ? cause->status : KILN_ERROR_ARGUMENT, "%s: the array failed: %s",
                  call, known ? cause->message : "kiln_mpi_wait reports why");
    } else if (kiln_error_status() == KILN_OK) {
        kiln_fail(KILN_ERROR_ARGUMENT, "%s was given a NULL handle", call);
    }
    return false;
}

kiln_status kiln_mpi_shape_of_v(kiln_mpi_array *a, kiln_shape *shape) {
    if (!shape)
        return kiln_fail(KILN_ERROR_ARGUMENT, "kiln_mpi_shape_of: the shape is NULL");
    *shape = (kiln_shape){.rank = -1};
    if (!is_sound(a, "kiln_mpi_shape_of"))
        return kiln_error_status();
    *shape = a->shape;
    return a->split ? KILN_OK : kiln_shape_of_v(a->held, shape);
}

const char *kiln_mpi_type_of(kiln_mpi_array *a) {
    return !is_sound(a, __func__) ? NULL : a->split ? a->type : kiln_type_of(a->held);
}

int64_t kiln_mpi_first_row(kiln_mpi_array *a, int rank) {
    if (!is_sound(a, __func__))
        return -1;
    kiln_shape shape = kiln_mpi_shape_of(a);
    if (shape.rank > 0 && rank >= 0 && rank <= a->world->size)
        return a->split ? a->split->starts[rank] : kiln__shared_start(a->world, shape.dims[0], rank);
    kiln_fail(KILN_ERROR_ARGUMENT, "%s: it needs an array with an axis, and a rank from 0 to %d", __func__,
              a->world->size);
    return -1;
}

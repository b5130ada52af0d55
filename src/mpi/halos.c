/* Runs waiting steps. Their inputs get one deep halo, and every step then runs on all the rows that a rank
 * holds, as if they were an array of their own. Each step spoils a few more rows where that array was cut,
 * but never the rank's own. The steps all have one shape, so kiln joins them into passes as it does on one
 * device. */
#include "mpi/steps.h"

#include <stdlib.h>

/* Changing a halo's depth costs a pass, so one that is up to this much too deep stays. */
enum { SPARE_DEPTH = 8 };

#define EACH_STEP(step, steps)                                                                               \
    for (kiln__mpi_step *step = (kiln__mpi_step *)(steps)->oldest; step;                                     \
         step = (kiln__mpi_step *)step->link.newer)
#define EACH_INPUT(input, step)                                                                              \
    for (const kiln__input *input = (step)->inputs; input < (step)->inputs + (step)->count; input++)

/* ---- One step ---- */

/* `skipped` arguments come before the inputs'. */
static kiln_array *apply(const kiln__mpi_step *step, const char *text, size_t skipped, kiln_arg *args,
                         const int64_t *first_row) {
    kiln_bounded bounded[KILN__MPI_MOST_INPUTS];
    for (size_t i = 0; i < step->count; i++) {
        const kiln__input *input = &step->inputs[i];
        kiln_arg *arg = &args[skipped + i];
        kiln_boundary boundary = *kiln__boundary_of(step, input);
        bool shifts = first_row && input->windowed && boundary.kind == KILN_BOUNDARY_FUNCTION;
        if (!input->bounded && !shifts)
            continue;
        bounded[i] =
            (kiln_bounded){arg->as.array, shifts ? KILN_OUTSIDE_FROM(boundary.fn, *first_row) : boundary};
        *arg = kiln__arg(KILN_ARG_BOUNDED, 0, &bounded[i]);
    }
    switch (step->kind) {
    case KILN__FIELD_STEP: return kiln_field(args[0].as.array, text);
    case KILN__CAST_STEP: return kiln_cast(args[0].as.array, text);
    case KILN__STENCIL_STEP: return kiln_stencil_v(text, &step->boundary, skipped + step->count, args);
    default: return kiln_map_v(text, skipped + step->count, args);
    }
}

kiln_array *kiln__step_apply(const kiln__mpi_step *step, kiln_arg *args) {
    return apply(step, step->text, 0, args, NULL);
}

/* For each row of the frame, how far it is from the rank's own. */
static kiln_array *distances(kiln_mpi *world, const kiln_mpi_array *a, const kiln__frame *frame,
                             bool periodic) {
    int64_t rows = kiln__frame_rows(frame);
    kiln_shape column = KILN_SHAPE(rows, 1, 1, 1, 1, 1, 1, 1);
    column.rank = a->shape.rank;
    return kiln_map(
        "int32_t distance(int64_t i, int64_t first, int64_t last, int64_t period) {"
        "    int64_t direct = i < first ? first - i : i > last ? i - last : 0;"
        "    int64_t round = period - (last - first) - direct;"
        "    return direct < round ? direct : round;"
        "}",
        kiln_iota(world->dev, "int64_t", column), kiln__place_in(frame, a->split->starts[world->rank]),
        kiln__place_in(frame, a->split->starts[world->rank + 1]) - 1, periodic ? rows : INT64_MAX / 2);
}

bool kiln__step_run(kiln_mpi *world, const kiln__mpi_step *step, kiln__halo halo, int64_t needed) {
    kiln_mpi_array *result = step->result;
    kiln__frame frame = kiln__own_frame(world, result->split, halo);
    kiln_arg args[KILN__MPI_MOST_INPUTS + 2];
    args[0] = KILN_NONE;
    size_t skipped = 0;
    const char *text = step->text;
    if (step->guarded && halo.depth > 0) {
        text = step->guarded;
        args[skipped++] = KILN__TAG(distances(world, result, &frame, halo.periodic));
        args[skipped++] = KILN__TAG(needed);
    }
    for (size_t i = 0; i < step->count; i++)
        args[skipped + i] = kiln__mpi_local(world, &step->inputs[i], result->split, halo);
    int64_t own = result->split->starts[world->rank],
            first_row = frame.count ? own - kiln__place_in(&frame, own) : 0;
    return kiln__mpi_hold(result, apply(step, text, skipped, args, &first_row), halo);
}

/* ---- The plan ---- */

/* Sets what each array is needed for, from the last step back, and gives the halo that covers it all. */
static kiln__halo find_needs(const kiln__chain *steps) {
    EACH_STEP(step, steps) {
        step->result->needed = 0;
        EACH_INPUT(input, step)
            if (input->split)
                input->split->needed = 0;
    }
    kiln__halo halo = {0};
    for (const kiln__link *link = steps->newest; link; link = link->older) {
        const kiln__mpi_step *step = (const kiln__mpi_step *)link;
        halo.depth = kiln__most(halo.depth, step->result->needed + step->radius);
        halo.periodic |= step->wraps;
        EACH_INPUT(input, step)
            if (input->split)
                input->split->needed = kiln__most(input->split->needed, step->result->needed + input->radius);
    }
    return halo;
}

static bool has_room(const kiln_mpi_array *a, kiln__halo halo) {
    return a->halo_round == a->world->round && a->halo.depth >= halo.depth &&
           (a->halo.periodic || !halo.periodic);
}

static bool is_stale(const kiln_mpi_array *a, kiln__halo halo) {
    return a && a->held && a->needed > 0 && !(a->halo_filled && has_room(a, halo));
}

static kiln__halo deepen_to_fit(const kiln__chain *steps, kiln__halo halo) {
    kiln__halo fitted = halo;
    EACH_STEP(step, steps)
        EACH_INPUT(input, step) {
            const kiln_mpi_array *a = input->split;
            if (is_stale(a, halo) && has_room(a, halo) && a->halo.periodic == halo.periodic &&
                a->halo.depth <= SPARE_DEPTH * halo.depth)
                fitted.depth = kiln__most(fitted.depth, a->halo.depth);
        }
    return fitted;
}

/* ---- The exchange ---- */

typedef struct exchange {
    size_t count;
    kiln_mpi_array **arrays;
    kiln_array **rows;
} exchange;

static bool list_stale(kiln_mpi *world, const kiln__chain *steps, kiln__halo halo, exchange *e) {
    size_t most = 1;
    EACH_STEP(step, steps)
        most += step->count;
    e->arrays = malloc(most * sizeof(kiln_mpi_array *));
    e->rows = malloc(most * sizeof(kiln_array *));
    if (!e->arrays || !e->rows)
        return kiln__mpi_no_memory();
    EACH_STEP(step, steps) {
        kiln__mpi_note_number(world, (int64_t)step->result->serial);
        EACH_INPUT(input, step) {
            if (!is_stale(input->split, halo))
                continue;
            kiln__mpi_note_number(world, (int64_t)input->split->serial);
            e->arrays[e->count++] = input->split;
            input->split->needed = 0; /* so that it is listed once */
        }
    }
    kiln__mpi_note_number(world, halo.depth);
    return true;
}

/* Evaluates the arrays together, with room for the halo. The results of earlier steps are evaluated as they
 * are first, since a last step of another shape would be a pass of its own. */
static bool make_room(exchange *e, kiln__halo halo) {
    size_t count = 0;
    for (size_t i = 0; i < e->count; i++)
        if (e->arrays[i]->halo.depth > 0)
            e->rows[count++] = e->arrays[i]->held;
    if (kiln_eval_v(count, e->rows) != KILN_OK)
        return false;
    for (size_t i = 0; i < e->count; i++) {
        kiln_mpi_array *a = e->arrays[i];
        kiln_scope *scope = kiln_scope_begin(a->world->dev);
        bool fits = a->halo.depth == halo.depth && a->halo.periodic == halo.periodic;
        e->rows[i] = fits ? a->held : scope ? kiln_keep(kiln__rows_with(a, halo)) : NULL;
        kiln_scope_end(scope);
    }
    if (kiln_eval_v(e->count, e->rows) != KILN_OK)
        return false;
    for (size_t i = 0; i < e->count; i++)
        if (e->rows[i] != e->arrays[i]->held && !kiln__mpi_hold(e->arrays[i], e->rows[i], halo))
            return false;
    return true;
}

static bool fill_halos(kiln_mpi *world, const exchange *e, kiln__halo halo) {
    kiln__transfer t = {.world = world};
    for (size_t i = 0; i < e->count; i++) {
        kiln_mpi_array *a = e->arrays[i];
        kiln__layout layout = {.split = a->split, .halo = halo};
        kiln__memory rows = kiln__transfer_borrow(&t, a->held, KILN_READ_WRITE);
        kiln__transfer_rows(&t, kiln__row_bytes(world, a->type, a->shape), &layout, rows, &layout, rows);
    }
    if (!kiln__transfer_run(&t))
        return false;
    for (size_t i = 0; i < e->count; i++) {
        e->arrays[i]->halo_round = world->round;
        e->arrays[i]->halo_filled = true;
    }
    world->stats.halo_exchanges += e->count > 0;
    return true;
}

/* A map after the last stencil needs no halo, but with one it joins the pass and leaves room for the next. */
static bool runs_wide(const kiln__mpi_step *step, kiln__halo halo) {
    if (step->result->needed + step->radius > 0)
        return true;
    EACH_INPUT(input, step)
        if (input->split && !has_room(input->split, halo))
            return false;
    return true;
}

bool kiln__steps_run_with_halos(kiln_mpi *world, const kiln__chain *steps) {
    kiln__halo halo = deepen_to_fit(steps, find_needs(steps));
    exchange e = {0};
    bool ran = list_stale(world, steps, halo, &e) && make_room(&e, halo) && fill_halos(world, &e, halo);
    free(e.arrays);
    free(e.rows);
    EACH_STEP(step, steps) {
        kiln_scope *scope = ran ? kiln_scope_begin(world->dev) : NULL;
        ran = scope && kiln__step_run(world, step, runs_wide(step, halo) ? halo : (kiln__halo){0},
                                      step->result->needed);
        if (scope)
            kiln_scope_end(scope);
    }
    return ran;
}

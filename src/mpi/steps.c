/* Steps that wait. A stencil along axis 0 does not run at its call, and neither does what follows from it.
 * Once a result is wanted, or enough steps wait, it is known how deep a halo they need, and one exchange
 * serves all. That depends only on the calls, so every rank decides alike. */
#include "mpi/steps.h"

#include <stdlib.h>
#include <string.h>

enum {
    USUAL_STEPS = 24,            /* the most that kiln takes in a pass on a CPU, and two passes on a GPU */
    PART_OVER_HALO = 8,          /* so that at most a quarter more rows are computed */
    CHEAP_HALO_BYTES = 64 << 10, /* less work than an exchange, however thin the part */
    MOST_WAITING = 512
};

/* ---- A step's own copy of what it was given ---- */

typedef struct kiln__copy {
    struct kiln__copy *next;
    const char *fixed; /* a name to give back, in place of bytes */
    max_align_t bytes[];
} kiln__copy;

static void *copy_bytes(kiln__mpi_step *step, const void *bytes, size_t count) {
    kiln__copy *copy = malloc(sizeof *copy + count);
    if (!copy)
        return kiln__mpi_no_memory();
    copy->next = step->copies;
    copy->fixed = NULL;
    step->copies = copy;
    return memcpy(copy->bytes, bytes, count);
}

/* A later kiln_define must not change what it means. */
static bool fix_function(kiln__mpi_step *step, const char **fn) {
    return !*fn || (copy_bytes(step, "", 0) &&
                    (*fn = step->copies->fixed = kiln_fixed(step->result->world->dev, *fn)));
}

static bool copy_text(kiln__mpi_step *step) {
    if (kiln__step_applies(step))
        return fix_function(step, &step->text) && fix_function(step, &step->guarded);
    return (step->text = copy_bytes(step, step->text, strlen(step->text) + 1));
}

static bool copy_value(kiln__mpi_step *step, kiln_arg *arg) {
    return arg->kind != KILN_ARG_VALUE || !arg->as.pointer ||
           (arg->as.pointer = copy_bytes(step, arg->as.pointer, arg->size));
}

static bool copy_boundary(kiln__mpi_step *step, kiln_boundary *boundary) {
    if (boundary->kind == KILN_BOUNDARY_FUNCTION)
        return fix_function(step, &boundary->fn);
    return boundary->kind != KILN_BOUNDARY_FILL || copy_value(step, &boundary->fill);
}

static bool copy_input(kiln__mpi_step *step, kiln__input *input) {
    if (input->bounded && !copy_boundary(step, &input->boundary))
        return false;
    if (input->split)
        return ++input->split->references;
    if (input->plain.kind == KILN_ARG_ARRAY)
        return (input->plain.as.array = kiln_detach(kiln_copy(input->plain.as.array)));
    return copy_value(step, &input->plain);
}

static void step_free(kiln__mpi_step *step) {
    for (size_t i = 0; i < step->count; i++) {
        if (step->inputs[i].split)
            kiln__mpi_unrefer(step->inputs[i].split);
        else if (step->inputs[i].plain.kind == KILN_ARG_ARRAY)
            kiln_release(step->inputs[i].plain.as.array);
    }
    for (kiln__copy *copy = step->copies, *next; copy; copy = next) {
        next = copy->next;
        kiln_unfix(step->result->world->dev, copy->fixed);
        free(copy);
    }
    kiln__mpi_unrefer(step->result);
    free(step);
}

static kiln__mpi_step *step_copy(const kiln__mpi_step *given) {
    kiln__mpi_step *step = malloc(sizeof *step);
    if (!step)
        return kiln__mpi_no_memory();
    *step = *given;
    step->result->references++;
    step->count = 0;
    bool copied = (step->inputs = copy_bytes(step, given->inputs, given->count * sizeof *given->inputs)) &&
                  copy_text(step) && copy_boundary(step, &step->boundary);
    while (copied && step->count < given->count)
        step->count += copied = copy_input(step, &step->inputs[step->count]);
    if (copied)
        return step;
    step_free(step);
    return NULL;
}

/* ---- Running and dropping ---- */

static bool is_on(const kiln__mpi_step *step, uint64_t split) { return step->result->split->digest == split; }

/* Steps on different splits never depend on each other. */
static bool run_waiting(kiln_mpi *world, uint64_t split) {
    kiln__chain steps = {0};
    for (kiln__link *link = world->steps.oldest, *newer; link; link = newer) {
        newer = link->newer;
        if (is_on((kiln__mpi_step *)link, split)) {
            kiln__chain_remove(&world->steps, link);
            kiln__chain_add(&steps, link);
        }
    }
    world->in_steps = true;
    bool ran = kiln__steps_run_with_halos(world, &steps) || kiln__mpi_fail(world);
    world->in_steps = false;
    /* What stopped them may be another rank's later call, and then they are still good. */
    for (kiln__mpi_step *step; (step = kiln__chain_take(&steps));) {
        if (step->result->held)
            step_free(step);
        else
            kiln__chain_add(&world->steps, &step->link);
    }
    return ran;
}

bool kiln__mpi_settle(kiln_mpi_array *a) { return a->held || run_waiting(a->world, a->split->digest); }

void kiln__mpi_drop_steps(kiln_mpi *world, uint64_t serial) {
    for (kiln__link *link = world->steps.newest, *older; link; link = older) {
        kiln__mpi_step *step = (kiln__mpi_step *)link;
        older = link->older;
        if (step->result->serial < serial)
            continue;
        kiln__chain_remove(&world->steps, link);
        kiln__mpi_spoil(step->result);
        step_free(step);
    }
}

/* ---- Taking a step ---- */

/* Works out what lies behind the result, and says whether any input waits. */
static bool follows_waiting(const kiln__mpi_step *step) {
    kiln_mpi_array *result = step->result;
    bool follows = false;
    result->reach = step->radius;
    result->steps = step->radius > 0;
    for (const kiln__input *input = step->inputs; input < step->inputs + step->count; input++) {
        if (!input->split || input->split->held)
            continue;
        follows = true;
        result->reach = kiln__most(result->reach, input->split->reach + input->radius);
        result->steps = (int)kiln__most(result->steps, input->split->steps + (input->radius > 0));
    }
    return follows;
}

static bool is_too_deep(kiln_mpi *world, const kiln_mpi_array *a) {
    if (world->halo_steps)
        return a->steps > world->halo_steps;
    int64_t longest = 0, row_bytes = (int64_t)kiln__row_bytes(world, a->type, a->shape);
    for (int rank = 0; rank < world->size; rank++)
        longest = kiln__most(longest, kiln__rows_of(a->split, rank));
    return a->steps > USUAL_STEPS ||
           (a->reach > longest / PART_OVER_HALO && a->reach * row_bytes > CHEAP_HALO_BYTES);
}

/* A boundary function would get the wrong indices in the rows that lie round the end. */
static bool mixes_wrap_and_outside(const kiln_mpi *world, const kiln__mpi_step *step) {
    for (const kiln__link *link = world->steps.oldest; link; link = link->newer) {
        const kiln__mpi_step *earlier = (const kiln__mpi_step *)link;
        if ((earlier->wraps || step->wraps) && (earlier->counts_outside || step->counts_outside) &&
            is_on(earlier, step->result->split->digest))
            return true;
    }
    return false;
}

bool kiln__step_take(kiln_mpi *world, const kiln__mpi_step *step) {
    if (world->steps.count >= MOST_WAITING &&
        !run_waiting(world, ((kiln__mpi_step *)world->steps.oldest)->result->split->digest))
        return false;
    bool deepens = follows_waiting(step) && step->radius > 0;
    if (((deepens && is_too_deep(world, step->result)) || mixes_wrap_and_outside(world, step)) &&
        !run_waiting(world, step->result->split->digest))
        return false;
    if (!follows_waiting(step) && step->radius == 0)
        return kiln__step_run(world, step, (kiln__halo){0}, 0);
    kiln__mpi_step *waiting = step_copy(step);
    if (waiting)
        kiln__chain_add(&world->steps, &waiting->link);
    return waiting != NULL;
}

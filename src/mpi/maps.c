/* The calls that work element by element: each becomes a step. */
#include "mpi/steps.h"

static void note_boundary(kiln_mpi *world, const kiln_boundary *boundary) {
    kiln__mpi_note_number(world, boundary->kind);
    if (boundary->kind == KILN_BOUNDARY_FILL)
        kiln__mpi_note_arg(world, &boundary->fill);
    else if (boundary->kind == KILN_BOUNDARY_FUNCTION)
        kiln__mpi_note_text(world, boundary->fn);
}

/* Finds how the step takes each input along axis 0. */
static bool study(kiln_mpi *world, kiln__mpi_step *step, kiln_shape shape) {
    bool applies = kiln__step_applies(step);
    for (size_t i = 0; i < step->count; i++) {
        kiln__input *input = &step->inputs[i];
        kiln_passing parameter = {.size = sizeof parameter};
        if (applies && kiln_passing_of(world->dev, step->text, i, &parameter) != KILN_OK)
            return false;
        if (!parameter.whole)
            kiln__mpi_match_rows(input, applies ? shape.rank : input->split->shape.rank, shape.dims[0]);
        if (!(input->windowed = input->by_rows && parameter.window_rank == shape.rank))
            continue;
        uint32_t boundary = kiln__boundary_of(step, input)->kind;
        input->radius = parameter.window[0] / 2;
        step->radius = (int)kiln__most(step->radius, input->radius);
        step->wraps |= boundary == KILN_BOUNDARY_WRAP && input->radius > 0;
        step->counts_outside |= boundary == KILN_BOUNDARY_FUNCTION;
    }
    return true;
}

static kiln_array *try_step(kiln__mpi_call *call, const kiln__mpi_step *step) {
    kiln_arg args[KILN__MPI_MOST_INPUTS];
    for (size_t i = 0; i < call->count; i++)
        args[i] = kiln__mpi_stand_in(call, i);
    return kiln__step_apply(step, args);
}

/* `split` is NULL for that of the inputs. */
static kiln_mpi_array *take(kiln__mpi_call *call, kiln__mpi_step *step, kiln_array *trial,
                            kiln__split *split) {
    kiln_mpi *world = call->world;
    kiln_shape shape = kiln_shape_of(trial);
    if (!study(world, step, shape) || !kiln__mpi_align(call, &split))
        return NULL;
    if (!split)
        return kiln__mpi_whole_new(world, try_step(call, step));
    step->result = kiln__mpi_split_new(world, split, kiln_type_of(trial), shape);
    const char *guarded = kiln__step_applies(step) ? kiln_guarded(world->dev, step->text) : step->text;
    step->guarded = guarded == step->text ? NULL : guarded;
    bool taken = step->result && guarded && kiln__step_take(world, step);
    kiln_unfix(world->dev, step->guarded);
    return taken ? step->result : NULL;
}

static kiln_mpi_array *call_step(const char *name, kiln__step_kind kind, const char *text,
                                 const kiln_boundary *boundary, size_t count, const kiln_arg *args) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, name, NULL, count, args))
        return kiln__mpi_give(&call, NULL);
    kiln__mpi_step step = {.kind = kind, .text = text, .count = count, .inputs = call.inputs};
    kiln__mpi_note_text(call.world, text);
    if (kind == KILN__STENCIL_STEP && !boundary) {
        kiln__mpi_reject(call.world, "the boundary is NULL");
        return kiln__mpi_give(&call, NULL);
    }
    if (boundary)
        step.boundary = *boundary;
    for (size_t i = 0; i < count && boundary; i++)
        note_boundary(call.world, kiln__boundary_of(&step, &call.inputs[i]));
    kiln_array *trial = try_step(&call, &step);
    kiln_mpi_array *result;
    if (kiln__mpi_tried(&call, trial, &result))
        result = take(&call, &step, trial, NULL);
    return kiln__mpi_give(&call, result);
}

kiln_mpi_array *kiln_mpi_map_v(const char *fn, size_t count, const kiln_arg *inputs) {
    return call_step("kiln_mpi_map", KILN__MAP_STEP, fn, NULL, count, inputs);
}

kiln_mpi_array *kiln_mpi_stencil_v(const char *fn, const kiln_boundary *boundary, size_t count,
                                   const kiln_arg *inputs) {
    return call_step("kiln_mpi_stencil", KILN__STENCIL_STEP, fn, boundary, count, inputs);
}

kiln_mpi_array *kiln_mpi_field(kiln_mpi_array *a, const char *name) {
    return call_step(__func__, KILN__FIELD_STEP, name, NULL, KILN__MPI_ARGS(a));
}

kiln_mpi_array *kiln_mpi_cast(kiln_mpi_array *a, const char *type) {
    return call_step(__func__, KILN__CAST_STEP, type, NULL, KILN__MPI_ARGS(a));
}

/* A map whose first inputs are the indices along each axis of the whole array. */
static kiln_mpi_array *generate(kiln__mpi_call *call, kiln_array *trial, const char *fn) {
    kiln_mpi *world = call->world;
    kiln_shape shape = kiln_shape_of(trial);
    for (size_t i = call->count; i-- > 0;)
        call->inputs[i + (size_t)shape.rank] = call->inputs[i];
    call->count += (size_t)shape.rank;
    for (int axis = 0; axis < shape.rank; axis++) {
        kiln_passing index = {.size = sizeof index};
        kiln_shape line = KILN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1);
        line.rank = shape.rank;
        line.dims[axis] = shape.dims[axis];
        if (kiln_passing_of(world->dev, fn, (size_t)axis, &index) != KILN_OK)
            return NULL;
        call->inputs[axis] = (kiln__input){.plain = KILN__TAG(kiln_iota(world->dev, index.type, line))};
    }
    kiln__mpi_step step = {.kind = KILN__MAP_STEP, .text = fn, .count = call->count, .inputs = call->inputs};
    if (shape.rank == 0)
        return take(call, &step, trial, NULL);
    kiln__split *split = kiln__split_by_shares(world, shape.dims[0]);
    kiln_mpi_array *result = split ? take(call, &step, trial, split) : NULL;
    kiln__split_release(split);
    return result;
}

kiln_mpi_array *kiln_mpi_generate_v(kiln_mpi *world, const kiln_shape *shape, const char *fn, size_t count,
                                    const kiln_arg *inputs) {
    kiln__mpi_call call;
    if (!kiln__mpi_begin(&call, "kiln_mpi_generate", world, count, inputs) ||
        !kiln__mpi_will_split(&call, shape))
        return kiln__mpi_give(&call, NULL);
    kiln__mpi_note_text(call.world, fn);
    kiln_arg args[KILN__MPI_MOST_INPUTS];
    for (size_t i = 0; i < count; i++)
        args[i] = kiln__mpi_stand_in(&call, i);
    kiln_array *trial = kiln_generate_v(call.world->dev, shape, fn, count, args);
    kiln_mpi_array *result;
    if (kiln__mpi_tried(&call, trial, &result))
        result = generate(&call, trial, fn);
    return kiln__mpi_give(&call, result);
}

/* kiln_launch: turns arrays into addresses and views, and leaves the rest to the runtime. */
#include "array/control/control.h"
#include "array/front/relaunch.h"
#include "runtime/arguments.h"

/* It lives on the stack, and only its first entries are ever touched. */
typedef struct launch {
    kiln__call call;
    kiln_kernel *kernel;
    kiln_recording *recording; /* that takes it instead */
    kiln__bindings bindings;
    kiln__binding items[KILN__MAX_PARAMS];
    kiln_arg args[KILN__MAX_PARAMS];
    int64_t views[KILN__MAX_PARAM_BYTES / 8];
} launch;

static kiln_status refuse_argument(const launch *l, size_t position, const char *objection) {
    return kiln__fail(KILN_ERROR_ARGUMENT, "argument %zu of kernel %s %s", position + 1,
                      kiln__kernel_name(l->kernel), objection);
}

static kiln_status check_argument(launch *l, size_t position, const kiln_arg *arg) {
    l->args[position] = *arg;
    if (arg->kind == KILN_ARG_POINTER)
        return kiln__kernel_check_pointer(l->kernel, position, arg->as.pointer);
    if (arg->kind != KILN_ARG_ARRAY)
        return KILN_OK;
    kiln__binding *b = &l->items[l->bindings.count++];
    *b = (kiln__binding){position, arg->as.array, {0}, NULL};
    if (!b->array->dev)
        return kiln__fail(KILN_ERROR_ARGUMENT, "argument %zu of kernel %s: %s", position + 1,
                          kiln__kernel_name(l->kernel), kiln__handle_fate(b->array));
    if (b->array->dev != l->call.dev)
        return refuse_argument(l, position, "is an array on another device");
    if (b->array->unwrapped)
        return refuse_argument(l, position, "has been unwrapped or unmapped");
    const kiln__form *form = &b->array->node->form;
    kiln_status status = kiln__kernel_check_array(l->kernel, position, form->type, form->rank, &b->use);
    if (status == KILN_OK && b->use.writes && b->array->view)
        return refuse_argument(
            l, position,
            "is a view, and writing it would not change its parent; make the parameter const, or "
            "pass a kiln_copy");
    return status;
}

static kiln_status pass_arrays(launch *l) {
    int64_t *view = l->views;
    for (const kiln__binding *b = l->items; b < l->items + l->bindings.count; b++) {
        if (b->use.view_rank < 0) {
            l->args[b->position] = kiln__arg(KILN_ARG_POINTER, 0, kiln__node_address(b->pinned));
            continue;
        }
        size_t words = kiln__view_words(b->use.view_rank);
        if ((size_t)(view - l->views) + words > sizeof l->views / sizeof *view)
            return refuse_argument(l, b->position, "takes the arguments past 4,096 bytes");
        kiln__view_fill(&l->call, &l->bindings, b->pinned, view);
        l->args[b->position] = kiln__arg(KILN_ARG_VALUE, words * sizeof *view, view);
        view += words;
    }
    return KILN_OK;
}

static kiln_status start(launch *l, const kiln_grid *grid, size_t count, const kiln_arg *given) {
    kiln__packed packed;
    kiln__launch prepared;
    bool observed = kiln__observed();
    uint64_t bytes = observed ? kiln__bindings_bytes(&l->bindings) : 0;
    kiln__call_unlock(&l->call);
    kiln_stream *stream = kiln__kernel_prepare(l->kernel, grid, count, l->args, &packed, &prepared);
    kiln_status status = stream ? kiln__kernel_start(l->kernel, stream, &prepared, observed ? &bytes : NULL)
                                : kiln__last_status();
    kiln__call_lock(&l->call);
    if (stream && status == KILN_OK)
        kiln__relaunch_note(l->kernel, given, &l->bindings, &prepared);
    return status;
}

static kiln_status run(launch *l, const kiln_grid *given, size_t count, const kiln_arg *args) {
    if (!given)
        return kiln__fail(KILN_ERROR_ARGUMENT, "the grid is NULL");
    kiln_grid whole, *grid = &whole;
    kiln__sized_copy_in(grid, sizeof whole, given);
    kiln_status status = kiln__kernel_check_count(l->kernel, count);
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        status = check_argument(l, i, &args[i]);
    if (status == KILN_OK && l->recording)
        return kiln__recording_add(&l->call, l->recording, l->kernel, grid, count, l->args, &l->bindings);
    if (status == KILN_OK)
        status = kiln__bindings_evaluate(&l->call, &l->bindings);
    if (status == KILN_OK)
        status = kiln__bindings_pin(&l->call, &l->bindings, grid->stream, kiln__kernel_name(l->kernel));
    if (status == KILN_OK)
        status = pass_arrays(l);
    if (status == KILN_OK)
        status = start(l, grid, count, args);
    return kiln__bindings_unpin(&l->call, &l->bindings, status);
}

static void remember_refusal(kiln__call *call, kiln_kernel *kernel, size_t count, const kiln_arg *args) {
    kiln__failure *failure = kiln__failure_save();
    kiln__verdict *refusal = kiln__verdict_failed(&call->evaluator->graph.verdicts, false);
    for (size_t i = 0; i < count && refusal; i++) {
        kiln_array *a = args[i].kind == KILN_ARG_ARRAY ? args[i].as.array : NULL;
        if (!a || a->dev != call->dev)
            continue;
        kiln__array_use use;
        bool fits =
            kernel && kiln__kernel_check_count(kernel, count) == KILN_OK &&
            kiln__kernel_check_array(kernel, i, a->node->form.type, a->node->form.rank, &use) == KILN_OK;
        if (!fits || use.writes)
            kiln__mark_refused(call, a, refusal);
    }
    kiln__verdict_release(refusal);
    kiln__failure_raise(failure);
    kiln__failure_release(failure);
}

/* Out of line, so that a relaunch does not pay for its stack. */
static __attribute__((noinline)) kiln_status launch_in_full(kiln_kernel *kernel, const kiln_grid *grid,
                                                            size_t count, const kiln_arg *args) {
    kiln_device *dev = kernel ? kiln__kernel_device(kernel) : NULL;
    bool passes_failure_on = !kernel;
    if (count && !args)
        return kiln__fail(KILN_ERROR_ARGUMENT, "kiln_launch: the list of arguments is NULL");
    for (size_t i = 0; i < count; i++)
        if (args[i].kind == KILN_ARG_ARRAY) {
            passes_failure_on |= !args[i].as.array;
            dev = dev || !args[i].as.array ? dev : args[i].as.array->dev;
        }
    launch l;
    if (!kiln__call_on_device(&l.call, "kiln_launch", dev, 0, NULL))
        return kiln__last_status();
    l.kernel = kernel;
    l.recording = kiln__recording_open(l.call.dev->arrays);
    l.bindings = (kiln__bindings){0, l.items, NULL};
    kiln_status status = passes_failure_on ? kiln__fail_null("kiln_launch") : run(&l, grid, count, args);
    if (status != KILN_OK && l.recording)
        kiln__recording_fail(l.recording);
    if (status != KILN_OK)
        remember_refusal(&l.call, kernel, count, args);
    /* The runtime's messages name the kernel already. */
    kiln__call_end(&l.call, KILN_OK);
    return status == KILN_OK ? KILN_OK : kiln__device_report(dev, status);
}

static __attribute__((noinline)) kiln_status fail_relaunch(kiln_kernel *kernel, size_t count,
                                                           const kiln_arg *args, kiln_status status) {
    kiln__call call;
    if (kiln__call_on_device(&call, "kiln_launch", kernel->dev, 0, NULL)) {
        remember_refusal(&call, kernel, count, args);
        kiln__call_end(&call, KILN_OK);
    }
    return kiln__device_report(kernel->dev, status);
}

__attribute__((hot)) kiln_status kiln_launch_v(kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                               const kiln_arg *args) {
    kiln_status status;
    if (!kernel || !grid || (count && !args) || !kiln__relaunch(kernel, grid, count, args, &status))
        return launch_in_full(kernel, grid, count, args);
    return status == KILN_OK ? KILN_OK : fail_relaunch(kernel, count, args, status);
}

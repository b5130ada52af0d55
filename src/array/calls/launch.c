/* kiln_launch: turns arrays into addresses and views, and leaves the rest to the runtime. */
#include "array/calls/call.h"

#include "runtime/launch.h"

#include <string.h>

typedef struct binding {
    size_t position;
    kiln_array *array;
    kiln__array_use use;
    kiln__node *pinned;
} binding;

/* It lives on the stack, and only its first entries are ever touched. */
typedef struct launch {
    kiln__call call;
    kiln_kernel *kernel;
    size_t bound;
    binding bindings[KILN__MAX_PARAMS];
    kiln_arg args[KILN__MAX_PARAMS];
    kiln__verdict *checks;
    size_t view_words;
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
    binding *b = &l->bindings[l->bound++];
    *b = (binding){position, arg->as.array, {0}, NULL};
    if (b->array->dev != l->call.dev)
        return refuse_argument(l, position, "is an array on another device");
    const kiln__form *form = &b->array->node->form;
    kiln_status status = kiln__kernel_check_array(l->kernel, position, form->type, form->rank, &b->use);
    if (status == KILN_OK && b->use.writes && b->array->view)
        return refuse_argument(
            l, position,
            "is a view, and writing it would not change its parent; make the parameter const, or "
            "pass a kiln_copy");
    return status;
}

static kiln_status evaluate_arrays(launch *l) {
    kiln__builder *builder = &l->call.builder;
    for (size_t i = 0; i < l->bound; i++) {
        kiln_array *a = l->bindings[i].array;
        if ((a->node->form.op != KILN__STORED || a->node->length) && !kiln__call_array(&l->call, a))
            return kiln__last_status();
    }
    kiln_status status =
        builder->count ? kiln__compute(l->call.evaluator, builder->count, builder->held) : KILN_OK;
    for (size_t i = 0; i < l->bound && status == KILN_OK; i++)
        if (l->bindings[i].use.writes)
            status = kiln__call_make_writable(&l->call, l->bindings[i].array, true);
    return status;
}

/* The layout of kernels/kiln/view.cuh. */
static kiln_status bind_view(launch *l, const binding *b) {
    kiln__graph *graph = &l->call.evaluator->graph;
    if (!l->checks &&
        !(l->checks = kiln__verdict_open(graph->dev, &graph->verdicts, kiln__kernel_name(l->kernel))))
        return kiln__last_status();
    const kiln__form *form = &b->pinned->form;
    void *pointers[] = {kiln__node_address(b->pinned), graph->verdicts.records->address,
                        kiln__verdict_record(&graph->verdicts, l->checks)};
    size_t words = 3 + (size_t)(form->rank ? form->rank : 1);
    if (l->view_words + words > sizeof l->views / sizeof *l->views)
        return refuse_argument(l, b->position, "takes the arguments past 4,096 bytes");
    int64_t *view = l->views + l->view_words;
    memcpy(view, pointers, sizeof pointers);
    memcpy(view + 3, form->dims, (words - 3) * sizeof *view);
    l->view_words += words;
    l->args[b->position] = kiln__arg(KILN_ARG_VALUE, words * sizeof *view, view);
    return KILN_OK;
}

static kiln_status bind_arrays(launch *l, kiln_stream *stream) {
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < l->bound && status == KILN_OK; i++) {
        binding *b = &l->bindings[i];
        kiln__node *node = b->pinned = kiln__node_retain(b->array->node);
        node->pins++;
        l->args[b->position] = kiln__arg(KILN_ARG_POINTER, 0, kiln__node_address(node));
        if (node->buffer)
            status = kiln__buffer_use(l->call.dev, node->buffer, stream, b->use.writes);
        if (status == KILN_OK && b->use.view_rank >= 0)
            status = bind_view(l, b);
    }
    return status;
}

/* What a kernel writes is as doubtful as its own checks and what it reads. */
static kiln_status pass_verdicts_on(launch *l) {
    kiln__verdicts *verdicts = &l->call.evaluator->graph.verdicts;
    kiln__verdict *verdict = kiln__verdict_retain(l->checks);
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < l->bound && status == KILN_OK; i++)
        if (l->bindings[i].pinned->verdict)
            status = kiln__verdict_join(verdicts, &verdict, l->bindings[i].pinned->verdict);
    for (size_t i = 0; i < l->bound && verdict; i++)
        if (l->bindings[i].use.writes) {
            kiln__verdict_release(l->bindings[i].pinned->verdict);
            l->bindings[i].pinned->verdict = kiln__verdict_retain(verdict);
        }
    kiln__verdict_release(verdict);
    return status;
}

static kiln_status run(launch *l, const kiln_grid *grid, size_t count, const kiln_arg *args) {
    kiln__graph *graph = &l->call.evaluator->graph;
    kiln_status status = grid ? kiln__kernel_check_count(l->kernel, count)
                              : kiln__fail(KILN_ERROR_ARGUMENT, "the grid is NULL");
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        status = check_argument(l, i, &args[i]);
    if (status == KILN_OK)
        status = kiln__verdicts_make_room(graph->dev, &graph->verdicts, &graph->lock);
    if (status == KILN_OK)
        status = evaluate_arrays(l);
    if (status == KILN_OK)
        status = bind_arrays(l, grid->stream);
    if (status == KILN_OK) {
        kiln__unlock(&graph->lock);
        status = kiln__kernel_launch(l->kernel, grid, count, l->args);
        kiln__lock(&graph->lock);
    }
    if (status == KILN_OK)
        status = pass_verdicts_on(l);
    kiln__verdict_launched(&graph->verdicts, l->checks);
    kiln__verdict_release(l->checks);
    for (size_t i = 0; i < l->bound && l->bindings[i].pinned; i++) {
        l->bindings[i].pinned->pins--;
        kiln__node_release(graph, l->bindings[i].pinned);
    }
    return status;
}

/* The verdict is for this handle alone, so a node that others share gets a view of its own to carry it. */
static void mark_handle(kiln__call *call, kiln_array *a, kiln__verdict *refusal) {
    kiln__graph *graph = &call->evaluator->graph;
    kiln__node *node = a->node;
    if (node->references - node->pins > 1 && node->form.op != KILN__COMPACT && !node->length && !a->borrows) {
        kiln__form form = kiln__form_like(&node->form, KILN__RESHAPE);
        kiln__node *own = kiln__make(&call->builder, &form, 1, &node);
        if (own)
            kiln__handle_point(a, own);
    }
    kiln__node_unshare(graph, a->node);
    kiln__verdict_join(&graph->verdicts, &a->node->verdict, refusal);
}

/* Callers often check only the final read, so the arrays that the launch was to write must tell of it. */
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
            mark_handle(call, a, refusal);
    }
    kiln__verdict_release(refusal);
    kiln__failure_raise(failure);
    kiln__failure_release(failure);
}

kiln_status kiln_launch_v(kiln_kernel *kernel, const kiln_grid *grid, size_t count, const kiln_arg *args) {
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
    l.bound = l.view_words = 0;
    l.checks = NULL;
    kiln_status status = passes_failure_on ? kiln__fail_null("kiln_launch") : run(&l, grid, count, args);
    if (status != KILN_OK)
        remember_refusal(&l.call, kernel, count, args);
    /* The runtime's messages name the kernel already. */
    kiln__call_end(&l.call, KILN_OK);
    return status == KILN_OK ? KILN_OK : kiln__device_report(dev, status);
}

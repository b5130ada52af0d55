/* A driver's launch pushes kiln's code out of the processor's nearest caches, so a checked launch costs what
 * it touches. A kernel therefore keeps the kinds and types of arguments that last passed its checks, and how
 * its last grid was laid out. A launch with the same ones, on any values and on any arrays that lie ready,
 * needs only this file. */
#include "array/front/relaunch.h"

#include "array/calls/home.h"
#include "array/control/control.h"
#include "runtime/arguments.h"
#include "runtime/parts.h"

enum { MOST_ARGS = 32 };

void kiln__relaunch_note(kiln_kernel *kernel, const kiln_arg *args, const kiln__bindings *bindings,
                         const kiln__launch *launch) {
    size_t count = (size_t)kernel->attributes.parameters;
    kernel->last.has_args = count <= MOST_ARGS && !bindings->checks;
    if (!kernel->last.has_args)
        return;
    for (size_t i = 0; i < count; i++) {
        kiln__param *param = &kernel->params[i];
        param->last = args[i];
        if (args[i].kind >= KILN_ARG_SIGNED && args[i].kind <= KILN_ARG_REAL)
            memcpy(&param->last_number, launch->args[i], sizeof param->last_number);
    }
    for (const kiln__binding *b = bindings->items; b < bindings->items + bindings->count; b++) {
        kernel->params[b->position].last_type = b->pinned->form.type;
        kernel->params[b->position].writes = b->use.writes;
    }
}

static bool has_last_grid(const kiln_kernel *kernel, const kiln_grid *grid, uint64_t best_block) {
    return !grid->cooperative && kernel->last.best_block == best_block &&
           memcmp(grid, &kernel->last.grid, offsetof(kiln_grid, cooperative)) == 0;
}

/* Whether it needs no evaluation, copy, verdict or order between streams. */
static bool lies_ready(const kiln_kernel *kernel, const kiln__param *param, const kiln_array *a) {
    if (!a || a->dev != kernel->dev)
        return false;
    const kiln__node *node = a->node;
    return node->form.op == KILN__STORED && node->form.type == param->last_type && node->buffer &&
           !node->length && !node->verdict && !node->buffer->travelled &&
           (!param->writes || (!a->view && !a->borrows && kiln__handle_writes_in_place(a)));
}

/* Where the argument's bytes are, which may be `word`; NULL if it is unlike the last. */
static const void *place(const kiln_kernel *kernel, size_t position, const kiln_arg *arg, uint64_t *word) {
    const kiln__param *param = &kernel->params[position];
    if (arg->kind != param->last.kind || arg->size != param->last.size)
        return NULL;
    if (arg->kind == KILN_ARG_ARRAY) {
        if (!lies_ready(kernel, param, arg->as.array))
            return NULL;
        *word = (uintptr_t)kiln__node_address(arg->as.array->node);
        return word;
    }
    if (arg->kind == KILN_ARG_VALUE)
        return arg->as.pointer;
    if (arg->kind == KILN_ARG_POINTER)
        return kiln__kernel_check_pointer(kernel, position, arg->as.pointer) ? NULL : &arg->as;
    *word = param->last_number;
    return arg->as.u == param->last.as.u || kiln__type_convert(param->type, arg, word) == KILN_OK ? word
                                                                                                  : NULL;
}

__attribute__((hot)) bool kiln__relaunch(kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                         const kiln_arg *args, kiln_status *status) {
    kiln_device *dev = kernel->dev;
    if (count != (size_t)kernel->attributes.parameters || grid->size != sizeof *grid || grid->stream ||
        kiln__device_inherited(dev) || kiln__observed())
        return false;
    kiln__graph *graph = &dev->arrays->evaluator.graph;
    void *addresses[MOST_ARGS];
    uint64_t words[MOST_ARGS];
    kiln__lock(&graph->lock);
    bool alike = kernel->last.has_args && !dev->arrays->open_recordings.newest;
    for (size_t i = 0; i < count && alike; i++)
        alike = (addresses[i] = (void *)place(kernel, i, &args[i], &words[i])) != NULL;
    if (!alike) {
        kiln__unlock(&graph->lock);
        return false;
    }

    kiln__watch_disturb();
    kiln__node *pinned[MOST_ARGS];
    size_t pinned_count = 0;
    for (size_t i = 0; i < count; i++)
        if (args[i].kind == KILN_ARG_ARRAY) {
            kiln__node *node = pinned[pinned_count++] = kiln__node_retain(args[i].as.array->node);
            kiln__node_pin(node, 1);
            node->rewrites += kernel->params[i].writes;
        }
    uint64_t best_block = kernel->best_block;
    bool laid_out = has_last_grid(kernel, grid, best_block);
    kiln__launch launch = kernel->last.launch;
    kiln__unlock(&graph->lock);
    *status = laid_out ? KILN_OK : kiln__kernel_lay_out(kernel, grid, &launch);
    launch.args = addresses;
    if (*status == KILN_OK)
        *status = kiln__kernel_start(kernel, dev->stream, &launch, NULL);

    kiln__lock(&graph->lock);
    if (!laid_out && *status == KILN_OK && !grid->cooperative) {
        kernel->last.best_block = best_block;
        kernel->last.grid = *grid;
        kernel->last.launch = launch;
    }
    for (size_t i = 0; i < pinned_count; i++) {
        kiln__node_pin(pinned[i], -1);
        if (pinned[i]->references > 1)
            pinned[i]->references--;
        else
            kiln__node_release(graph, pinned[i]);
    }
    kiln__unlock(&graph->lock);
    return true;
}

#include "array/run/evaluate.h"

#include <stdlib.h>

/* More than the states of any one loop, whose last values a body's own temporaries may still hold. */
enum { MANY_ORPHANS = 6 };

void kiln__evaluator_init(kiln__evaluator *evaluator, kiln_device *dev) {
    evaluator->graph.dev = dev;
    kiln__mutex_init(&evaluator->graph.lock);
    kiln__mutex_init(&evaluator->order);
}

void kiln__evaluator_free(kiln__evaluator *evaluator) {
    kiln__graph *graph = &evaluator->graph;
    kiln__schedules_free(graph->dev, &evaluator->schedules);
    free(evaluator->walk.visits);
    kiln__buffer_release(graph->dev, evaluator->zeroed);
    kiln__buffer_release(graph->dev, evaluator->workspace);
    kiln__nodes_free(graph);
    kiln__verdicts_free(&graph->verdicts);
    kiln__functions_free(&graph->functions);
    kiln__mutex_destroy(&graph->lock);
    kiln__mutex_destroy(&evaluator->order);
}

void kiln__take_order(kiln__evaluator *evaluator) {
    if (kiln__try_lock(&evaluator->order))
        return;
    kiln__unlock(&evaluator->graph.lock);
    kiln__lock(&evaluator->order);
    kiln__lock(&evaluator->graph.lock);
}

/* ---- Roots that need no kernel ---- */

static bool is_contiguous_view(const kiln__node *node) {
    const kiln__form *form = &node->form;
    return !kiln__node_is_ready(node) &&
           (form->op == KILN__RESHAPE ||
            (form->op == KILN__SLICE && form->step == 1 && kiln__extent(form, 0, form->axis) == 1));
}

/* What must be computed for `root`: nothing for a run of a value that is there; else what it reshapes. */
static kiln__node *source_of(kiln__node *root) {
    kiln__node *below = root;
    while (is_contiguous_view(below))
        below = below->inputs[0];
    if (kiln__node_is_ready(below))
        return NULL;
    while (root->form.op == KILN__RESHAPE)
        root = root->inputs[0];
    return root;
}

static kiln_status share_buffer(kiln__graph *graph, kiln__node *root) {
    if (kiln__node_is_ready(root)) {
        kiln__node_commit(graph, root);
        return KILN_OK;
    }
    size_t offset = 0;
    kiln__node *below = root;
    while (is_contiguous_view(below)) {
        const kiln__form *form = &below->form;
        offset += (size_t)(form->start * kiln__extent(form, form->axis + 1, form->rank)) * form->type->size;
        below = below->inputs[0];
        if (kiln__verdict_join(&graph->verdicts, &root->verdict, below->verdict) != KILN_OK)
            return KILN_ERROR_MEMORY;
    }
    kiln__node_commit(graph, below);
    kiln__node_store(graph, root, kiln__buffer_retain(below->buffer), below->offset + offset, false);
    return KILN_OK;
}

static kiln_status store_number(kiln__graph *graph, kiln__node *scalar) {
    kiln__buffer *buffer = kiln__buffer_new(graph->dev, kiln__node_bytes(scalar));
    kiln_status status = buffer ? kiln__buffer_write(graph->dev, buffer, 0, scalar->inputs, buffer->bytes)
                                : kiln__last_status();
    if (status == KILN_OK)
        kiln__node_store(graph, scalar, buffer, 0, false);
    else
        kiln__buffer_release(graph->dev, buffer);
    return status;
}

/* It comes before a run too, since that may drop a spare value. */
static kiln_status store_without_kernels(kiln__graph *graph, size_t count, kiln__node *const *roots) {
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < count && status == KILN_OK; i++) {
        kiln__node *source = source_of(roots[i]);
        bool number = source && source->form.op == KILN__SCALAR;
        if (number)
            status = store_number(graph, source);
        if (status == KILN_OK && (number || !source))
            status = share_buffer(graph, roots[i]);
    }
    return status;
}

/* ---- Evaluation ---- */

static kiln_status walk_from(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                             bool frugal) {
    kiln__node *few[16], **sources = count <= 16 ? few : malloc(count * sizeof(kiln__node *));
    if (!sources)
        return kiln__fail_memory();
    kiln__walk_request request = {.roots = sources,
                                  .state_count = evaluator->state_count,
                                  .states = evaluator->states,
                                  .frugal = frugal,
                                  .forgetful = evaluator->graph.orphans >= MANY_ORPHANS};
    for (size_t i = 0; i < count; i++)
        if ((sources[request.root_count] = source_of(roots[i])))
            request.root_count++;
    kiln_status status = kiln__walk_run(&evaluator->walk, &request);
    if (sources != few)
        free(sources);
    return status;
}

kiln_status kiln__prepare(kiln__evaluator *evaluator) {
    kiln_device *dev = evaluator->graph.dev;
    kiln__schedule *schedule = kiln__schedule_new(dev, &evaluator->walk);
    if (!schedule)
        return kiln__last_status();
    kiln__unlock(&evaluator->order);
    kiln__unlock(&evaluator->graph.lock);
    kiln_status status = kiln__schedule_link(schedule);
    if (status != KILN_OK)
        kiln__schedule_free(dev, schedule);
    kiln__lock(&evaluator->order);
    kiln__lock(&evaluator->graph.lock);
    return status == KILN_OK ? kiln__schedules_add(dev, &evaluator->schedules, schedule) : status;
}

/* Fills the root's slot ahead of the run. */
static kiln_status offer(kiln__evaluator *evaluator, kiln__schedule *schedule, kiln__node *root,
                         kiln__buffer *destination) {
    const kiln__node *source = source_of(root);
    for (const kiln__result *r = schedule->results; r < schedule->results + schedule->result_count; r++) {
        const kiln__slot *slot = &schedule->slots[r->slot];
        if (evaluator->walk.visits[r->visit].node != source || slot->donor >= 0 ||
            slot->bytes != destination->bytes || destination->references > 1)
            continue;
        if (kiln__buffer_use(evaluator->graph.dev, destination, NULL, true) != KILN_OK)
            return kiln__last_status();
        schedule->buffers[r->slot] = kiln__buffer_retain(destination);
    }
    return KILN_OK;
}

static kiln_status compute(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                           kiln__buffer *destination, bool frugal) {
    for (;;) {
        kiln_status status = store_without_kernels(&evaluator->graph, count, roots);
        if (status != KILN_OK || (status = walk_from(evaluator, count, roots, frugal)) != KILN_OK ||
            evaluator->walk.count == 0)
            return status;
        kiln__schedule *schedule = kiln__schedules_find(&evaluator->schedules, evaluator->walk.key);
        if (schedule && destination && offer(evaluator, schedule, roots[0], destination) != KILN_OK)
            return kiln__last_status();
        if (schedule)
            return kiln__run(evaluator, schedule, NULL, false);
        status = kiln__prepare(evaluator);
        if (status != KILN_OK)
            return status;
    }
}

kiln_status kiln__compute_into(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                               kiln__buffer *destination) {
    kiln__graph *graph = &evaluator->graph;
    kiln__watch_disturb();
    kiln__age_room(evaluator);
    size_t stored = 0;
    while (stored < count && roots[stored]->form.op == KILN__STORED)
        stored++;
    if (stored == count)
        return KILN_OK;
    kiln_status status = kiln__verdicts_make_room(graph->dev, &graph->verdicts, &graph->lock);
    if (status != KILN_OK)
        return status;

    kiln__take_order(evaluator);
    status = compute(evaluator, count, roots, destination, false);
    /* What was added by choice, a loop's other states say, must not be why these roots fail. */
    if (status == KILN_ERROR_MEMORY)
        kiln__give_memory_back(evaluator);
    if (status == KILN_ERROR_MEMORY || (status == KILN_ERROR_COMPILE && evaluator->state_count > 1))
        status = compute(evaluator, count, roots, destination, true);
    if (status == KILN_OK)
        status = store_without_kernels(graph, count, roots);
    kiln__unlock(&evaluator->order);
    return status;
}

kiln_status kiln__explain(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                          kiln_format format, kiln__text *out) {
    kiln__take_order(evaluator);
    kiln_status status = walk_from(evaluator, count, roots, false);
    if (status == KILN_OK)
        status = kiln__walk_explain(evaluator->graph.dev, &evaluator->walk, format, out);
    kiln__unlock(&evaluator->order);
    return status;
}

kiln_status kiln__preview(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                          const kiln__traits *traits, kiln__kernel_visitor *visit, void *context) {
    kiln__take_order(evaluator);
    kiln_status status = walk_from(evaluator, count, roots, false);
    if (status == KILN_OK)
        status = kiln__walk_preview(evaluator->graph.dev, &evaluator->walk, traits, visit, context);
    kiln__unlock(&evaluator->order);
    return status;
}

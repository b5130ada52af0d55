#include "array/calls/bindings.h"

#include <string.h>

kiln_status kiln__bindings_evaluate(kiln__call *call, const kiln__bindings *bindings) {
    kiln__graph *graph = &call->evaluator->graph;
    kiln__builder *builder = &call->builder;
    kiln__watch_disturb();
    kiln_status status = kiln__verdicts_make_room(graph->dev, &graph->verdicts, &graph->lock);
    for (size_t i = 0; i < bindings->count && status == KILN_OK; i++) {
        kiln_array *a = bindings->items[i].array;
        if (bindings->items[i].use.writes)
            status = kiln__call_store_zeros(call, a);
        if (status == KILN_OK && (a->node->form.op != KILN__STORED || a->node->length) &&
            !kiln__call_array(call, a))
            status = kiln__last_status();
    }
    if (status == KILN_OK && builder->count)
        status = kiln__compute(call->evaluator, builder->count, builder->held);
    for (size_t i = 0; i < bindings->count && status == KILN_OK; i++)
        if (bindings->items[i].use.writes)
            status = kiln__call_make_writable(call, bindings->items[i].array, true);
    return status;
}

kiln_status kiln__bindings_pin(kiln__call *call, kiln__bindings *bindings, kiln_stream *stream,
                               const char *kernel) {
    for (kiln__binding *b = bindings->items; b < bindings->items + bindings->count; b++) {
        b->pinned = kiln__node_retain(b->array->node);
        kiln__node_pin(b->pinned, 1);
        if (b->pinned->buffer && kiln__buffer_use(call->dev, b->pinned->buffer, stream, b->use.writes))
            return kiln__last_status();
        if (b->use.view_rank >= 0 && !bindings->checks &&
            !(bindings->checks = kiln__verdict_open(call->dev, &call->evaluator->graph.verdicts, kernel)))
            return kiln__last_status();
    }
    return KILN_OK;
}

void kiln__view_fill(kiln__call *call, const kiln__bindings *bindings, const kiln__node *node,
                     int64_t *view) {
    const kiln__verdicts *verdicts = &call->evaluator->graph.verdicts;
    void *pointers[] = {kiln__node_address(node), kiln__verdicts_spare(verdicts),
                        kiln__verdict_record(verdicts, bindings->checks)};
    memcpy(view, pointers, sizeof pointers);
    memcpy(view + 3, node->form.dims, (kiln__view_words(node->form.rank) - 3) * sizeof *view);
}

/* What a kernel writes is as doubtful as its own checks and what it reads. */
static kiln_status pass_verdicts_on(kiln__verdicts *verdicts, const kiln__bindings *bindings) {
    const kiln__binding *end = bindings->items + bindings->count;
    kiln__verdict *verdict = kiln__verdict_retain(bindings->checks);
    kiln_status status = KILN_OK;
    for (const kiln__binding *b = bindings->items; b < end && status == KILN_OK; b++)
        if (b->pinned->verdict)
            status = kiln__verdict_join(verdicts, &verdict, b->pinned->verdict);
    for (const kiln__binding *b = bindings->items; b < end && verdict; b++)
        if (b->use.writes) {
            kiln__verdict_release(b->pinned->verdict);
            b->pinned->verdict = kiln__verdict_retain(verdict);
        }
    kiln__verdict_release(verdict);
    return status;
}

kiln_status kiln__bindings_unpin(kiln__call *call, kiln__bindings *bindings, kiln_status status) {
    kiln__graph *graph = &call->evaluator->graph;
    if (status == KILN_OK)
        status = pass_verdicts_on(&graph->verdicts, bindings);
    kiln__verdict_launched(&graph->verdicts, bindings->checks);
    kiln__verdict_release(bindings->checks);
    bindings->checks = NULL;
    for (kiln__binding *b = bindings->items; b < bindings->items + bindings->count && b->pinned; b++) {
        kiln__node_pin(b->pinned, -1);
        kiln__node_release(graph, b->pinned);
        b->pinned = NULL;
    }
    return status;
}

/* The verdict is for this handle alone, so a node that others share gets a view of its own to carry it. */
void kiln__mark_refused(kiln__call *call, kiln_array *a, kiln__verdict *refusal) {
    kiln__graph *graph = &call->evaluator->graph;
    kiln__node *node = a->node;
    if (node->references - node->pins > 1 && !kiln__node_lacks_length(node) && !a->borrows) {
        kiln__form form = kiln__form_like(&node->form, KILN__RESHAPE);
        kiln__node *own = kiln__make(&call->builder, &form, 1, &node);
        if (own)
            kiln__handle_point(a, own);
    }
    kiln__node_unshare(graph, a->node);
    kiln__verdict_join(&graph->verdicts, &a->node->verdict, refusal);
}

uint64_t kiln__bindings_bytes(const kiln__bindings *bindings) {
    uint64_t bytes = 0;
    for (const kiln__binding *b = bindings->items; b < bindings->items + bindings->count; b++) {
        const kiln__binding *first = bindings->items;
        while (first->array != b->array)
            first++;
        bytes += first == b ? (uint64_t)b->array->node->size * b->array->node->form.type->size : 0;
    }
    return bytes;
}

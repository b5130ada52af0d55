/* Gives a call the values of its arrays: to read, or to write. */
#include "array/calls/home.h"

/* ---- Reading ---- */

kiln_status kiln__call_compute(kiln__call *call, kiln__node *node) {
    return node ? kiln__compute(call->evaluator, 1, &node) : kiln__last_status();
}

kiln_status kiln__call_hear(kiln__call *call, const kiln__node *node) {
    kiln__graph *graph = &call->evaluator->graph;
    return kiln__verdict_hear(call->dev, &graph->verdicts, &graph->lock, node->verdict);
}

kiln_status kiln__call_settle(kiln__call *call, kiln__node *node) {
    kiln_status status = kiln__call_compute(call, node);
    return status || !node ? status : kiln__call_hear(call, node);
}

static kiln_status read_unlocked(kiln__call *call, kiln__buffer *buffer, size_t offset, void *out,
                                 size_t bytes, kiln_stream *stream) {
    kiln__call_unlock(call);
    kiln_status status = stream ? kiln__buffer_fetch(call->dev, buffer, offset, out, bytes, stream)
                                : kiln__buffer_read(call->dev, buffer, offset, out, bytes);
    kiln__call_lock(call);
    return status;
}

kiln_status kiln__call_read_on(kiln__call *call, kiln__node *node, void *out, kiln_stream *stream) {
    kiln_status status = kiln__call_compute(call, node);
    if (status != KILN_OK || !node)
        return status;
    kiln__node_pin(node, 1);
    status = kiln__call_hear(call, node);
    if (status == KILN_OK && node->size)
        status = read_unlocked(call, node->buffer, node->offset, out, kiln__node_bytes(node), stream);
    kiln__node_pin(node, -1);
    return status;
}

/* A spoiled filter gets no length: that may be wrong, and an empty array would pass no verdict on. */
kiln_status kiln__call_learn_length(kiln__call *call, kiln__node *node) {
    kiln_status status = kiln__call_settle(call, node);
    if (status != KILN_OK || !node->length)
        return status;
    int64_t length;
    kiln__buffer *buffer = kiln__buffer_retain(node->length);
    status = read_unlocked(call, buffer, 0, &length, sizeof length, NULL);
    kiln__buffer_release(call->dev, buffer);
    if (status != KILN_OK || !node->length)
        return status;
    kiln__buffer_release(call->dev, node->length);
    node->length = NULL;
    node->size = node->form.dims[0] = length;
    kiln__note_room(call->evaluator, node);
    return KILN_OK;
}

/* ---- Writing ---- */

kiln__node *kiln__call_unfilled(kiln__call *call, const kiln__form *like) {
    kiln__watch_disturb();
    kiln__node *node = kiln__blank(&call->builder, like);
    return node && (node->buffer = kiln__allocate(call->evaluator, kiln__node_bytes(node))) ? node : NULL;
}

static kiln_status give_own_buffer(kiln__call *call, kiln_array *a, kiln__node *old, bool kept) {
    kiln__node *own = kiln__call_unfilled(call, &old->form);
    if (!own)
        return kiln__last_status();
    if (kept && own->size) {
        kiln_status status =
            kiln__buffer_copy(call->dev, own->buffer, old->buffer, old->offset, own->buffer->bytes);
        if (status != KILN_OK)
            return status;
        own->verdict = kiln__verdict_retain(old->verdict);
    }
    /* Another thread may have done the same while the lock was let go. */
    if (a->node == old)
        kiln__handle_point(a, own);
    return KILN_OK;
}

kiln_status kiln__call_make_writable(kiln__call *call, kiln_array *a, bool kept) {
    if (a->borrows && !a->borrowed_for_writing)
        return kiln__fail(KILN_ERROR_ARGUMENT, "the array is borrowed for reading; call kiln_return first");
    if (kiln__home_check_writable(a) != KILN_OK)
        return KILN_ERROR_ARGUMENT;
    kiln__watch_disturb();
    a->node->rewrites++;
    kiln__builder_end(&call->builder); /* the call's own references are not sharing */
    if (kiln__handle_is_lent_for_writing(a) || kiln__handle_writes_in_place(a))
        return KILN_OK;
    if (a->home && !a->home->away)
        return kiln__home_vacate(call, a);
    kiln__node *old = kiln__call_node(call, a);
    kiln_status status = old ? give_own_buffer(call, a, old, kept) : kiln__last_status();
    kiln__builder_end(&call->builder);
    return status;
}

kiln__node *kiln__call_cleared(kiln__call *call, const kiln__form *like) {
    kiln__node *node = kiln__call_unfilled(call, like);
    size_t bytes = node ? kiln__node_bytes(node) : 0;
    return !bytes || kiln__buffer_zero(call->dev, node->buffer, 0, bytes) == KILN_OK ? node : NULL;
}

static bool is_lazy_zero(const kiln__node *node) {
    if (kiln__node_is_ready(node) || node->verdict)
        return false;
    if (node->form.op == KILN__BROADCAST)
        return is_lazy_zero(node->inputs[0]);
    const unsigned char *bytes = (const unsigned char *)node->inputs;
    return node->form.op == KILN__SCALAR && !bytes[0] && !memcmp(bytes, bytes + 1, node->form.type->size - 1);
}

kiln_status kiln__call_store_zeros(kiln__call *call, kiln_array *a) {
    if (a->view || a->home || !is_lazy_zero(a->node))
        return KILN_OK;
    kiln__node *lazy = kiln__node_retain(a->node);
    kiln__node *stored = kiln__call_cleared(call, &lazy->form);
    /* Another thread may have written the handle while the lock was let go. */
    if (stored && a->node == lazy)
        kiln__handle_point(a, stored);
    kiln__node_release(&call->evaluator->graph, lazy);
    return stored ? KILN_OK : kiln__last_status();
}

#include "array/calls/home.h"

#include "base/thread.h"
#include "runtime/foreign.h"

kiln_status kiln__home_check_writable(const kiln_array *a) {
    if (!a->home || !a->home->read_only)
        return KILN_OK;
    return kiln__fail(KILN_ERROR_ARGUMENT, "the array wraps memory that is read-only or strided; make the "
                                           "parameter const, or write a kiln_copy");
}

bool kiln__home_is_shared(const kiln_array *a) {
    const kiln__node *node = a->node;
    while (node->references - node->pins == 1 && !kiln__node_is_ready(node) && node->input_count)
        node = node->inputs[0];
    int others = a->home->buffer->references - 1;
    return others > (node->references - node->pins == 1 && node->buffer == a->home->buffer);
}

/* The new node has the old one's verdict. */
static kiln_status point_home(kiln__call *call, kiln_array *a) {
    kiln__node *node = kiln__node_new(call->builder.graph, &a->home->form, 0, NULL);
    if (!node)
        return kiln__last_status();
    node->buffer = kiln__buffer_retain(a->home->buffer);
    node->verdict = kiln__verdict_retain(a->node->verdict);
    kiln__handle_point(a, node);
    kiln__node_release(call->builder.graph, node);
    return KILN_OK;
}

/* Takes `order`, at a moment when no other thread is using the memory's address outside the graph's lock. */
static void await_quiet(kiln__evaluator *evaluator, const kiln__home *home) {
    for (kiln__take_order(evaluator); home->buffer->pins > 0; kiln__take_order(evaluator)) {
        kiln__unlock(&evaluator->order);
        kiln__unlock(&evaluator->graph.lock);
        kiln__yield();
        kiln__lock(&evaluator->graph.lock);
    }
}

/* Nodes cannot be found from their buffer. So the buffer that they know gets new memory, and the handle gets
 * a new buffer with the old. */
static kiln_status move_others(kiln__call *call, kiln__home *home) {
    kiln__buffer *spare = kiln__allocate(call->evaluator, home->buffer->bytes);
    if (!spare)
        return kiln__last_status();
    await_quiet(call->evaluator, home);
    kiln__buffer *shared = home->buffer;
    kiln_status status = shared->loans ? kiln__fail(KILN_ERROR_ARGUMENT,
                                                    "the wrapped memory is still lent out, by kiln_borrow "
                                                    "or as a DLPack tensor")
                                       : kiln__buffer_copy(call->dev, spare, shared, 0, shared->bytes);
    if (status == KILN_OK) {
        kiln__buffer_exchange(call->dev, shared, spare);
        home->buffer = spare;
        spare = shared;
    }
    kiln__unlock(&call->evaluator->order);
    kiln__buffer_release(call->dev, spare);
    return status;
}

kiln_status kiln__home_vacate(kiln__call *call, kiln_array *a) {
    kiln_status status = kiln__home_is_shared(a) ? move_others(call, a->home) : KILN_OK;
    return status ? status : point_home(call, a);
}

static kiln_status bring_home(kiln__call *call, kiln_array *a) {
    kiln__home *home = a->home;
    kiln__node *value = kiln__call_array(call, a);
    if (!value)
        return kiln__last_status();
    if (!kiln__same_type_and_shape(&value->form, &home->form))
        return kiln__fail(KILN_ERROR_ARGUMENT, "wrapped memory holds %s, and cannot become %s",
                          kiln__form_label(&home->form).text, kiln__form_label(&value->form).text);
    /* Kernels store results as they would in kiln's own memory. */
    kiln__foreign *foreign = home->buffer->foreign;
    foreign->expendable = (uintptr_t)home->buffer->address % KILN__WIDEST_ACCESS == 0;
    kiln_status status =
        kiln__compute_into(call->evaluator, 1, &value, foreign->expendable ? home->buffer : NULL);
    foreign->expendable = false;
    if (status != KILN_OK || value->size == 0 || value->buffer == home->buffer)
        return status;
    if (home->buffer->references > 1)
        status = move_others(call, home);
    if (status == KILN_OK)
        status =
            kiln__buffer_copy(call->dev, home->buffer, value->buffer, value->offset, home->buffer->bytes);
    return status ? status : point_home(call, a);
}

kiln_status kiln__home_settle(kiln__call *call, kiln_array *a) {
    kiln__builder_end(&call->builder); /* the call's own references are not sharing */
    a->home->away = true;
    kiln_status status = bring_home(call, a);
    a->home->away = false;
    if (status != KILN_OK)
        point_home(call, a);
    return status;
}

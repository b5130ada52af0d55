/* Wrapping foreign memory, writing into it, and giving it back. */
#include "array/interop/interop.h"

#include "array/calls/bindings.h"
#include "runtime/foreign.h"
#include "runtime/streams.h"

#include <stdlib.h>

static bool check_address(const kiln__node *array, const void *address) {
    const kiln__type *type = array->form.type;
    if (array->size && !address)
        return kiln__reject("the address is NULL");
    if (array->size && (uintptr_t)address % type->align != 0)
        return kiln__reject("the address %p is not aligned to %zu bytes, as %s must be", address, type->align,
                            type->name);
    return true;
}

kiln_array *kiln__wrap(kiln__call *call, const kiln__form *form, void *address,
                       const kiln_wrap_options *options, bool trusted) {
    kiln__watch_disturb();
    kiln__layout layout;
    const kiln__node *array = kiln__make(&call->builder, form, 0, NULL);
    if (!array || !check_address(array, address) || !kiln__layout_measure(array, options->strides, &layout) ||
        !kiln__stream_resolve(call->dev, options->stream, call->name))
        return NULL;
    size_t size = form->type->size, bytes = (size_t)layout.span * size;
    char *lowest = layout.before ? (char *)address - (size_t)layout.before * size : address;
    if (!trusted && kiln__foreign_check(call->dev, lowest, bytes) != KILN_OK)
        return NULL;
    kiln__buffer *buffer = kiln__buffer_wrap(call->dev, lowest, bytes, options->stream);
    kiln__node *node = buffer ? kiln__layout_view(&call->builder, form, &layout, buffer) : NULL;
    kiln__home *home = node ? malloc(sizeof *home) : NULL;
    kiln_array *a = home ? kiln__handle_new(call->dev, node) : NULL;
    if (!a) {
        if (node)
            kiln__fail_memory();
        free(home);
        kiln__buffer_release(call->dev, buffer);
        return NULL;
    }
    *home = (kiln__home){buffer, *form, options->read_only || !layout.row_major, false};
    a->home = home;
    buffer->foreign->release = options->release;
    buffer->foreign->user = options->user;
    return a;
}

kiln_array *kiln_wrap_v(kiln_device *dev, const char *type, const kiln_shape *shape, void *address,
                        const kiln_wrap_options *options, const char *pointee) {
    kiln__call call;
    kiln__form form;
    kiln_wrap_options known;
    kiln__sized_copy_in(&known, sizeof known, options);
    if (!kiln__call_on_device(&call, "kiln_wrap", dev, 0, NULL))
        return NULL;
    bool sound =
        kiln__call_form(&call, type, shape, &form) && kiln__call_check_pointee(&call, &form, pointee);
    kiln_array *a = sound ? kiln__wrap(&call, &form, address, &known, false) : NULL;
    kiln__call_end(&call, a ? KILN_OK : kiln__last_status());
    return a;
}

kiln_status kiln__unwrap(kiln__call *call, kiln_array *a) {
    if (a->unwrapped)
        return KILN_OK;
    if (!a->home)
        return kiln__fail(KILN_ERROR_ARGUMENT, "the array does not wrap any memory");
    if (a->borrows)
        return kiln__fail(KILN_ERROR_ARGUMENT, "the array is borrowed; call kiln_return first");
    kiln__watch_disturb();
    kiln__node *nothing =
        kiln__make(&call->builder, &(kiln__form){.type = a->node->form.type, .rank = 1}, 0, NULL);
    if (!nothing || (kiln__home_is_shared(a) && kiln__home_vacate(call, a) != KILN_OK))
        return kiln__last_status();
    kiln_status status = kiln__call_hear(call, a->node);
    kiln__handle_let_go(a, nothing);
    a->unwrapped = true;
    a->borrowed_for_writing = false;
    return status;
}

kiln_status kiln_unwrap(kiln_array *a) {
    kiln__call call;
    if (!kiln__call_on_handle(&call, "kiln_unwrap", a))
        return kiln__last_status();
    kiln_status status = kiln__unwrap(&call, a);
    kiln__call_unlock(&call);
    kiln_status waited = kiln_stream_wait(call.dev, NULL);
    kiln__call_lock(&call);
    return kiln__call_end(&call, waited ? waited : status);
}

/* ---- Assignment ---- */

static kiln__node *value_for(kiln__call *call, kiln_array *a, const kiln_arg *value) {
    const kiln__node *old = kiln__call_array(call, a);
    kiln__node *node = old ? kiln__call_operand(call, value, old->form.type, "the value") : NULL;
    if (node && node->form.op == KILN__SCALAR) {
        kiln__form form = kiln__form_like(&old->form, KILN__BROADCAST);
        return kiln__make(&call->builder, &form, 1, &node);
    }
    return node ? kiln__broadcast(&call->builder, node, &old->form) : NULL;
}

static kiln_status assign(kiln__call *call, kiln_array *a, const kiln_arg *value) {
    if (a->view || a->borrows)
        return kiln__fail(KILN_ERROR_ARGUMENT, a->view ? "the array is a view, whose parent would not change"
                                                       : "the array is borrowed; call kiln_return first");
    kiln__node *node = kiln__home_check_writable(a) ? NULL : value_for(call, a, value);
    if (!node)
        return kiln__last_status();
    kiln__watch_disturb();
    if (!a->home && kiln__call_compute(call, node) != KILN_OK)
        return kiln__last_status();
    /* Those who will surely outlast the evaluation move first, which frees the memory for its result. */
    if (a->home && node != a->node && (a->node->handles > 1 || a->home->buffer->references > 2) &&
        kiln__home_vacate(call, a) != KILN_OK)
        return kiln__last_status();
    kiln__handle_point(a, node);
    return a->home ? kiln__home_settle(call, a) : KILN_OK;
}

kiln_status kiln_assign_v(kiln_array *a, const kiln_arg *value) {
    kiln__call call;
    kiln_status status = KILN__CALL_ON(&call, "kiln_assign", a, *kiln__given(value))
                             ? kiln__call_end(&call, assign(&call, a, kiln__given(value)))
                             : kiln__last_status();
    /* As after a refused launch, the next read tells of it. */
    if (status != KILN_OK && a && a->dev && kiln__call_on_handle(&call, "kiln_assign", a)) {
        kiln__verdict *refusal = kiln__verdict_failed(&call.builder.graph->verdicts, false);
        kiln__mark_refused(&call, a, refusal);
        kiln__verdict_release(refusal);
        kiln__call_end(&call, KILN_OK);
    }
    return status;
}

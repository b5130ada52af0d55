#include "array/calls/call.h"

#include "array/calls/home.h"
#include "runtime/foreign.h"

#include <inttypes.h>
#include <string.h>

/* ---- Beginning and ending ---- */

static inline bool begin(kiln__call *call, const char *name, kiln_device *dev) {
    if (kiln__device_check(dev, name) != KILN_OK || !dev)
        return false;
    call->name = name;
    call->dev = dev;
    call->evaluator = &dev->arrays->evaluator;
    kiln__builder_begin(&call->builder, &call->evaluator->graph);
    kiln__lock(&call->evaluator->graph.lock);
    call->era = kiln__functions_enter(&call->evaluator->graph.functions);
    kiln__handles_collect(dev->arrays);
    return true;
}

kiln_status kiln__call_end(kiln__call *call, kiln_status status) {
    kiln__builder_end(&call->builder);
    kiln__functions_leave(&call->evaluator->graph.functions, call->era);
    kiln__unlock(&call->evaluator->graph.lock);
    kiln__foreign_collect(call->dev);
    if (status == KILN_OK)
        return KILN_OK;
    /* Other failures name the user's own file, function or value, whichever call brings them to light. */
    if (status == KILN_ERROR_ARGUMENT && strncmp(kiln_error(), "kiln_", 5) != 0)
        kiln__fail(status, "%s: %s", call->name, kiln_error());
    return kiln__device_report(call->dev, status);
}

kiln_array *kiln__call_give(kiln__call *call, kiln__node *node) {
    kiln_array *a = node ? kiln__handle_new(call->dev, node) : NULL;
    kiln__call_end(call, a ? KILN_OK : kiln__last_status());
    return a;
}

kiln_array *kiln__call_give_view(kiln__call *call, kiln__node *node) {
    kiln_array *a = kiln__call_give(call, node);
    if (a)
        a->view = true;
    return a;
}

bool kiln__call_on_handle(kiln__call *call, const char *name, kiln_array *a) {
    if (a && !a->dev) {
        kiln__fail(KILN_ERROR_ARGUMENT, "%s: the array's device has been closed", name);
        return false;
    }
    return begin(call, name, a ? a->dev : NULL);
}

/* Why array calls cannot take it, or NULL. */
static inline const char *objection_to(const kiln__call *call, kiln_array *a) {
    if (a->dev != call->dev)
        return a->dev ? "the arrays are on different devices" : "an array's device has been closed";
    if (kiln__handle_is_lent_for_writing(a))
        return a->borrows ? "an array is borrowed for writing; call kiln_return first"
                          : "an array is borrowed for writing until its DLPack tensor is deleted";
    if (a->unwrapped)
        return "an array has been unwrapped or unmapped";
    if (a->open_recordings)
        return "an array is in use by an open recording, which takes only launches; call kiln_record_end "
               "first";
    return NULL;
}

static inline bool is_usable(kiln__call *call, kiln_array *a, bool traced) {
    const char *objection = objection_to(call, a);
    if (objection)
        kiln__call_end(call, kiln__fail(KILN_ERROR_ARGUMENT, "%s", objection));
    else if (traced)
        kiln__watch_see(a->node);
    return !objection;
}

static bool begin_with(kiln__call *call, const char *name, kiln_device *dev, size_t count,
                       const kiln_arg *args) {
    kiln_array *first = NULL;
    if (count && !args)
        return kiln__reject("%s: the list of inputs is NULL", name);
    for (size_t i = 0; i < count; i++) {
        const kiln_arg *arg = &args[i];
        kiln_array *a = kiln__array_in(arg);
        if (!a && (arg->kind == KILN_ARG_ARRAY || arg->kind == KILN_ARG_BOUNDED ||
                   (arg->kind == KILN_ARG_POINTER && !arg->as.pointer)))
            return !kiln__fail_null(name);
        first = first ? first : a;
    }
    if (!dev && !first)
        return kiln__reject("%s: at least one input must be an array", name);
    if (!(dev ? begin(call, name, dev) : kiln__call_on_handle(call, name, first)))
        return false;
    bool traced = kiln__is_traced(call->builder.graph);
    for (size_t i = 0; i < count; i++)
        if (kiln__array_in(&args[i]) && !is_usable(call, kiln__array_in(&args[i]), traced))
            return false;
    return true;
}

bool kiln__call_on_device(kiln__call *call, const char *name, kiln_device *dev, size_t count,
                          const kiln_arg *args) {
    return dev && count ? begin_with(call, name, dev, count, args) : begin(call, name, dev);
}

bool kiln__call_on_args(kiln__call *call, const char *name, size_t count, const kiln_arg *args) {
    return begin_with(call, name, NULL, count, args);
}

bool kiln__call_on_arrays(kiln__call *call, const char *name, size_t count, kiln_array *const *arrays) {
    if (count == 0 || !arrays)
        return kiln__reject("%s: there are no arrays", name);
    for (size_t i = 0; i < count; i++)
        if (!arrays[i])
            return begin(call, name, NULL);
    if (!kiln__call_on_handle(call, name, arrays[0]))
        return false;
    bool traced = kiln__is_traced(call->builder.graph);
    for (size_t i = 0; i < count; i++)
        if (!is_usable(call, arrays[i], traced))
            return false;
    return true;
}

/* ---- Arrays ---- */

static kiln_status read_unlocked(kiln__call *call, kiln__buffer *buffer, size_t offset, void *out,
                                 size_t bytes, kiln_stream *stream) {
    kiln__mutex *lock = &call->evaluator->graph.lock;
    kiln__unlock(lock);
    kiln_status status = stream ? kiln__buffer_fetch(call->dev, buffer, offset, out, bytes, stream)
                                : kiln__buffer_read(call->dev, buffer, offset, out, bytes);
    kiln__lock(lock);
    return status;
}

kiln_status kiln__call_read_on(kiln__call *call, kiln__node *node, void *out, kiln_stream *stream) {
    kiln__graph *graph = &call->evaluator->graph;
    if (!node)
        return kiln__last_status();
    kiln_status status = kiln__compute(call->evaluator, 1, &node);
    if (status != KILN_OK)
        return status;
    kiln__node_pin(node, 1);
    status = kiln__verdict_hear(call->dev, &graph->verdicts, &graph->lock, node->verdict);
    if (status == KILN_OK && node->size)
        status = read_unlocked(call, node->buffer, node->offset, out, kiln__node_bytes(node), stream);
    kiln__node_pin(node, -1);
    return status;
}

/* A filter's buffer has room for every element. One that is mostly empty is worth a copy to free. */
static void shrink_to_fit(kiln__call *call, kiln__node *node) {
    enum { WORTH_FREEING = 1 << 20 };
    size_t bytes = kiln__node_bytes(node), room = node->buffer->bytes;
    kiln__buffer *fitted =
        room >= WORTH_FREEING && bytes <= room / 8 ? kiln__buffer_new(call->dev, bytes) : NULL;
    if (fitted && kiln__buffer_copy(call->dev, fitted, node->buffer, 0, bytes) == KILN_OK) {
        kiln__buffer *roomy = node->buffer;
        node->buffer = fitted;
        fitted = roomy;
    }
    kiln__buffer_release(call->dev, fitted);
}

kiln_status kiln__call_learn_length(kiln__call *call, kiln__node *node) {
    kiln_status status = kiln__compute(call->evaluator, 1, &node);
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
    shrink_to_fit(call, node);
    /* An empty array passes no verdict on, and the length itself may be wrong. */
    kiln__graph *graph = &call->evaluator->graph;
    return kiln__verdict_hear(call->dev, &graph->verdicts, &graph->lock, node->verdict);
}

static kiln_status give_own_buffer(kiln__call *call, kiln_array *a, kiln__node *old, bool kept) {
    kiln__form form = kiln__form_like(&old->form, KILN__STORED);
    kiln__node *own = kiln__make(&call->builder, &form, 0, NULL);
    if (!own || !(own->buffer = kiln__allocate(call->evaluator, kiln__node_bytes(own))))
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

/* ---- Other arguments ---- */

kiln__node *kiln__call_operand(kiln__call *call, const kiln_arg *arg, const kiln__type *type,
                               const char *role) {
    if (!type)
        return NULL;
    if (arg->kind == KILN_ARG_ARRAY) {
        kiln__node *node = kiln__call_array(call, arg->as.array);
        if (node && node->form.type->same != type->same)
            return kiln__reject("%s must be %s, but the array is %s", role, type->name,
                                kiln__form_label(&node->form).text);
        return node;
    }
    if (arg->kind < KILN_ARG_SIGNED || arg->kind > KILN_ARG_VALUE)
        return kiln__reject("%s must be an array, a number or a KILN_VALUE", role);
    kiln__node *scalar = kiln__scalar(&call->builder, type, arg);
    if (!scalar)
        kiln__fail(kiln__last_status(), "%s: %s", role, kiln_error());
    return scalar;
}

kiln__node *kiln__call_indices(kiln__call *call, const kiln_arg *arg) {
    if (arg->kind == KILN_ARG_ARRAY)
        return kiln__call_array(call, arg->as.array);
    return kiln__call_operand(call, arg, kiln__int64(), "the index");
}

const kiln__function *kiln__call_function(kiln__call *call, const char *text) {
    kiln__graph *graph = &call->evaluator->graph;
    return kiln__function_find(call->dev, &graph->functions, &graph->lock, text);
}

const kiln__type *kiln__call_type(kiln__call *call, const char *name) {
    if (!name) {
        kiln__reject("the type is NULL");
        return NULL;
    }
    kiln__unlock(&call->evaluator->graph.lock);
    const kiln__type *type = kiln__type_find(call->dev, name);
    kiln__lock(&call->evaluator->graph.lock);
    return type;
}

bool kiln__builtin_accepts(const kiln__function *builtin, const kiln__type *type) {
    const kiln__type *leaf = type->kind == KILN__VECTOR ? type->leaf : type;
    bool numeric = kiln__type_is_arithmetic(leaf), integer = numeric && !kiln__type_is_floating(leaf);
    if (builtin->operands == KILN__ANY_OPERANDS ||
        (builtin->operands == KILN__NUMERIC_OPERANDS ? numeric : integer))
        return true;
    return kiln__reject("the built-in %s does not work on %s", builtin->label, type->name);
}

static bool takes_two_of(const kiln__function *fn, const kiln__type *type) {
    if (fn->head.param_count != 2)
        return kiln__reject("%s must take two elements, but has %d parameters", fn->label,
                            fn->head.param_count);
    for (int i = 0; i < 2; i++)
        if (fn->params[i].head->passing != KILN__BY_VALUE || fn->params[i].type->same != type->same)
            return kiln__reject("parameter %d of %s is %s%s, but the elements are %s", i + 1, fn->label,
                                fn->params[i].head->passing == KILN__BY_VALUE ? "" : "an array of ",
                                fn->params[i].type->name, type->name);
    if (fn->result->same != type->same)
        return kiln__reject("%s returns %s, but the elements are %s", fn->label, fn->result->name,
                            type->name);
    return true;
}

const kiln__function *kiln__call_operator(kiln__call *call, const char *text, const kiln__type *type) {
    const kiln__function *fn = kiln__call_function(call, text);
    if (fn && fn->not_associative) {
        kiln__reject("%s is not associative, so it cannot combine elements", fn->label);
        return NULL;
    }
    if (!fn || !(fn->functor ? kiln__builtin_accepts(fn, type) : takes_two_of(fn, type)))
        return NULL;
    /* As a built-in it can use hardware atomics, and shares their kernels. */
    char plain = fn->functor ? '\0' : fn->head.plain_operator;
    bool fits =
        kiln__type_is_integer(type) || (kiln__type_is_floating(type) && (plain == '+' || plain == '*'));
    return plain && fits ? kiln__builtin((char[]){plain, '\0'}) : fn;
}

bool kiln__shape_read(const kiln_shape *shape, kiln__form *form) {
    if (!shape)
        return kiln__reject("the shape is NULL");
    if (shape->rank < 0 || shape->rank > KILN_MAX_RANK)
        return kiln__reject("a shape has 0 to %d axes, not %d", KILN_MAX_RANK, shape->rank);
    *form = (kiln__form){.rank = (int16_t)shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0)
            return kiln__reject("axis %d of the shape has the negative extent %" PRId64, axis,
                                shape->dims[axis]);
        form->dims[axis] = shape->dims[axis];
    }
    return true;
}

bool kiln__axis_read(const kiln__node *a, int rank, int *axis) {
    if (*axis == KILN_ALL)
        return kiln__reject("it needs one axis, not KILN_ALL");
    if (*axis < -rank || *axis >= rank)
        return kiln__reject("axis %d is out of range for %s", *axis, kiln__form_label(&a->form).text);
    *axis += *axis < 0 ? rank : 0;
    return true;
}

kiln__node *kiln__call_along(kiln__call *call, kiln_array *a, int *axis) {
    kiln__node *node = kiln__call_array(call, a);
    if (*axis != KILN_ALL)
        return node && kiln__axis_read(node, node->form.rank, axis) ? node : NULL;
    *axis = 0;
    return kiln__ravel(&call->builder, node);
}

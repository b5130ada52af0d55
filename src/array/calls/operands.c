/* Reads and checks the arguments of a call that are not arrays, or need not be. */
#include "array/calls/call.h"

#include <inttypes.h>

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
    kiln__call_unlock(call);
    const kiln__type *type = kiln__type_find(call->dev, name);
    kiln__call_lock(call);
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

bool kiln__call_form(kiln__call *call, const char *type, const kiln_shape *shape, kiln__form *form) {
    return kiln__shape_read(shape, form) && (form->type = kiln__call_type(call, type));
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

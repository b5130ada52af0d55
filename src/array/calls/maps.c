/* Calls that apply a function element by element: they match inputs to its parameters. */
#include "array/calls/call.h"

#include <string.h>

enum { MAX_WINDOW = 4096 };

/* ---- Filters ---- */

static bool is_pending_filter(const kiln__node *node) { return node->form.op == KILN__COMPACT; }

/* The mask that all the array inputs are pending filters of, if there is one. A map of those is a filter of
 * the map, which needs no length and runs in the filter's own pass. */
static kiln__node *common_mask(const kiln__function *fn, size_t count, const kiln_arg *args) {
    kiln__node *mask = NULL;
    for (size_t i = 0; i < count; i++) {
        const kiln_array *a = kiln__array_in(&args[i]);
        bool whole = kiln__takes_whole(fn, (int)i);
        if (a && is_pending_filter(a->node) && !whole && (!mask || mask == a->node->inputs[1]))
            mask = a->node->inputs[1];
        else if (a && (kiln__node_lacks_length(a->node) || (a->node->form.rank > 0 && !whole)))
            return NULL;
    }
    return mask;
}

kiln__node *kiln__compact(kiln__builder *builder, kiln__node *values, kiln__node *mask) {
    if (!values)
        return NULL;
    kiln__form form = kiln__form_like(&values->form, KILN__COMPACT);
    return kiln__make(builder, &form, KILN__NODES(values, mask));
}

/* The array, or the values and the mask of a pending filter. */
static kiln__node *look_through_filter(kiln__call *call, kiln_array *a, kiln__node **mask) {
    if (!is_pending_filter(a->node))
        return kiln__call_array(call, a);
    *mask = kiln__hold(&call->builder, kiln__node_retain(a->node->inputs[1]));
    return *mask ? kiln__hold(&call->builder, kiln__node_retain(a->node->inputs[0])) : NULL;
}

/* ---- Windows ---- */

static bool holds_indices(const kiln__function *fn, int param, int64_t extent) {
    const kiln__type *type = fn->params[param].type;
    int bits = 8 * (int)type->size - (type->kind == KILN__SIGNED);
    return (fn->params[param].head->passing == KILN__BY_VALUE && kiln__type_is_integer(type) &&
            (bits >= 63 || extent <= INT64_C(1) << bits)) ||
           kiln__reject("parameter %d of %s is %s, which cannot hold an index of that axis; make it int64_t",
                        param + 1, fn->label, type->name);
}

static bool read_boundary_function(kiln__call *call, const kiln_boundary *boundary, kiln__form *window,
                                   kiln__node **first) {
    const kiln__function *fn = kiln__call_function(call, boundary->fn);
    if (!fn)
        return false;
    int axes = window->axis;
    bool fits = !fn->functor && fn->head.param_count == axes && fn->result->same == window->type->same;
    for (int i = 0; fits && i < axes; i++)
        fits = fn->params[i].head->passing == KILN__BY_VALUE && fn->params[i].type->kind == KILN__SIGNED;
    if (!fits)
        return kiln__reject("as a boundary, %s must take %d int64_t %s and return %s", fn->label, axes,
                            axes == 1 ? "index" : "indices", window->type->name);
    for (int i = 0, axis = window->rank - axes; i < axes; i++, axis++)
        if (!holds_indices(fn, i, window->dims[axis] + window->order[axis] / 2))
            return false;
    window->fn = fn->code;
    if (boundary->fill.kind == KILN_ARG_ARRAY)
        return kiln__reject("KILN_OUTSIDE_FROM takes a number, not an array");
    return boundary->fill.kind == KILN_ARG_NONE ||
           (*first = kiln__call_operand(call, &boundary->fill, fn->params[0].type, "the first index"));
}

static bool read_boundary(kiln__call *call, const kiln_boundary *boundary, kiln__form *window,
                          kiln__node **fill) {
    if (boundary->kind > KILN_BOUNDARY_FUNCTION)
        return kiln__reject("%u is no kind of boundary", boundary->kind);
    window->mode = (int16_t)boundary->kind;
    if (boundary->kind == KILN_BOUNDARY_FILL) {
        if (boundary->fill.kind == KILN_ARG_ARRAY)
            return kiln__reject("KILN_FILL takes a number or a KILN_VALUE, not an array");
        return (*fill = kiln__call_operand(call, &boundary->fill, window->type, "KILN_FILL's value")) != NULL;
    }
    return boundary->kind != KILN_BOUNDARY_FUNCTION || read_boundary_function(call, boundary, window, fill);
}

static kiln__node *window_of(kiln__call *call, kiln__node *a, const kiln__head_param *param,
                             const kiln_boundary *boundary) {
    if (!boundary)
        return kiln__reject("it is a window, which only kiln_stencil fills");
    if (a->form.rank < param->rank)
        return kiln__reject("its window has %d axes, but the input is %s", param->rank,
                            kiln__form_label(&a->form).text);
    kiln__form window = kiln__form_like(&a->form, KILN__WINDOW);
    window.axis = (int16_t)param->rank;
    int64_t size = 1;
    for (int axis = 0, first = window.rank - param->rank; axis < window.rank; axis++) {
        int extent = axis < first ? 1 : param->window[axis - first];
        if (extent < 1 || extent % 2 == 0)
            return kiln__reject("a window needs a centre, so its extents must be odd, not %d", extent);
        if ((size *= extent) > MAX_WINDOW)
            return kiln__reject("a window may hold at most %d elements", MAX_WINDOW);
        window.order[axis] = (int16_t)extent;
    }
    kiln__node *fill = NULL;
    if (!read_boundary(call, boundary, &window, &fill))
        return NULL;
    return kiln__make(&call->builder, &window, fill ? 2 : 1, (kiln__node *[]){a, fill});
}

/* ---- Parameters ---- */

static kiln__node *read_input(kiln__call *call, const kiln_arg *arg, const kiln__type *type,
                              kiln__node **mask) {
    kiln_array *a = kiln__array_in(arg);
    if (!a)
        return kiln__call_operand(call, arg, type, "its input");
    return mask ? look_through_filter(call, a, mask) : kiln__call_array(call, a);
}

static kiln__node *fit_parameter(kiln__call *call, const kiln__parameter *param, kiln__node *input,
                                 const kiln_boundary *boundary) {
    if (!input)
        return NULL;
    if (input->form.type->same != param->type->same)
        return kiln__reject("it is %s, but the array is %s", param->type->name,
                            kiln__form_label(&input->form).text);
    if (param->head->passing == KILN__BY_VIEW && param->head->rank != input->form.rank)
        return kiln__reject("it is a kiln_view of rank %d, but the input is %s", param->head->rank,
                            kiln__form_label(&input->form).text);
    return param->head->passing == KILN__BY_WINDOW ? window_of(call, input, param->head, boundary) : input;
}

static kiln__node *apply_builtin(kiln__call *call, const kiln__function *fn, size_t count,
                                 const kiln_arg *args, kiln__node **mask) {
    if (count != 2)
        return kiln__reject("the built-in %s takes two inputs, not %zu", fn->label, count);
    const kiln_array *typed = kiln__array_in(&args[0]) ? kiln__array_in(&args[0]) : kiln__array_in(&args[1]);
    const kiln__type *type = typed->node->form.type;
    kiln__node *a = read_input(call, &args[0], type, mask),
               *b = a ? read_input(call, &args[1], type, mask) : NULL;
    if (b && a->form.type->same != b->form.type->same)
        return kiln__reject("the built-in %s needs one element type, but has %s and %s; use kiln_cast",
                            fn->label, kiln__form_label(&a->form).text, kiln__form_label(&b->form).text);
    return b && kiln__builtin_accepts(fn, type) ? kiln__apply(&call->builder, fn, type, KILN__NODES(a, b))
                                                : NULL;
}

static kiln__node *apply_definition(kiln__call *call, const kiln__function *fn, size_t given,
                                    kiln__node *const *nodes, size_t count, const kiln_arg *args,
                                    const kiln_boundary *boundary, kiln__node **mask) {
    kiln__node *inputs[KILN__MAX_INPUTS];
    for (size_t i = 0; i < given + count; i++) {
        const kiln__parameter *param = &fn->params[i];
        const kiln_arg *arg = i < given ? NULL : &args[i - given];
        const kiln_boundary *own = arg && arg->kind == KILN_ARG_BOUNDED && boundary
                                       ? &((const kiln_bounded *)arg->as.pointer)->boundary
                                       : boundary;
        inputs[i] =
            fit_parameter(call, param, i < given ? nodes[i] : read_input(call, arg, param->type, mask), own);
        if (inputs[i])
            continue;
        if (kiln__last_status() == KILN_ERROR_ARGUMENT)
            kiln__reject("parameter %zu%s%s%s of %s: %s", i + 1, *param->head->name ? " (" : "",
                         param->head->name, *param->head->name ? ")" : "", fn->label, kiln_error());
        return NULL;
    }
    return kiln__apply(&call->builder, fn, fn->result, (int)(given + count), inputs);
}

kiln__node *kiln__call_apply(kiln__call *call, const kiln__function *fn, size_t given,
                             kiln__node *const *nodes, size_t count, const kiln_arg *args,
                             const kiln_boundary *boundary) {
    if (!fn)
        return NULL;
    for (size_t i = 0; i < given; i++)
        if (!nodes[i])
            return NULL;
    if (fn->functor && given)
        return kiln__reject("it needs a function's definition, not the built-in %s", fn->label);
    if (!fn->functor && (size_t)fn->head.param_count != given + count)
        return kiln__reject("%s has %d parameter%s, but is given %zu", fn->label, fn->head.param_count,
                            fn->head.param_count == 1 ? "" : "s", given + count);
    if (given + count > KILN__MAX_INPUTS)
        return kiln__reject("%s is given %zu inputs, and the most is %d", fn->label, given + count,
                            KILN__MAX_INPUTS);
    kiln__node *mask = NULL, **filtered = !given && !boundary && common_mask(fn, count, args) ? &mask : NULL;
    kiln__node *result = fn->functor
                             ? apply_builtin(call, fn, count, args, filtered)
                             : apply_definition(call, fn, given, nodes, count, args, boundary, filtered);
    return mask ? kiln__compact(&call->builder, result, mask) : result;
}

/* ---- The calls ---- */

kiln_array *kiln_map_v(const char *fn, size_t count, const kiln_arg *inputs) {
    kiln__call call;
    if (!kiln__call_on_args(&call, "kiln_map", count, inputs))
        return NULL;
    return kiln__call_give(
        &call, kiln__call_apply(&call, kiln__call_function(&call, fn), 0, NULL, count, inputs, NULL));
}

static bool takes_pointer_for_window(const kiln__function *fn) {
    int count = fn->functor ? 0 : fn->head.param_count;
    for (int i = 0; i < count; i++)
        if (fn->params[i].head->passing == KILN__BY_WINDOW)
            return false;
    return count > 0 && fn->params[0].head->passing == KILN__BY_POINTER;
}

kiln_array *kiln_stencil_v(const char *fn, const kiln_boundary *boundary, size_t count,
                           const kiln_arg *inputs) {
    kiln__call call;
    if (!kiln__call_on_args(&call, "kiln_stencil", count, inputs))
        return NULL;
    if (!boundary)
        return kiln__call_give(&call, kiln__reject("the boundary is NULL"));
    const kiln__function *found = kiln__call_function(&call, fn);
    if (found && takes_pointer_for_window(found))
        return kiln__call_give(
            &call,
            kiln__reject("%s takes no window; give one its extents, as in const float w[3]", found->label));
    return kiln__call_give(&call, kiln__call_apply(&call, found, 0, NULL, count, inputs, boundary));
}

static kiln__node *generate(kiln__call *call, const kiln_shape *shape, const char *text, size_t count,
                            const kiln_arg *inputs) {
    kiln__form form;
    const kiln__function *fn = kiln__shape_read(shape, &form) ? kiln__call_function(call, text) : NULL;
    if (!fn)
        return NULL;
    if (fn->functor || (size_t)fn->head.param_count != (size_t)form.rank + count)
        return kiln__reject("%s must take %d int64_t %s%s", fn->label, form.rank,
                            form.rank == 1 ? "index" : "indices",
                            count ? ", and then one parameter for each input" : "");
    kiln__node *indices[KILN_MAX_RANK];
    for (int axis = 0; axis < form.rank; axis++) {
        if (!holds_indices(fn, axis, form.dims[axis]))
            return NULL;
        indices[axis] = kiln__index_along(&call->builder, fn->params[axis].type, &form, axis);
    }
    kiln__node *result = kiln__call_apply(call, fn, (size_t)form.rank, indices, count, inputs, NULL);
    if (result && is_pending_filter(result))
        return kiln__reject("a filter does not broadcast to a single value");
    return kiln__broadcast(&call->builder, result, &form);
}

kiln_array *kiln_generate_v(kiln_device *dev, const kiln_shape *shape, const char *fn, size_t count,
                            const kiln_arg *inputs) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_generate", dev, count, inputs))
        return NULL;
    return kiln__call_give(&call, generate(&call, shape, fn, count, inputs));
}

static const kiln__field *find_field(const kiln__type *type, kiln__span name) {
    kiln__text names = {0};
    for (size_t i = 0; i < type->field_count; i++) {
        if (kiln__span_is(name, type->fields[i].name) && type->fields[i].type)
            return &type->fields[i];
    }
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].type)
            kiln__text_printf(&names, "%s%s", names.length ? ", " : "", type->fields[i].name);
    kiln__reject("%s has no field \"%.*s\" that an array can hold; it has %s", type->name, KILN__SPAN(name),
                 names.length ? kiln__text_string(&names) : "none");
    kiln__text_free(&names);
    return NULL;
}

static kiln__node *follow_path(kiln__builder *builder, kiln__node *node, const char *path) {
    while (node) {
        kiln__span name = {path, strcspn(path, ".")};
        const kiln__field *field = find_field(node->form.type, name);
        node = field ? kiln__field_of(builder, node, field) : NULL;
        if (!path[name.length])
            break;
        path += name.length + 1;
    }
    return node;
}

kiln_array *kiln_field(kiln_array *a, const char *name) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_field", a))
        return NULL;
    if (!name)
        return kiln__call_give(&call, kiln__reject("the name is NULL"));
    kiln__node *mask = NULL, *field = follow_path(&call.builder, look_through_filter(&call, a, &mask), name);
    if (field && mask)
        field = field->form.rank == 1 ? kiln__compact(&call.builder, field, mask)
                                      : follow_path(&call.builder, kiln__call_array(&call, a), name);
    return kiln__call_give_view(&call, field);
}

kiln_array *kiln_cast(kiln_array *a, const char *type) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_cast", a))
        return NULL;
    const kiln__type *to = kiln__call_type(&call, type);
    kiln__node *mask = NULL,
               *cast = to ? kiln__cast(&call.builder, look_through_filter(&call, a, &mask), to) : NULL;
    return kiln__call_give(&call, mask ? kiln__compact(&call.builder, cast, mask) : cast);
}

kiln_array *kiln_copy(kiln_array *a) {
    kiln__call call;
    return KILN__CALL_ON(&call, "kiln_copy", a) ? kiln__call_give(&call, a->node) : NULL;
}

#include "array/calls/call.h"

#include "runtime/foreign.h"

#include <string.h>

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
        kiln__fail(KILN_ERROR_ARGUMENT, "%s: %s", name, kiln__handle_fate(a));
        return false;
    }
    return begin(call, name, a ? a->dev : NULL);
}

static inline bool is_usable(kiln__call *call, kiln_array *a, bool traced) {
    const char *objection = kiln__handle_objection(a, call->dev);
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

bool kiln__call_nodes(kiln__call *call, size_t count, kiln_array *const *arrays) {
    for (size_t i = 0; i < count; i++)
        if (!kiln__call_node(call, arrays[i]))
            return false;
    return true;
}

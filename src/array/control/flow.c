/* Repeat, while and if, as calls of a function on the host. The device takes over where steering.c can. */
#include "array/control/steering.h"

#include "array/calls/bindings.h"
#include "array/calls/home.h"

#include <inttypes.h>

/* A repeat traces this many turns as one, so that they fuse and share a launch. Stencil passes divide it. */
enum { TURNS_TOGETHER = 24 };

/* A longer repeat does not become part of a body's trace. */
enum { MOST_TURNS_INLINED = 240 };

typedef struct flow {
    const char *name;
    kiln_function *function;
    size_t count;
    const kiln_arg *args;
} flow;

static kiln_status check_state(const flow *fl) {
    size_t count = fl->function->output_count;
    if (count > fl->count)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "the function's %zu outputs are the next state, but it has only %zu inputs", count,
                          fl->count);
    for (size_t i = 0; i < count; i++) {
        const kiln_array *a = fl->args[i].kind == KILN_ARG_ARRAY ? fl->args[i].as.array : NULL;
        const char *objection = !a           ? "is not an array"
                                : a->view    ? "is a view, whose parent would not change; pass a kiln_copy"
                                : a->borrows ? "is borrowed; call kiln_return first"
                                : a->home && a->home->read_only ? "wraps read-only memory; pass a kiln_copy"
                                                                : NULL;
        for (size_t k = i + 1; k < fl->count && !objection; k++)
            if (kiln__array_in(&fl->args[k]) == a)
                objection = "is passed twice; pass a kiln_copy";
        if (objection)
            return kiln__fail(KILN_ERROR_ARGUMENT, "input %zu is part of the state, but %s", i + 1,
                              objection);
    }
    return KILN_OK;
}

/* A turn makes arrays of them, so a trace that took them as numbers would serve only once. */
static kiln_status store_numbers(kiln__call *call, const flow *fl) {
    for (size_t i = 0; i < fl->function->output_count && !kiln__is_traced(call->builder.graph); i++) {
        kiln_array *a = fl->args[i].as.array;
        if (a->node->form.op == KILN__SCALAR && kiln__call_compute(call, kiln__call_node(call, a)) != KILN_OK)
            return kiln__last_status();
    }
    return KILN_OK;
}

static bool begin(kiln__call *call, const flow *fl) {
    if (!kiln__call_on_function(call, fl->name, fl->function, fl->count, fl->args))
        return false;
    if (check_state(fl) != KILN_OK || store_numbers(call, fl) != KILN_OK) {
        kiln__call_end(call, kiln__last_status());
        return false;
    }
    /* Wrapped state is written once, at the end. */
    for (size_t i = 0; i < fl->function->output_count; i++)
        if (fl->args[i].as.array->home)
            fl->args[i].as.array->home->away = true;
    return true;
}

/* After a failure the state is that of an earlier whole turn, and its next read tells of the failure. Without
 * a function, any of the arrays may be state. */
static kiln_status fail(const flow *fl) {
    kiln__failure *failure = kiln__failure_save();
    kiln_device *dev = fl->function ? fl->function->dev : NULL;
    size_t count = dev && fl->function->output_count < fl->count ? fl->function->output_count : fl->count;
    for (size_t i = 0; i < count && fl->args; i++)
        if (!dev && kiln__array_in(&fl->args[i]))
            dev = kiln__array_in(&fl->args[i])->dev;
    kiln__call call;
    if (dev && fl->args && kiln__call_on_device(&call, fl->name, dev, 0, NULL)) {
        kiln__verdict *refusal = kiln__verdict_failed(&call.evaluator->graph.verdicts, false);
        for (size_t i = 0; i < count && refusal; i++) {
            kiln_array *a = kiln__array_in(&fl->args[i]);
            if (a && a->dev == dev)
                kiln__mark_refused(&call, a, refusal);
        }
        kiln__verdict_release(refusal);
        kiln__call_end(&call, KILN_OK);
    }
    kiln__watch_disturb();
    kiln_status status = kiln__failure_raise(failure);
    kiln__failure_release(failure);
    return status;
}

static kiln_status end(kiln__call *call, const flow *fl, kiln_status status) {
    for (size_t i = 0; i < fl->function->output_count; i++)
        if (fl->args[i].as.array->home && kiln__home_settle(call, fl->args[i].as.array) != KILN_OK)
            status = kiln__last_status();
    return kiln__call_end(call, status) == KILN_OK ? KILN_OK : fail(fl);
}

static kiln_status take_turns(kiln__call *call, kiln_function *f, const kiln_arg *args, int turns,
                              bool apart) {
    kiln__application use = {.function = f, .turns = turns, .apart = apart};
    kiln_status status = kiln__application_read(call, &use, args);
    if (status == KILN_OK && (status = kiln__application_run(call, &use)) == KILN_OK)
        kiln__state_write(&use, args);
    kiln__builder_end(&call->builder);
    return status;
}

static kiln__node *condition_of(kiln__call *call, kiln_array *a) {
    kiln__node *node = kiln__call_node(call, a);
    if (node && (node->form.rank != 0 || node->form.type->kind != KILN__BOOL))
        return kiln__reject("the condition must be bool[], one value, but is %s",
                            kiln__form_label(&node->form).text);
    return node;
}

kiln_status kiln_repeat_v(int64_t turns, kiln_function *f, size_t count, const kiln_arg *inputs) {
    const flow fl = {"kiln_repeat", f, count, inputs};
    kiln__call call;
    if (!begin(&call, &fl))
        return fail(&fl);
    kiln_status status = KILN_OK;
    if (turns < 0)
        status = kiln__fail(KILN_ERROR_ARGUMENT, "the count of turns is negative: %" PRId64, turns);
    if (turns > MOST_TURNS_INLINED)
        kiln__watch_disturb();
    while (turns > 0 && status == KILN_OK) {
        int together = turns >= TURNS_TOGETHER ? TURNS_TOGETHER : 1;
        status = take_turns(&call, f, inputs, together, false);
        turns -= together;
    }
    return end(&call, &fl, status);
}

static kiln_status run_while(kiln__call *call, kiln_function *f, const kiln_arg *args) {
    bool steers = kiln__can_steer(call->dev), done = false, going = false;
    for (;;) {
        kiln_status status = condition_of(call, args[0].as.array) ? KILN_OK : kiln__last_status();
        if (status == KILN_OK && steers)
            status = kiln__steer_while(call, f, args, &done);
        if (status != KILN_OK || done)
            return status;
        /* All of a turn's outputs share one verdict, so this also stops at a fault elsewhere in the state. */
        kiln__application use = {.function = f};
        if ((status = kiln__application_read(call, &use, args)) != KILN_OK ||
            (status = kiln__application_ready(call, &use)) != KILN_OK ||
            (status = kiln__call_read(call, use.inputs[0], &going)) != KILN_OK || !going ||
            (status = take_turns(call, f, args, 1, steers)) != KILN_OK)
            return status;
    }
}

kiln_status kiln_while_v(kiln_function *f, size_t count, const kiln_arg *inputs) {
    const flow fl = {"kiln_while", f, count, inputs};
    kiln__call call;
    return begin(&call, &fl) ? end(&call, &fl, run_while(&call, f, inputs)) : fail(&fl);
}

static kiln_status run_if(kiln__call *call, kiln_array *condition, kiln_function *f, kiln_function *other,
                          const kiln_arg *args) {
    if (!condition)
        return kiln__fail_null(call->name);
    const char *objection = kiln__handle_objection(condition, call->dev);
    if (objection)
        return kiln__fail(KILN_ERROR_ARGUMENT, "the condition: %s", objection);
    if (other && (other->dev != f->dev || other->input_count != f->input_count ||
                  other->output_count != f->output_count))
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "the two functions must have the same device and counts of inputs and outputs");
    kiln__node *node = condition_of(call, condition);
    kiln_status status = node ? KILN_OK : kiln__last_status();
    bool done = false, holds = false;
    if (status == KILN_OK && kiln__can_steer(call->dev))
        status = kiln__steer_if(call, node, f, other, args, &done);
    if (status != KILN_OK || done || (status = kiln__call_read(call, node, &holds)) != KILN_OK)
        return status;
    kiln_function *chosen = holds ? f : other;
    return chosen ? take_turns(call, chosen, args, 1, false) : KILN_OK;
}

kiln_status kiln_if_v(kiln_array *condition, kiln_function *f, size_t count, const kiln_arg *inputs) {
    const flow fl = {"kiln_if", f, count, inputs};
    kiln__call call;
    return begin(&call, &fl) ? end(&call, &fl, run_if(&call, condition, f, NULL, inputs)) : fail(&fl);
}

kiln_status kiln_if_else_v(kiln_array *condition, kiln_function *f, kiln_function *other, size_t count,
                           const kiln_arg *inputs) {
    const flow fl = {"kiln_if_else", f, count, inputs};
    kiln__call call;
    if (!begin(&call, &fl))
        return fail(&fl);
    return end(&call, &fl, other ? run_if(&call, condition, f, other, inputs) : kiln__fail_null(fl.name));
}

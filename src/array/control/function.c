/* Running bodies, and the public calls on functions. */
#include "array/control/function.h"

#include "array/control/control.h"

#include <stdlib.h>
#include <string.h>

kiln_function *kiln_function_new(kiln_device *dev, kiln_body *body, void *user, size_t inputs,
                                 size_t outputs) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_function_new", dev, 0, NULL))
        return NULL;
    kiln_function *f = NULL;
    if (!body) {
        kiln__reject("the body is NULL");
    } else if (inputs > KILN__MAX_ARITY || outputs == 0 || outputs > KILN__MAX_ARITY) {
        kiln__reject("a function has up to %d inputs and 1 to %d outputs, not %zu and %zu", KILN__MAX_ARITY,
                     KILN__MAX_ARITY, inputs, outputs);
    } else if ((f = malloc(sizeof *f))) {
        *f = (kiln_function){
            .dev = dev, .body = body, .user = user, .input_count = inputs, .output_count = outputs};
        kiln__chain_add(&dev->arrays->functions, &f->link);
    } else {
        kiln__fail_memory();
    }
    kiln__call_end(&call, f ? KILN_OK : kiln__last_status());
    return f;
}

void kiln_function_release(kiln_function *f) {
    kiln__call call;
    if (!f || kiln__device_inherited(f->dev) ||
        !kiln__call_on_device(&call, "kiln_function_release", f->dev, 0, NULL))
        return;
    kiln__take_order(call.evaluator);
    kiln__traces_free(f);
    kiln__unlock(&call.evaluator->order);
    kiln__chain_remove(&call.dev->arrays->functions, &f->link);
    free(f);
    kiln__call_end(&call, KILN_OK);
}

void kiln__functions_close(kiln__arrays *arrays) {
    for (kiln_function *f; (f = kiln__chain_take(&arrays->functions));) {
        kiln__traces_free(f);
        free(f);
    }
    kiln_program_release(arrays->steering);
}

/* ---- Inputs ---- */

bool kiln__call_on_function(kiln__call *call, const char *name, kiln_function *f, size_t count,
                            const kiln_arg *args) {
    if (!kiln__call_on_device(call, name, f ? f->dev : NULL, count, args) || !f)
        return false;
    if (count != f->input_count)
        kiln__call_end(call, kiln__fail(KILN_ERROR_ARGUMENT, "the function takes %zu input%s, but got %zu",
                                        f->input_count, f->input_count == 1 ? "" : "s", count));
    return count == f->input_count;
}

static kiln__node *read_input(kiln__call *call, const kiln_arg *arg, size_t position) {
    if (arg->kind == KILN_ARG_ARRAY)
        return kiln__call_array(call, arg->as.array);
    if (arg->kind < KILN_ARG_SIGNED || arg->kind > KILN_ARG_REAL)
        return kiln__reject("input %zu must be an array or a number; kiln_full makes an array of a struct",
                            position + 1);
    kiln__kind kind = arg->kind == KILN_ARG_REAL     ? KILN__REAL
                      : arg->kind == KILN_ARG_SIGNED ? KILN__SIGNED
                                                     : KILN__UNSIGNED;
    size_t size = arg->size == 1 || arg->size == 2 || arg->size == 4 ? arg->size : 8;
    return kiln__scalar(&call->builder,
                        kiln__type_arithmetic(kind, kind == KILN__REAL && size < 4 ? 8 : size), arg);
}

kiln_status kiln__application_read(kiln__call *call, kiln__application *use, const kiln_arg *args) {
    for (size_t i = 0; i < use->function->input_count; i++)
        if (!(use->inputs[i] = read_input(call, &args[i], i)))
            return kiln__last_status();
    return KILN_OK;
}

kiln_status kiln__application_ready(kiln__call *call, const kiln__application *use) {
    kiln__node *arrays[KILN__MAX_ARITY];
    size_t count = 0;
    for (size_t i = 0; i < use->function->input_count; i++)
        if (use->inputs[i]->form.op != KILN__SCALAR)
            arrays[count++] = use->inputs[i];
    kiln__graph *graph = &call->evaluator->graph;
    kiln_status status = kiln__compute(call->evaluator, count, arrays);
    return status ? status : kiln__verdicts_make_room(call->dev, &graph->verdicts, &graph->lock);
}

/* A node with the input's value that equals no other, so that nothing in the trace rests on that value. */
static kiln__node *placeholder_for(kiln__call *call, const kiln__node *input) {
    kiln__form form = kiln__form_like(&input->form, KILN__STORED);
    if (input->form.op == KILN__SCALAR) {
        kiln_arg value = kiln__arg(KILN_ARG_VALUE, form.type->size, input->inputs);
        kiln__node *scalar = kiln__scalar(&call->builder, form.type, &value);
        if (scalar)
            scalar->placeholder = true;
        form.op = KILN__BROADCAST;
        return kiln__make(&call->builder, &form, 1, &scalar);
    }
    kiln__node *placeholder = kiln__make(&call->builder, &form, 0, NULL);
    if (placeholder && input->buffer) {
        kiln__node_store(call->builder.graph, placeholder, kiln__buffer_retain(input->buffer), input->offset,
                         false);
        placeholder->verdict = kiln__verdict_retain(input->verdict);
    }
    return placeholder;
}

/* ---- Bodies ---- */

/* Without the lock. The references go to `nodes`. */
static kiln_status take_outputs(const char *name, const kiln_function *f, kiln_array *const *outputs,
                                kiln__node **nodes) {
    for (size_t i = 0; i < f->output_count; i++)
        if (!outputs[i])
            return *kiln_error() ? kiln__last_status()
                                 : kiln__fail(KILN_ERROR_ARGUMENT, "the body left output %zu NULL", i + 1);
    kiln_arg args[KILN__MAX_ARITY];
    for (size_t i = 0; i < f->output_count; i++)
        args[i] = kiln__tag_array(outputs[i]);
    kiln__call call;
    if (!kiln__call_on_device(&call, name, f->dev, f->output_count, args))
        return kiln__last_status();
    for (size_t i = 0; i < f->output_count; i++)
        nodes[i] = kiln__node_retain(outputs[i]->node);
    return kiln__call_end(&call, KILN_OK);
}

/* The outputs are new references, or NULLs after a failure. */
static kiln_status run_body(kiln__call *call, const kiln_function *f, kiln__node *const *inputs,
                            kiln__node **outputs) {
    kiln_array *given[KILN__MAX_ARITY], *made[KILN__MAX_ARITY] = {0};
    memset(outputs, 0, f->output_count * sizeof(kiln__node *));
    kiln__call_unlock(call);
    kiln_scope *scope = kiln_scope_begin(f->dev);
    kiln__call_lock(call);
    bool ready = scope != NULL;
    for (size_t i = 0; i < f->input_count && ready; i++)
        ready = (given[i] = kiln__handle_new(f->dev, inputs[i])) != NULL;
    kiln__call_unlock(call);
    if (ready)
        f->body(f->user, given, made);
    kiln_status status = ready ? take_outputs(call->name, f, made, outputs) : kiln__last_status();
    if (scope)
        kiln_scope_end(scope);
    kiln__call_lock(call);
    return status;
}

static void release_all(kiln__call *call, size_t count, kiln__node *const *nodes) {
    for (size_t i = 0; i < count; i++)
        kiln__node_release(call->builder.graph, nodes[i]);
}

/* Once it is not being traced, each turn is evaluated, so that a body that reads computes nothing twice. */
static kiln_status run_turns(kiln__call *call, kiln__application *use) {
    const kiln_function *f = use->function;
    size_t count = f->output_count;
    kiln__node *inputs[KILN__MAX_ARITY], **outputs = use->outputs;
    memcpy(inputs, use->inputs, sizeof inputs);
    kiln_status status = run_body(call, f, inputs, outputs);
    for (int turn = 1; turn < use->turns && status == KILN_OK; turn++) {
        if (!kiln__is_traced(call->builder.graph) &&
            (status = kiln__compute(call->evaluator, count, outputs)) != KILN_OK)
            break;
        memcpy(inputs, outputs, count * sizeof(kiln__node *));
        status = run_body(call, f, inputs, outputs);
        release_all(call, count, inputs);
    }
    for (size_t i = 0; i < count; i++)
        if (outputs[i] && !kiln__hold(&call->builder, outputs[i]))
            status = KILN_ERROR_MEMORY;
    return status;
}

static kiln_status run_trace(kiln__call *call, const kiln__trace *trace, kiln__application *use) {
    kiln_status status = kiln__trace_run(call, trace, use, NULL, false);
    if (status != KILN_ERROR_MEMORY)
        return status;
    kiln__give_memory_back(call->evaluator);
    return kiln__trace_run(call, trace, use, NULL, false);
}

static kiln_status watch_body(kiln__call *call, kiln__application *traced, kiln__watch *watch) {
    for (size_t i = 0; i < traced->function->input_count; i++)
        if (!(traced->inputs[i] = placeholder_for(call, traced->inputs[i])))
            return kiln__last_status();
    kiln__watch *outer = kiln__watching;
    kiln__watching = watch;
    kiln_status status = run_turns(call, traced);
    kiln__watching = outer;
    return status;
}

static kiln_status trace_and_run(kiln__call *call, kiln__application *use) {
    kiln__graph *graph = call->builder.graph;
    kiln__application traced = *use;
    kiln__watch watch = {.graph = graph, .start = graph->serial};
    kiln__trace *trace = NULL;
    kiln_status status = watch_body(call, &traced, &watch);
    if (status == KILN_OK && !watch.disturbed &&
        (status = kiln__captures_evaluate(call, &watch)) == KILN_OK) {
        kiln__take_order(call->evaluator);
        status = kiln__trace_new(call, use, &traced, &watch, &trace);
        if (trace)
            status = run_trace(call, trace, use);
        kiln__unlock(&call->evaluator->order);
    }
    kiln__captures_free(graph, &watch.captures);
    if (status != KILN_OK || trace)
        return status;
    memcpy(use->outputs, traced.outputs, sizeof use->outputs);
    return kiln__compute(call->evaluator, use->function->output_count, use->outputs);
}

kiln_status kiln__application_run(kiln__call *call, kiln__application *use) {
    /* Inside a body that is being traced, it becomes part of that trace. */
    if (kiln__is_traced(call->builder.graph))
        return run_turns(call, use);
    kiln_status status = kiln__application_ready(call, use);
    if (status != KILN_OK)
        return status;
    kiln__take_order(call->evaluator);
    const kiln__trace *trace = kiln__trace_find(call, use);
    if (trace)
        status = run_trace(call, trace, use);
    kiln__unlock(&call->evaluator->order);
    return trace ? status : trace_and_run(call, use);
}

static kiln_status give_outputs(kiln__call *call, const kiln__application *use, kiln_array **handles) {
    for (size_t i = 0; i < use->function->output_count; i++)
        if (!(handles[i] = kiln__handle_new(call->dev, use->outputs[i])))
            return KILN_ERROR_MEMORY;
    return KILN_OK;
}

static kiln_status call_function(kiln_function *f, kiln_array **outputs, size_t count,
                                 const kiln_arg *inputs) {
    kiln__call call;
    if (!kiln__call_on_function(&call, "kiln_call", f, count, inputs))
        return kiln__last_status();
    kiln__application use = {.function = f, .turns = 1};
    kiln_status status = outputs ? kiln__application_read(&call, &use, inputs)
                                 : kiln__fail(KILN_ERROR_ARGUMENT, "the list of outputs is NULL");
    if (outputs && status == KILN_OK && (status = kiln__application_run(&call, &use)) == KILN_OK)
        status = give_outputs(&call, &use, outputs);
    return kiln__call_end(&call, status);
}

kiln_status kiln_call_v(kiln_function *f, kiln_array **outputs, size_t count, const kiln_arg *inputs) {
    size_t output_count = f && outputs ? f->output_count : 0;
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = NULL;
    kiln_status status = call_function(f, outputs, count, inputs);
    for (size_t i = 0; i < output_count && status != KILN_OK; i++) {
        kiln_release(outputs[i]);
        outputs[i] = NULL;
    }
    return status;
}

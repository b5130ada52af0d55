/* Functions. A body runs on placeholders that carry the real inputs' values. If it only builds lazy arrays,
 * the walk from its outputs is frozen as a trace, and later calls put their own nodes in its leaves and run
 * its schedule. If it does more, it has simply computed this call's result.
 *
 * These calls need the graph's lock. The evaluator's `order` guards the traces. */
#ifndef KILN_ARRAY_CONTROL_FUNCTION_H
#define KILN_ARRAY_CONTROL_FUNCTION_H

#include "array/calls/call.h"

enum { KILN__MAX_ARITY = 64, KILN__NOWHERE = -1 };

struct kiln_function {
    kiln__link link;
    kiln_device *dev;
    kiln_body *body;
    void *user;
    size_t input_count, output_count;
    kiln__chain traces; /* by use */
};

/* One use of a function. The call's builder holds the nodes, and a number's is a scalar. */
typedef struct kiln__application {
    kiln_function *function;
    int turns;  /* each feeds its outputs to the next as its first inputs */
    bool apart; /* an output shares no memory with an input in another place */
    kiln__node *inputs[KILN__MAX_ARITY], *outputs[KILN__MAX_ARITY];
} kiln__application;

/* It is computed at a visit, or is an input passed on, or else is empty. */
typedef struct kiln__traced_output {
    kiln__form form;
    int visit, input;
} kiln__traced_output;

typedef struct kiln__trace {
    kiln__link link;
    kiln__digest key;  /* of the application */
    kiln__digest plan; /* the walk's key */
    int visit_count;
    kiln__visit *visits; /* a constant's holds its node; the others have none */
    kiln__text captures;
    int input_visits[KILN__MAX_ARITY];
    kiln__traced_output outputs[];
} kiln__trace;

/* ---- function.c ---- */

bool kiln__call_on_function(kiln__call *call, const char *name, kiln_function *f, size_t count,
                            const kiln_arg *args);

/* Fills in the inputs. */
kiln_status kiln__application_read(kiln__call *call, kiln__application *use, const kiln_arg *args);

/* Evaluates the inputs, and gets ready for a run. */
kiln_status kiln__application_ready(kiln__call *call, const kiln__application *use);

/* Fills in the outputs. */
kiln_status kiln__application_run(kiln__call *call, kiln__application *use);

/* ---- trace.c. All but the first two need `order`. ---- */

void kiln__captures_free(kiln__graph *graph, kiln__text *captures);

/* Evaluates what a body took from outside, so that calls do not compute it again and again. */
kiln_status kiln__captures_evaluate(kiln__call *call, const kiln__watch *watch);

/* NULL, with no failure, if there is none that is up to date. */
kiln__trace *kiln__trace_find(kiln__call *call, const kiln__application *use);

/* From what the body made of the placeholders. It leaves `*made` NULL if that rests on values that a later
 * call would lack. */
kiln_status kiln__trace_new(kiln__call *call, const kiln__application *use, const kiln__application *traced,
                            kiln__watch *watch, kiln__trace **made);

/* The `launcher` may be NULL. If it `overwrites`, it writes each input whose output is computed. */
kiln_status kiln__trace_run(kiln__call *call, const kiln__trace *trace, kiln__application *use,
                            const kiln__launcher *launcher, bool overwrites);

void kiln__traces_free(kiln_function *f);

#endif

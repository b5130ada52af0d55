/* Making, finding and running traces. A trace names its schedule by key, and is made again if the device has
 * forgotten that, or if a handle that the body captured has been given another value. */
#include "array/control/function.h"

#include "runtime/definitions.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TRACES = 32 };

static kiln__capture *first_capture(const kiln__text *captures) { return (kiln__capture *)captures->data; }
static size_t capture_count(const kiln__text *captures) { return captures->length / sizeof(kiln__capture); }

void kiln__captures_free(kiln__graph *graph, kiln__text *captures) {
    for (size_t i = 0; i < capture_count(captures); i++)
        kiln__node_release(graph, first_capture(captures)[i].node);
    kiln__text_free(captures);
}

kiln_status kiln__captures_evaluate(kiln__call *call, const kiln__watch *watch) {
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < capture_count(&watch->captures) && status == KILN_OK; i++) {
        kiln__node *node = first_capture(&watch->captures)[i].node;
        while (node->form.op >= KILN__RESHAPE && node->form.op <= KILN__ROLL)
            node = node->inputs[0];
        if (node->form.op == KILN__SCALAR || node->form.op == KILN__POSITION)
            continue;
        status = kiln__call_settle(call, kiln__hold(&call->builder, kiln__node_retain(node)));
    }
    return status;
}

/* ---- The table ---- */

static void forget(kiln_function *f, kiln__trace *trace) {
    kiln__graph *graph = &f->dev->arrays->evaluator.graph;
    kiln__chain_remove(&f->traces, &trace->link);
    for (int i = 0; i < trace->visit_count; i++)
        kiln__node_release(graph, trace->visits[i].node);
    kiln__captures_free(graph, &trace->captures);
    free(trace);
}

void kiln__traces_free(kiln_function *f) {
    for (kiln__link *link = f->traces.newest, *older; link; link = older) {
        older = link->older;
        forget(f, (kiln__trace *)link);
    }
}

static kiln__digest key_of(const kiln__application *use) {
    uint64_t words[1 + KILN__MAX_ARITY * (2 + KILN_MAX_RANK)], *next = words;
    *next++ =
        (uint64_t)kiln__definitions_epoch(use->function->dev) << 32 | (uint64_t)use->turns << 1 | use->apart;
    for (size_t i = 0; i < use->function->input_count; i++) {
        const kiln__node *node = use->inputs[i];
        *next++ = (uintptr_t)node->form.type;
        *next++ = (uint64_t)node->form.op << 16 | (uint64_t)kiln__node_alignment(node) << 8 |
                  (uint64_t)node->form.rank;
        for (int axis = 0; axis < node->form.rank; axis++)
            *next++ = (uint64_t)node->form.dims[axis];
    }
    return kiln__digest_of(words, (size_t)(next - words) * sizeof *words);
}

static bool is_current(kiln__evaluator *evaluator, const kiln__trace *trace) {
    const kiln__capture *captures = first_capture(&trace->captures);
    for (size_t i = 0; i < capture_count(&trace->captures); i++)
        if (captures[i].node->rewrites != captures[i].rewrites)
            return false;
    return !trace->visit_count || kiln__schedules_find(&evaluator->schedules, trace->plan);
}

kiln__trace *kiln__trace_find(kiln__call *call, const kiln__application *use) {
    kiln__chain *traces = &use->function->traces;
    kiln__digest key = key_of(use);
    kiln__link *link = traces->newest;
    while (link && !kiln__digest_equal(((kiln__trace *)link)->key, key))
        link = link->older;
    if (!link)
        return NULL;
    if (!is_current(call->evaluator, (kiln__trace *)link)) {
        forget(use->function, (kiln__trace *)link);
        return NULL;
    }
    kiln__chain_remove(traces, link);
    kiln__chain_add(traces, link);
    return (kiln__trace *)link;
}

/* ---- Making ---- */

static int place_among(kiln__node *const *nodes, size_t count, const kiln__node *node) {
    for (size_t i = 0; i < count; i++)
        if (nodes[i] == node)
            return (int)i;
    return KILN__NOWHERE;
}

static int input_passed_on(const kiln__application *traced, size_t output) {
    const kiln__node *node = traced->outputs[output];
    int input = place_among(traced->inputs, traced->function->input_count, node);
    bool shares = node->form.op == KILN__STORED && (!traced->apart || input == (int)output);
    return shares ? input : KILN__NOWHERE;
}

/* Each output that needs memory of its own gets a root of its own, which is a copy if need be. */
static bool choose_roots(kiln__call *call, const kiln__application *traced, uint64_t start,
                         kiln__node **roots, size_t *count) {
    for (size_t i = 0; i < traced->function->output_count; i++) {
        kiln__node *node = traced->outputs[i];
        if (node->size == 0 || input_passed_on(traced, i) != KILN__NOWHERE)
            continue;
        if (!kiln__node_lacks_length(node) &&
            (node->serial <= start || kiln__node_is_ready(node) || node->form.op == KILN__SCALAR ||
             place_among(roots, *count, node) != KILN__NOWHERE)) {
            kiln__form form = kiln__form_like(&node->form, KILN__RESHAPE);
            if (!(node = kiln__make(&call->builder, &form, 1, &node)))
                return false;
            kiln__node_unshare(call->builder.graph, node);
        }
        roots[(*count)++] = node;
    }
    return true;
}

static kiln_status walk_and_schedule(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots) {
    const kiln__walk_request request = {.root_count = count, .roots = roots, .frugal = true};
    for (;;) {
        kiln_status status = kiln__walk_run(&evaluator->walk, &request);
        if (status != KILN_OK || evaluator->walk.count == 0 ||
            kiln__schedules_find(&evaluator->schedules, evaluator->walk.key))
            return status;
        if ((status = kiln__prepare(evaluator)) != KILN_OK)
            return status;
    }
}

/* A number's placeholder stands over a scalar. */
static kiln__node *leaf_of(kiln__node *placeholder) {
    return placeholder->input_count ? placeholder->inputs[0] : placeholder;
}

static int visit_of(const kiln__walk *walk, const kiln__node *node) {
    return node->walk == walk->serial ? node->visit : KILN__NOWHERE;
}

/* Values that the body brought in or that got computed meanwhile might differ on the next call. */
static bool can_be_repeated(const kiln__walk *walk, const kiln__application *traced, uint64_t start,
                            size_t root_count, kiln__node *const *roots) {
    for (size_t i = 0; i < root_count; i++)
        if (kiln__node_is_ready(roots[i]))
            return false;
    for (const kiln__visit *visit = walk->visits; visit < walk->visits + walk->count; visit++) {
        const kiln__node *node = visit->node;
        bool placeholder = place_among(traced->inputs, traced->function->input_count, node) != KILN__NOWHERE;
        bool constant = node->form.op == KILN__STORED && (node->serial <= start || node->size == 0);
        if (visit->ready && (visit->donated || !(constant || (placeholder && node->form.op == KILN__STORED))))
            return false;
    }
    return true;
}

static void freeze_walk(kiln__trace *trace, const kiln__walk *walk, const kiln__application *traced) {
    trace->plan = walk->key;
    trace->visit_count = walk->count;
    for (int i = 0; i < walk->count; i++) {
        kiln__visit *visit = &trace->visits[i];
        *visit = walk->visits[i];
        if (!visit->ready && visit->node->form.op != KILN__SCALAR)
            visit->node = NULL;
    }
    for (size_t i = 0; i < traced->function->input_count; i++)
        if ((trace->input_visits[i] = visit_of(walk, leaf_of(traced->inputs[i]))) != KILN__NOWHERE)
            trace->visits[trace->input_visits[i]].node = NULL;
    for (int i = 0; i < walk->count; i++)
        if (trace->visits[i].node)
            kiln__node_retain(trace->visits[i].node);
}

static void describe_outputs(kiln__trace *trace, const kiln__application *traced, kiln__node *const *roots) {
    for (size_t i = 0; i < traced->function->output_count; i++) {
        const kiln__node *node = traced->outputs[i];
        kiln__traced_output *output = &trace->outputs[i];
        *output = (kiln__traced_output){node->form, KILN__NOWHERE, input_passed_on(traced, i)};
        if (node->size && output->input == KILN__NOWHERE)
            output->visit = (*roots++)->visit;
    }
}

kiln_status kiln__trace_new(kiln__call *call, const kiln__application *use, const kiln__application *traced,
                            kiln__watch *watch, kiln__trace **made) {
    kiln_function *f = use->function;
    const kiln__walk *walk = &call->evaluator->walk;
    kiln__node *roots[KILN__MAX_ARITY];
    size_t root_count = 0;
    *made = NULL;
    if (!choose_roots(call, traced, watch->start, roots, &root_count) ||
        walk_and_schedule(call->evaluator, root_count, roots) != KILN_OK)
        return kiln__last_status();
    if (!can_be_repeated(walk, traced, watch->start, root_count, roots))
        return KILN_OK;

    kiln__trace *trace = calloc(1, sizeof *trace + f->output_count * sizeof *trace->outputs +
                                       (size_t)walk->count * sizeof *trace->visits);
    if (!trace)
        return kiln__fail_memory();
    trace->key = key_of(use);
    trace->visits = (kiln__visit *)(trace->outputs + f->output_count);
    trace->captures = watch->captures;
    watch->captures = (kiln__text){0};
    freeze_walk(trace, walk, traced);
    describe_outputs(trace, traced, roots);
    if (f->traces.count == MAX_TRACES)
        forget(f, (kiln__trace *)f->traces.oldest);
    kiln__chain_add(&f->traces, &trace->link);
    *made = trace;
    return KILN_OK;
}

/* ---- Running ---- */

/* A run touches only the leaves and the results, so one node stands in for all the others. The evaluator's
 * walk has room, since it held this one before. */
static kiln_status thaw_walk(kiln__call *call, const kiln__trace *trace, kiln__application *use,
                             kiln__node *stand_in) {
    kiln__walk *walk = &call->evaluator->walk;
    walk->count = trace->visit_count;
    if (walk->count)
        memcpy(walk->visits, trace->visits, (size_t)walk->count * sizeof *walk->visits);
    for (size_t i = 0; i < use->function->input_count; i++)
        if (trace->input_visits[i] != KILN__NOWHERE)
            walk->visits[trace->input_visits[i]].node = use->inputs[i];
    for (size_t i = 0; i < use->function->output_count; i++) {
        const kiln__traced_output *output = &trace->outputs[i];
        use->outputs[i] = output->input == KILN__NOWHERE ? kiln__blank(&call->builder, &output->form)
                                                         : use->inputs[output->input];
        if (!use->outputs[i])
            return kiln__last_status();
        if (output->visit != KILN__NOWHERE)
            walk->visits[output->visit].node = use->outputs[i];
    }
    for (kiln__visit *visit = walk->visits; visit < walk->visits + walk->count; visit++)
        if (!visit->node &&
            !(visit->node = visit->keeping ? kiln__blank(&call->builder, &stand_in->form) : stand_in))
            return kiln__last_status();
    return KILN_OK;
}

kiln_status kiln__trace_run(kiln__call *call, const kiln__trace *trace, kiln__application *use,
                            const kiln__launcher *launcher, bool overwrites) {
    kiln__evaluator *evaluator = call->evaluator;
    kiln__node stand_in = {.form = {.type = kiln__bool()}};
    kiln_status status = thaw_walk(call, trace, use, &stand_in);
    if (status != KILN_OK || !trace->visit_count)
        return status;
    for (size_t i = 0; i < use->function->output_count && overwrites; i++) {
        if (trace->outputs[i].visit == KILN__NOWHERE)
            continue;
        if ((status = kiln__buffer_use(call->dev, use->inputs[i]->buffer, NULL, true)) != KILN_OK)
            return status;
    }
    kiln__schedule *schedule = kiln__schedules_find(&evaluator->schedules, trace->plan);
    return kiln__run(evaluator, schedule, launcher, true);
}

/* A steered run is a trace's ordinary run whose steps go to the back end with a guard, so all its memory is
 * there before the first turn. A loop has two sets of state: the steps take it from the inputs' memory to the
 * outputs', and a copy of them with the two exchanged takes it back. The host does not learn which set is
 * the last, or which branch was taken: the new state is a lazy choice between the two. */
#include "array/control/steering.h"

#include "runtime/program.h"
#include "runtime/scripts.h"

#include <string.h>

typedef struct steered_run {
    kiln_device *dev;
    const kiln__trace *trace;
    const kiln__application *use;
    kiln__guard guard;
    bool launched;
} steered_run;

void kiln__state_write(const kiln__application *use, const kiln_arg *args) {
    for (size_t i = 0; i < use->function->output_count; i++)
        kiln__handle_point(args[i].as.array, use->outputs[i]);
}

/* ---- Launching ---- */

static int slot_of(const kiln__schedule *schedule, int visit) {
    const kiln__result *result = schedule->results;
    while (result->visit != visit)
        result++;
    return result->slot;
}

static void exchange_state(const steered_run *run, const kiln__schedule *schedule) {
    for (size_t i = 0; i < run->use->function->output_count; i++) {
        if (run->trace->outputs[i].visit == KILN__NOWHERE)
            continue;
        int slot = slot_of(schedule, run->trace->outputs[i].visit);
        void *input = kiln__node_address(run->use->inputs[i]), *output = schedule->buffers[slot]->address;
        for (const kiln__patch *p = schedule->patches; p < schedule->patches + schedule->patch_count; p++)
            if (p->kind == KILN__PATCH_STORE && p->from == slot)
                memcpy(p->at, &input, sizeof input);
            else if (p->kind == KILN__PATCH_READY && p->from == run->trace->input_visits[i])
                memcpy(p->at, &output, sizeof output);
    }
}

static kiln_status launch_steered(void *context, kiln__schedule *schedule) {
    steered_run *run = context;
    kiln__guard *guard = &run->guard;
    kiln__tape tape = {0};
    kiln_status status = kiln__tape_add_steps(&tape, (size_t)schedule->step_count, schedule->steps);
    if (guard->loops && status == KILN_OK) {
        guard->conditions[1] = schedule->buffers[slot_of(schedule, run->trace->outputs[0].visit)]->address;
        for (const kiln__patch *p = schedule->patches; p < schedule->patches + schedule->patch_count; p++)
            if (p->kind == KILN__PATCH_FAULT && !guard->fault)
                memcpy(&guard->fault, p->at, sizeof guard->fault);
        exchange_state(run, schedule);
        status = kiln__tape_add_steps(&tape, (size_t)schedule->step_count, schedule->steps);
    }
    if (status == KILN_OK)
        status = kiln__tape_run_guarded(run->dev, &tape, guard, &schedule->script, &run->launched);
    kiln__tape_free(&tape);
    return status;
}

/* NULL where it cannot be had. The lock is let go for the compile. */
static kiln__entry *steering_kernel(kiln__call *call) {
    kiln_program **program = &call->dev->arrays->steering;
    if (!*program &&
        !(*program = kiln__program_generate(call->dev, call->dev->traits.steering, "a condition")))
        return NULL;
    kiln_program *started = *program;
    kiln__call_unlock(call);
    kiln__entry *entry = kiln__program_main(started);
    kiln__call_lock(call);
    return entry;
}

/* ---- Traces that can be steered ---- */

static bool keeps_its_form(const kiln__form *output, const kiln__form *input) {
    return output->op != KILN__COMPACT && kiln__same_type_and_shape(output, input);
}

/* It needs `order`. */
static const kiln__trace *find_steerable(kiln__call *call, const kiln__application *use) {
    const kiln__trace *trace = kiln__trace_find(call, use);
    for (size_t i = 0; trace && i < use->function->output_count; i++)
        if (!keeps_its_form(&trace->outputs[i].form, &use->inputs[i]->form))
            return NULL;
    return trace;
}

static kiln_status read_inputs(kiln__call *call, kiln__application *use, const kiln_arg *args) {
    kiln_status status = kiln__application_read(call, use, args);
    return status ? status : kiln__application_ready(call, use);
}

static kiln_status choose_state(kiln__call *call, kiln__node *condition, kiln__application *use,
                                kiln__node *const *otherwise, const kiln_arg *args) {
    for (size_t i = 0; i < use->function->output_count; i++)
        if (use->outputs[i] != otherwise[i] &&
            !(use->outputs[i] = kiln__select(&call->builder, condition, use->outputs[i], otherwise[i])))
            return kiln__last_status();
    kiln__state_write(use, args);
    return KILN_OK;
}

/* ---- While ---- */

/* A bit for each array of the state that a turn computes; none if the loop cannot be steered. Kernels write
 * those arrays as they would fresh memory, so each must start its buffer. */
static uint64_t changing_state(kiln__call *call, const kiln__application *use) {
    uint64_t changing = 0, shifted = 0;
    kiln__take_order(call->evaluator);
    const kiln__trace *trace = find_steerable(call, use);
    for (size_t i = 0; trace && i < use->function->output_count; i++) {
        changing |= (uint64_t)(trace->outputs[i].visit != KILN__NOWHERE) << i;
        shifted |= (uint64_t)(use->inputs[i]->offset != 0) << i;
    }
    kiln__unlock(&call->evaluator->order);
    return (changing & 1) && !(changing & shifted) ? changing : 0;
}

/* It hears the inputs first, since a loop that starts from spoiled values might never end. */
static kiln_status own_state(kiln__call *call, kiln__application *use, const kiln_arg *args,
                             uint64_t changing) {
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < use->function->input_count && status == KILN_OK; i++)
        status = kiln__call_hear(call, use->inputs[i]);
    for (size_t i = 0; i < use->function->output_count && status == KILN_OK; i++)
        if (changing >> i & 1)
            status = kiln__call_make_writable(call, args[i].as.array, true);
    return status ? status : read_inputs(call, use, args);
}

static kiln_status run_loop(kiln__call *call, kiln__application *use, const kiln_arg *args,
                            kiln__entry *kernel, bool *done) {
    kiln__node *odd = kiln__call_unfilled(call, &(kiln__form){.type = kiln__bool()});
    if (!odd)
        return kiln__last_status();
    steered_run run = {.dev = call->dev, .use = use};
    run.guard = (kiln__guard){.kernel = kernel,
                              .loops = true,
                              .conditions = {kiln__node_address(use->inputs[0])},
                              .odd = odd->buffer->address};
    kiln_status status = KILN_OK;
    kiln__take_order(call->evaluator);
    if ((run.trace = find_steerable(call, use)))
        status = kiln__trace_run(call, run.trace, use, &(kiln__launcher){launch_steered, &run}, true);
    kiln__unlock(&call->evaluator->order);
    *done = run.launched;
    return status == KILN_OK && *done ? choose_state(call, odd, use, use->inputs, args) : status;
}

kiln_status kiln__steer_while(kiln__call *call, kiln_function *f, const kiln_arg *args, bool *done) {
    kiln__application use = {.function = f, .turns = 1, .apart = true};
    kiln_status status = read_inputs(call, &use, args);
    uint64_t changing = status == KILN_OK ? changing_state(call, &use) : 0;
    kiln__entry *kernel = changing ? steering_kernel(call) : NULL;
    if (kernel && (status = own_state(call, &use, args, changing)) == KILN_OK)
        status = run_loop(call, &use, args, kernel, done);
    kiln__builder_end(&call->builder);
    return status;
}

/* ---- If ---- */

static kiln_status run_branches(kiln__call *call, kiln__application *uses, size_t count, kiln__guard guard,
                                bool *done) {
    const kiln__trace *traces[2];
    for (size_t i = 0; i < count; i++)
        if (!(traces[i] = find_steerable(call, &uses[i])))
            return KILN_OK;
    for (size_t i = 0; i < count; i++) {
        steered_run run = {call->dev, traces[i], &uses[i], guard, !traces[i]->visit_count};
        run.guard.negated = i == 1;
        kiln_status status =
            kiln__trace_run(call, traces[i], &uses[i], &(kiln__launcher){launch_steered, &run}, false);
        if (status != KILN_OK || !run.launched)
            return status;
    }
    *done = true;
    return KILN_OK;
}

kiln_status kiln__steer_if(kiln__call *call, kiln__node *condition, kiln_function *f, kiln_function *other,
                           const kiln_arg *args, bool *done) {
    kiln__application uses[2] = {{.function = f, .turns = 1}};
    kiln_status status = kiln__call_compute(call, condition);
    if (status != KILN_OK || (status = read_inputs(call, &uses[0], args)) != KILN_OK ||
        (status = kiln__buffer_use(call->dev, condition->buffer, NULL, false)) != KILN_OK)
        return status;
    uses[1] = uses[0];
    uses[1].function = other;
    kiln__guard guard = {.kernel = steering_kernel(call), .conditions = {kiln__node_address(condition)}};
    if (!guard.kernel)
        return KILN_OK;
    kiln__take_order(call->evaluator);
    status = run_branches(call, uses, other ? 2 : 1, guard, done);
    kiln__unlock(&call->evaluator->order);
    if (status != KILN_OK || !*done)
        return status;
    return choose_state(call, condition, &uses[0], other ? uses[1].outputs : uses[0].inputs, args);
}

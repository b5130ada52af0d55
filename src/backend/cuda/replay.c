/* Runs lists of generated kernels. A list that keeps coming back becomes a script, and so a CUDA graph. That
 * is only ever a faster way, so where it cannot be had the steps are launched one by one. */
#include "backend/cuda/context.h"

#include <stdlib.h>

/* Building a graph costs about as much as a few runs without one. */
enum { FEWEST_STEPS = 3, LONG_LIST = 16, RUNS_BEFORE_LONG = 1, RUNS_BEFORE_SHORT = 2 };

struct kiln__replay {
    atomic_bool busy;
    int runs;
    kiln__script *script;
    kiln__command *commands;
};

void kiln__cuda_replay_free(kiln__context *context, kiln__replay *replay) {
    if (replay->script)
        kiln__cuda_script_free(context, replay->script);
    free(replay->commands);
    free(replay);
}

static bool prepare_script(kiln__context *context, kiln__replay *replay, size_t count,
                           const kiln__step *steps) {
    if (replay->runs < (count >= LONG_LIST ? RUNS_BEFORE_LONG : RUNS_BEFORE_SHORT)) {
        replay->runs++;
        return false;
    }
    if (!replay->commands && !(replay->commands = malloc(count * sizeof *replay->commands)))
        return false;
    for (size_t i = 0; i < count; i++)
        replay->commands[i] = (kiln__command){kiln__launch_of_step(&steps[i], (void **)&steps[i].args),
                                              kiln__digest_of(steps[i].args, steps[i].arg_bytes), true};
    return kiln__cuda_script_prepare(context, count, replay->commands, NULL, &replay->script);
}

/* NULL while another thread is running the same list. */
static kiln__replay *take_replay(kiln__context *context, kiln__replay **place) {
    kiln__lock(&context->lock);
    if (!*place)
        *place = calloc(1, sizeof **place);
    kiln__replay *replay = *place;
    kiln__unlock(&context->lock);
    return replay && !atomic_exchange(&replay->busy, true) ? replay : NULL;
}

static bool run_as_script(kiln__context *context, kiln__queue *queue, size_t count, const kiln__step *steps,
                          kiln__replay **place, kiln_status *status) {
    kiln__replay *replay = place && count >= FEWEST_STEPS ? take_replay(context, place) : NULL;
    if (!replay)
        return false;
    bool ready = prepare_script(context, replay, count, steps);
    if (ready)
        *status = kiln__cuda_script_run(context, queue, replay->script);
    replay->busy = false;
    return ready;
}

kiln_status kiln__cuda_run_steps(kiln__context *context, kiln__queue *queue, size_t count,
                                 const kiln__step *steps, kiln__replay **replay) {
    kiln_status status;
    if (run_as_script(context, queue, count, steps, replay, &status))
        return status;
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_result result = 0;
    const char *label = NULL;
    for (size_t i = 0; i < count && !result; i++) {
        void *args = (void *)steps[i].args;
        kiln__launch launch = kiln__launch_of_step(&steps[i], &args);
        label = launch.label;
        if (steps[i].blocks)
            result = kiln__cuda_enqueue(context, queue, &launch, context->dependent_launch);
    }
    kiln__cuda_leave(&visit, 0, NULL);
    return result ? kiln__cuda_fail_launch(context, result, label) : KILN_OK;
}

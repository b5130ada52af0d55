/* Runs lists of generated kernels. A list that keeps coming back becomes a CUDA graph: a chain of nodes, each
 * of which may start while the one before it ends. Later runs update just the nodes that changed. A graph is
 * only ever a faster way, so where it cannot be had the steps are launched one by one. */
#include "backend/cuda/context.h"

#include <stdlib.h>
#include <string.h>

/* Building a graph costs about as much as a few runs without one. */
enum { FEWEST_STEPS = 3, LONG_LIST = 16, RUNS_BEFORE_LONG = 1, RUNS_BEFORE_SHORT = 2 };

typedef struct node {
    kiln__cu_node handle;
    kiln__step step; /* with its own copy of the arguments */
} node;

struct kiln__replay {
    atomic_bool busy;
    int runs;
    bool refused; /* by the driver */
    size_t count;
    node *nodes;
    kiln__cu_graph graph;
    kiln__cu_executable executable;
};

static void forget_graph(kiln__context *context, kiln__replay *replay) {
    if (replay->executable && !context->fault)
        context->cu.cuGraphExecDestroy(replay->executable);
    if (replay->graph && !context->fault)
        context->cu.cuGraphDestroy(replay->graph);
    free(replay->nodes);
    replay->executable = NULL;
    replay->graph = NULL;
    replay->nodes = NULL;
    replay->runs = 0;
}

void kiln__cuda_replay_free(kiln__context *context, kiln__replay *replay) {
    kiln__cuda_visit visit;
    bool entered = kiln__cuda_enter_quietly(context, &visit);
    forget_graph(context, replay);
    if (entered)
        kiln__cuda_leave(&visit, 0, NULL);
    free(replay);
}

/* Makes the node's step this one, and gives it in the driver's form. `args` must last until that is used. */
static kiln__cu_node_params adopt(node *n, const kiln__step *step, void **args) {
    *args = memcpy((void *)n->step.args, step->args, step->arg_bytes);
    n->step = *step;
    n->step.args = *args;
    return (kiln__cu_node_params){.function = step->entry->function,
                                  .blocks = {step->blocks, 1, 1},
                                  .block = {step->threads, 1, 1},
                                  .shared = step->shared,
                                  .args = args};
}

static bool allocate_nodes(kiln__replay *replay, size_t count, const kiln__step *steps) {
    size_t bytes = count * sizeof(node);
    for (size_t i = 0; i < count; i++)
        bytes += steps[i].arg_bytes;
    if (!(replay->nodes = calloc(1, bytes)))
        return false;
    char *args = (char *)(replay->nodes + count);
    for (size_t i = 0; i < count; args += steps[i++].arg_bytes)
        replay->nodes[i].step.args = args;
    replay->count = count;
    return true;
}

static bool build_graph(kiln__context *context, kiln__replay *replay, size_t count, const kiln__step *steps,
                        bool overlap) {
    static const kiln__cu_edge early_start = {.from_port = KILN__CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                              .type = KILN__CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    const kiln__cu_driver *cu = &context->cu;
    bool built = allocate_nodes(replay, count, steps) && cu->cuGraphCreate(&replay->graph, 0) == 0;
    const kiln__cu_node *before = NULL;
    for (size_t i = 0; i < count && built; i++) {
        node *n = &replay->nodes[i];
        void *args;
        kiln__cu_node_params params = adopt(n, &steps[i], &args);
        if (!steps[i].blocks)
            continue;
        bool plain = before && !overlap;
        built = !kiln__cuda_allow_shared(context, steps[i].entry, steps[i].shared) &&
                !cu->cuGraphAddKernelNode(&n->handle, replay->graph, plain ? before : NULL, plain, &params) &&
                (!before || plain ||
                 !cu->cuGraphAddDependencies(replay->graph, before, &n->handle, &early_start, 1));
        before = &n->handle;
    }
    if (built && cu->cuGraphInstantiateWithFlags(&replay->executable, replay->graph, 0) == 0)
        return true;
    forget_graph(context, replay);
    return false;
}

static bool update_graph(kiln__context *context, kiln__replay *replay, size_t count,
                         const kiln__step *steps) {
    if (count != replay->count)
        return false;
    for (size_t i = 0; i < count; i++) {
        node *n = &replay->nodes[i];
        const kiln__step *old = &n->step, *step = &steps[i];
        if (step->entry != old->entry || step->arg_bytes != old->arg_bytes || !step->blocks != !old->blocks)
            return false;
        if (!step->blocks ||
            (step->blocks == old->blocks && step->threads == old->threads && step->shared == old->shared &&
             memcmp(step->args, old->args, step->arg_bytes) == 0))
            continue;
        void *args;
        kiln__cu_node_params params = adopt(n, step, &args);
        if (kiln__cuda_allow_shared(context, step->entry, step->shared) ||
            context->cu.cuGraphExecKernelNodeSetParams(replay->executable, n->handle, &params))
            return false;
    }
    return true;
}

static bool prepare_graph(kiln__context *context, kiln__replay *replay, size_t count,
                          const kiln__step *steps) {
    if (replay->executable && update_graph(context, replay, count, steps))
        return true;
    if (replay->executable)
        forget_graph(context, replay);
    if (replay->refused || replay->runs++ < (count >= LONG_LIST ? RUNS_BEFORE_LONG : RUNS_BEFORE_SHORT))
        return false;
    bool overlap = context->dependent_launch && context->cu.cuGraphAddDependencies;
    replay->refused = !(overlap && build_graph(context, replay, count, steps, true)) &&
                      !build_graph(context, replay, count, steps, false);
    return !replay->refused;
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

static bool run_as_graph(kiln__context *context, kiln__queue *queue, size_t count, const kiln__step *steps,
                         kiln__replay **place, kiln__cu_result *result) {
    kiln__replay *replay = place && count >= FEWEST_STEPS ? take_replay(context, place) : NULL;
    if (!replay)
        return false;
    bool ready = prepare_graph(context, replay, count, steps);
    if (ready) {
        for (size_t i = 0; i < count; i++)
            if (steps[i].blocks)
                kiln__cuda_note_launch(context, steps[i].entry, steps[i].label);
        *result = context->cu.cuGraphLaunch(replay->executable, queue->stream);
    }
    replay->busy = false;
    return ready;
}

kiln_status kiln__cuda_run_steps(kiln__context *context, kiln__queue *queue, size_t count,
                                 const kiln__step *steps, kiln__replay **replay) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_result result = 0;
    const char *label = "a graph of kernels";
    bool replayed = run_as_graph(context, queue, count, steps, replay, &result);
    for (size_t i = 0; i < count && !replayed && !result; i++) {
        void *args = (void *)steps[i].args;
        kiln__launch launch = kiln__launch_of_step(&steps[i], &args);
        label = launch.label;
        if (steps[i].blocks)
            result = kiln__cuda_enqueue(context, queue, &launch, context->dependent_launch);
    }
    kiln__cuda_leave(&visit, 0, NULL);
    return result ? kiln__cuda_fail_launch(context, result, label) : KILN_OK;
}

/* Scripts as CUDA graphs. Without a guard one is a chain of kernel nodes. With one, a small kernel reads each
 * condition and sets conditional nodes:
 *
 *     if:     decide; IF { commands }
 *     while:  decide; WHILE { first half; decide; IF { second half; decide } }
 *
 * One pass over the commands either builds the graph or updates the nodes whose arguments have changed. */
#include "backend/cuda/context.h"

#include <kiln/cuda/steering.h>
#include <stdlib.h>

enum { MOST_DECISIONS = 3 };

const char kiln__cuda_steering[] = "#include <kiln/cuda/steering.cuh>\n"
                                   "__global__ void kiln_main(kiln_steering s) { kiln::steer(s); }\n";

typedef enum layout { CHAIN, BRANCH, LOOP } layout;

typedef struct node {
    kiln__cu_node handle;
    kiln__digest arguments;
} node;

struct kiln__script {
    layout layout;
    bool refused; /* by the driver */
    kiln__cu_graph graph;
    kiln__cu_executable executable;
    kiln__cu_condition conditions[2]; /* outer, then inner */
    node nodes[];
};

typedef struct weaver {
    kiln__context *context;
    kiln__script *script;
    const kiln__guard *guard;
    bool building, overlap, failed;
    node *next;
    kiln__cu_graph graph; /* the one being added to */
    kiln__cu_node before; /* its last node, if it has any */
} weaver;

static bool add_kernel_node(weaver *w, const kiln__cu_node_params *params, bool awaits) {
    static const kiln__cu_edge early_start = {.from_port = KILN__CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                              .type = KILN__CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    const kiln__cu_driver *cu = &w->context->cu;
    kiln__cu_node before = w->before, *handle = &w->next->handle;
    bool early = before && awaits && w->overlap, plain = before && !early;
    if (cu->cuGraphAddKernelNode(handle, w->graph, plain ? &before : NULL, plain, params))
        return false;
    w->before = *handle;
    return !early || cu->cuGraphAddDependencies(w->graph, &before, handle, &early_start, 1) == 0;
}

static void weave_command(weaver *w, const kiln__command *command) {
    const kiln__launch *l = &command->launch;
    if (w->failed || !l->blocks[0])
        return;
    kiln__cuda_note_launch(w->context, l->entry, l->label);
    if (w->building || !kiln__digest_equal(w->next->arguments, command->arguments)) {
        kiln__cu_node_params params = {.function = l->entry->function,
                                       .blocks = {l->blocks[0], l->blocks[1], l->blocks[2]},
                                       .block = {l->block[0], l->block[1], l->block[2]},
                                       .shared = l->shared,
                                       .args = l->args};
        if (w->building)
            w->failed = l->cooperative || l->cluster[0] ||
                        kiln__cuda_allow_shared(w->context, l->entry, l->shared) ||
                        !add_kernel_node(w, &params, command->awaits);
        else
            w->failed = w->context->cu.cuGraphExecKernelNodeSetParams(w->script->executable, w->next->handle,
                                                                      &params) != 0;
        w->next->arguments = command->arguments;
    }
    w->next++;
}

static void weave_commands(weaver *w, size_t count, const kiln__command *commands) {
    for (size_t i = 0; i < count; i++)
        weave_command(w, &commands[i]);
}

/* Only the decision between a loop's halves, which reads the second condition, sets the inner node too. */
static void weave_decision(weaver *w, bool second) {
    const kiln__guard *guard = w->guard;
    kiln_steering steering = {.handles = {w->script->conditions[0], second ? w->script->conditions[1] : 0},
                              .condition = guard->conditions[second],
                              .fault = guard->fault,
                              .odd = guard->odd,
                              .handle_count = 1 + second,
                              .negated = guard->negated,
                              .turn_is_odd = second};
    kiln__launch launch = {.entry = guard->kernel,
                           .blocks = {1, 1, 1},
                           .block = {1, 1, 1},
                           .args = (void *[]){&steering},
                           .label = "a condition"};
    weave_command(w, &(kiln__command){launch, kiln__digest_of(&steering, sizeof steering), true});
}

/* Adds a decision and the conditional node that follows it, and goes on inside that node's body. */
static void enter_conditional(weaver *w, bool inner, unsigned kind) {
    const kiln__cu_driver *cu = &w->context->cu;
    kiln__cu_condition *condition = &w->script->conditions[inner];
    if (w->building && !w->failed)
        w->failed = cu->cuGraphConditionalHandleCreate(condition, w->graph, w->context->primary, 0, 0) != 0;
    weave_decision(w, inner);
    if (!w->building || w->failed)
        return;
    kiln__cu_conditional_params params = {.node_type = KILN__CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                          .condition = *condition,
                                          .kind = kind,
                                          .body_count = 1,
                                          .context = w->context->primary};
    kiln__cu_node added;
    w->failed = cu->cuGraphAddNode(&added, w->graph, &w->before, NULL, 1, &params) != 0;
    w->graph = w->failed ? NULL : params.bodies[0];
    w->before = NULL;
}

static bool weave(weaver w, size_t count, const kiln__command *commands) {
    w.next = w.script->nodes;
    w.graph = w.script->graph;
    if (w.guard && w.guard->loops) {
        enter_conditional(&w, false, KILN__CU_GRAPH_COND_TYPE_WHILE);
        weave_commands(&w, count / 2, commands);
        enter_conditional(&w, true, KILN__CU_GRAPH_COND_TYPE_IF);
        weave_commands(&w, count / 2, commands + count / 2);
        weave_decision(&w, false);
    } else {
        if (w.guard)
            enter_conditional(&w, false, KILN__CU_GRAPH_COND_TYPE_IF);
        weave_commands(&w, count, commands);
    }
    return !w.failed;
}

static void forget_graph(kiln__context *context, kiln__script *script) {
    if (script->executable && !context->fault)
        context->cu.cuGraphExecDestroy(script->executable);
    if (script->graph && !context->fault)
        context->cu.cuGraphDestroy(script->graph);
    script->executable = NULL;
    script->graph = NULL;
}

static bool build(weaver w, bool overlap, size_t count, const kiln__command *commands) {
    const kiln__cu_driver *cu = &w.context->cu;
    w.building = true;
    w.overlap = overlap;
    forget_graph(w.context, w.script);
    return cu->cuGraphCreate(&w.script->graph, 0) == 0 && weave(w, count, commands) &&
           cu->cuGraphInstantiateWithFlags(&w.script->executable, w.script->graph, 0) == 0;
}

bool kiln__cuda_script_prepare(kiln__context *context, size_t count, const kiln__command *commands,
                               const kiln__guard *guard, kiln__script **place) {
    layout wanted = !guard ? CHAIN : guard->loops ? LOOP : BRANCH;
    if (*place && (*place)->layout != wanted) {
        kiln__cuda_script_free(context, *place);
        *place = NULL;
    }
    if (!*place && !(*place = calloc(1, sizeof **place + (count + MOST_DECISIONS) * sizeof(node))))
        return false;
    kiln__script *script = *place;
    script->layout = wanted;
    kiln__cuda_visit visit;
    if (script->refused || !kiln__cuda_enter_quietly(context, &visit))
        return false;
    weaver w = {.context = context, .script = script, .guard = guard};
    bool overlap = context->dependent_launch && context->cu.cuGraphAddDependencies;
    script->refused = !(script->executable && weave(w, count, commands)) &&
                      !(overlap && build(w, true, count, commands)) && !build(w, false, count, commands);
    if (script->refused)
        forget_graph(context, script);
    kiln__cuda_leave(&visit, 0, NULL);
    return !script->refused;
}

kiln_status kiln__cuda_script_run(kiln__context *context, kiln__queue *queue, kiln__script *script) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    return kiln__cuda_leave(&visit, context->cu.cuGraphLaunch(script->executable, queue->stream),
                            "launching a graph of kernels");
}

void kiln__cuda_script_free(kiln__context *context, kiln__script *script) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter_quietly(context, &visit)) {
        forget_graph(context, script);
        kiln__cuda_leave(&visit, 0, NULL);
    }
    free(script);
}

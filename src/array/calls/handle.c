/* Ownership: scopes, kiln_set, and detached handles, whose release is posted without a lock. */
#include "array/calls/home.h"

#include "runtime/foreign.h"

#include <stdlib.h>
#include <string.h>

/* A loop's state is evaluated once this many steps are pending. That bounds the graph, and lets the device
 * work while the host goes on. Stencil steps divide it evenly into passes. */
enum { MAX_PENDING_DEPTH = 120 };

/* A body that is being traced may go further, since an evaluation ends its trace. */
enum { MAX_TRACED_DEPTH = 4096 };

/* An ended handle's memory waits behind this many others, so that a use by mistake can usually be told. */
enum { FEWEST_ENDED = 256, MOST_ENDED = 4096 };

/* It outlives its device for as long as a detached handle does. */
typedef struct kiln__mailbox {
    _Atomic(kiln_array *) posted;
    atomic_int references;
} kiln__mailbox;

static kiln_array closed_mailbox;

static void mailbox_release(kiln__mailbox *mailbox) {
    if (mailbox && atomic_fetch_sub(&mailbox->references, 1) == 1)
        free(mailbox);
}

static void handle_free(kiln_array *a) {
    mailbox_release(a->mailbox);
    free(a);
}

static void forget_state(kiln__evaluator *evaluator, const kiln__node *node) {
    size_t kept = 0;
    for (size_t i = 0; i < evaluator->state_count; i++)
        if (evaluator->states[i] != node)
            evaluator->states[kept++] = evaluator->states[i];
    evaluator->state_count = kept;
}

static void note_state(kiln__evaluator *evaluator, kiln_array *a) {
    kiln__node *node = a->node;
    if (a->state)
        return;
    a->state = true;
    if (node->states++ > 0 || kiln__node_is_ready(node))
        return;
    if (evaluator->state_count == KILN__RECENT_STATES)
        forget_state(evaluator, evaluator->states[0]);
    evaluator->states[evaluator->state_count++] = node;
}

void kiln__handle_point(kiln_array *a, kiln__node *node) {
    kiln__evaluator *evaluator = &a->dev->arrays->evaluator;
    kiln__node *old = a->node;
    a->node = node;
    if (node)
        kiln__node_retain(node)->handles++;
    if (!old)
        return;
    if (a->state && --old->states == 0)
        forget_state(evaluator, old);
    a->state = false;
    old->handles--;
    old->rewrites += node && node != old;
    kiln__node_release(&evaluator->graph, old);
}

static void move_to(kiln_array *a, kiln_scope *scope) {
    if (a->scope)
        kiln__chain_remove(&a->scope->handles, &a->link);
    a->scope = scope;
    if (scope)
        kiln__chain_add(&scope->handles, &a->link);
}

void kiln__handle_let_go(kiln_array *a, kiln__node *node) {
    if (a->borrows)
        a->node->buffer->loans -= a->borrows;
    kiln__handle_point(a, node);
    if (a->home) {
        kiln__buffer_release(a->dev, a->home->buffer);
        free(a->home);
        a->home = NULL;
    }
}

static void handle_end(kiln_array *a) {
    move_to(a, NULL);
    if (a->recordings)
        return;
    kiln__handle_let_go(a, NULL);
    mailbox_release(a->mailbox);
    kiln__chain *ended = &a->dev->arrays->ended;
    a->mailbox = NULL;
    a->dev = NULL;
    kiln__chain_add(ended, &a->link);
    if (ended->count > MOST_ENDED)
        free(kiln__chain_take(ended));
}

void kiln__handle_unrecord(kiln_array *a) {
    if (--a->recordings == 0 && !a->scope)
        handle_end(a);
}

static kiln_scope *innermost_scope(kiln__arrays *arrays) {
    for (kiln__link *link = arrays->scopes.newest; link; link = link->older)
        if (((kiln_scope *)link)->thread == kiln__thread_id())
            return (kiln_scope *)link;
    return &arrays->outermost;
}

kiln_array *kiln__handle_new(kiln_device *dev, kiln__node *node) {
    kiln__chain *ended = &dev->arrays->ended;
    kiln_array *a = ended->count > FEWEST_ENDED ? kiln__chain_take(ended) : malloc(sizeof *a);
    if (!a) {
        kiln__fail_memory();
        return NULL;
    }
    *a = (kiln_array){.dev = dev};
    kiln__handle_point(a, node);
    move_to(a, innermost_scope(dev->arrays));
    return a;
}

static void empty_scope(kiln_scope *scope) {
    for (kiln__link *link = scope->handles.newest, *older; link; link = older) {
        older = link->older;
        handle_end((kiln_array *)link);
    }
}

static void scope_end(kiln__arrays *arrays, kiln_scope *scope) {
    empty_scope(scope);
    kiln__chain_remove(&arrays->scopes, &scope->link);
    free(scope);
}

kiln_status kiln__handles_open(kiln__arrays *arrays) {
    arrays->mailbox = calloc(1, sizeof *arrays->mailbox);
    if (!arrays->mailbox)
        return kiln__fail_memory();
    atomic_init(&arrays->mailbox->references, 1);
    return KILN_OK;
}

void kiln__handles_collect(kiln__arrays *arrays) {
    if (!atomic_load_explicit(&arrays->mailbox->posted, memory_order_relaxed))
        return;
    for (kiln_array *a = atomic_exchange(&arrays->mailbox->posted, NULL), *next; a; a = next) {
        next = a->next_posted;
        handle_end(a);
    }
}

void kiln__handles_close(kiln__arrays *arrays) {
    for (kiln__link *link = arrays->scopes.newest, *older; link; link = older) {
        older = link->older;
        scope_end(arrays, (kiln_scope *)link);
    }
    empty_scope(&arrays->outermost);
    for (kiln__link *link = arrays->detached.handles.newest; link; link = link->older) {
        kiln__handle_let_go((kiln_array *)link, NULL);
        ((kiln_array *)link)->dev = NULL;
    }
    for (kiln_array *a = atomic_exchange(&arrays->mailbox->posted, &closed_mailbox), *next; a; a = next) {
        next = a->next_posted;
        handle_free(a);
    }
    mailbox_release(arrays->mailbox);
    while (arrays->ended.count)
        free(kiln__chain_take(&arrays->ended));
}

static void post_release(kiln_array *a) {
    _Atomic(kiln_array *) *posted = &a->mailbox->posted;
    kiln_array *head = atomic_load(posted);
    do {
        if (head == &closed_mailbox) {
            handle_free(a);
            return;
        }
        a->next_posted = head;
    } while (!atomic_compare_exchange_weak(posted, &head, a));
}

static bool follows_from(const kiln__node *node, const kiln__node *old, int steps) {
    for (int i = 0; i < node->input_count && steps > 0 && node->serial > old->serial; i++)
        if (node->inputs[i] == old || follows_from(node->inputs[i], old, steps - 1))
            return true;
    return false;
}

/* A loop may carry a state by releasing the old handle in place of kiln_set. Unless that is seen for what it
 * is, a state that is never read stays lazy, and holds every array that the loop's other states have been. */
static void find_heir(kiln__arrays *arrays, const kiln_array *old) {
    enum { RECENT_HANDLES = 8, STEPS = 3, FOREBEARS_OF_A_STATE = 4 };
    kiln__link *link = innermost_scope(arrays)->handles.newest;
    for (int i = 0; i < RECENT_HANDLES && link && link != &old->link; i++, link = link->older) {
        kiln_array *heir = (kiln_array *)link;
        const kiln__node *node = heir->node;
        if (heir->forebears || node->size != old->node->size || node->form.type != old->node->form.type ||
            !follows_from(node, old->node, STEPS))
            continue;
        heir->forebears = (int16_t)(old->forebears + (old->forebears < FOREBEARS_OF_A_STATE));
        if (heir->forebears == FOREBEARS_OF_A_STATE && node->carried)
            note_state(&arrays->evaluator, heir);
        return;
    }
}

void kiln_release(kiln_array *a) {
    if (a && a->mailbox) {
        post_release(a);
    } else if (a && a->dev && !kiln__device_inherited(a->dev)) {
        kiln_device *dev = a->dev;
        kiln__mutex *lock = &dev->arrays->evaluator.graph.lock;
        kiln__lock(lock);
        find_heir(dev->arrays, a);
        handle_end(a);
        kiln__unlock(lock);
        kiln__foreign_collect(dev);
    }
}

/* A handle that is detached stays so. */
static void adopt(kiln__arrays *arrays, kiln_array *a, kiln_scope *scope) {
    if (a->mailbox)
        return;
    move_to(a, scope);
    if (scope == &arrays->detached) {
        a->mailbox = arrays->mailbox;
        atomic_fetch_add(&a->mailbox->references, 1);
    }
}

static int pending_limit(const kiln__call *call) {
    return kiln__is_traced(call->builder.graph) ? MAX_TRACED_DEPTH : MAX_PENDING_DEPTH;
}

/* Evaluates a deep state, with the recent ones that are part of the same loop. A failure here is the final
 * read's to report. */
static void evaluate_states(kiln__call *call, kiln__node *deep) {
    kiln__builder *builder = &call->builder;
    bool held = kiln__hold(builder, kiln__node_retain(deep)) != NULL;
    for (size_t i = 0; i < call->evaluator->state_count && held; i++) {
        kiln__node *state = call->evaluator->states[i];
        if (state != deep && state->depth > deep->depth / 2)
            held = kiln__hold(builder, kiln__node_retain(state)) != NULL;
    }
    if (held && kiln__compute(call->evaluator, builder->count, builder->held) != KILN_OK)
        deep->depth = INT32_MIN;
}

/* A loop that reads from its next state before it sets it would compute each twice. So a walk is told what
 * the next will look like, and keeps that as a spare, which is here confirmed. */
static void expect_heir(kiln__graph *graph, kiln__node *state) {
    bool kept = state->expected && state->buffer;
    if (state->form.op == KILN__STORED || !(state->seen || kept))
        return;
    state->heir = kiln__form_operation(&state->form);
    state->carried |= kept;
    if (kept)
        kiln__node_commit(graph, state);
}

kiln_status kiln_set(kiln_array **a, kiln_array *next) {
    kiln__call call;
    if (!a)
        return kiln__fail(KILN_ERROR_ARGUMENT, "kiln_set: the handle's address is NULL");
    kiln_array *old = *a;
    *a = next;
    if (!kiln__call_on_handle(&call, "kiln_set", next)) {
        kiln_release(old == next ? NULL : old);
        return kiln__last_status();
    }
    bool beside = old && old != next && old->dev == next->dev;
    if (beside) {
        if (kiln__is_traced(call.builder.graph))
            kiln__watch_see(old->node);
        old->node->rewrites++;
        adopt(call.dev->arrays, next, old->scope);
        kiln__node *former = kiln__node_retain(old->node);
        handle_end(old);
        expect_heir(call.builder.graph, next->node);
        if (former->expected)
            kiln__node_note_orphan(call.builder.graph, former);
        kiln__node_release(call.builder.graph, former);
    }
    note_state(call.evaluator, next);
    /* The end of a loop body's scope is the better place, where all states are of one step. */
    bool in_body = innermost_scope(call.dev->arrays) != next->scope && !next->mailbox;
    if (next->node->depth >= pending_limit(&call) * (in_body ? 2 : 1))
        evaluate_states(&call, next->node);
    kiln__call_end(&call, KILN_OK);
    kiln_release(beside || old == next ? NULL : old);
    return KILN_OK;
}

kiln_scope *kiln_scope_begin(kiln_device *dev) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_scope_begin", dev, 0, NULL))
        return NULL;
    kiln_scope *scope = malloc(sizeof *scope);
    if (scope) {
        *scope = (kiln_scope){.dev = dev, .outer = innermost_scope(dev->arrays), .thread = kiln__thread_id()};
        kiln__chain_add(&dev->arrays->scopes, &scope->link);
    }
    kiln__call_end(&call, scope ? KILN_OK : kiln__fail_memory());
    return scope;
}

kiln_status kiln_scope_end(kiln_scope *scope) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_scope_end", scope ? scope->dev : NULL, 0, NULL) || !scope)
        return kiln__last_status();
    if (scope->thread != kiln__thread_id())
        return kiln__call_end(&call, kiln__fail(KILN_ERROR_ARGUMENT, "the scope belongs to another thread"));
    for (kiln__link *link = &scope->link, *newer; link; link = newer) {
        newer = link->newer;
        if (((kiln_scope *)link)->thread == kiln__thread_id())
            scope_end(call.dev->arrays, (kiln_scope *)link);
    }
    for (size_t i = call.evaluator->state_count; i-- > 0;)
        if (call.evaluator->states[i]->depth >= pending_limit(&call)) {
            evaluate_states(&call, call.evaluator->states[i]);
            break;
        }
    return kiln__call_end(&call, KILN_OK);
}

kiln_array *kiln_keep(kiln_array *a) {
    kiln__call call;
    if (!kiln__call_on_handle(&call, "kiln_keep", a))
        return NULL;
    if (a->scope->outer)
        adopt(call.dev->arrays, a, a->scope->outer);
    kiln__call_end(&call, KILN_OK);
    return a;
}

kiln_array *kiln_detach(kiln_array *a) {
    kiln__call call;
    if (!kiln__call_on_handle(&call, "kiln_detach", a))
        return NULL;
    adopt(call.dev->arrays, a, &call.dev->arrays->detached);
    kiln__call_end(&call, KILN_OK);
    return a;
}

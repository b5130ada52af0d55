/* Which intermediates keep their values, of those that something will still refer to:
 *  - a scatter, since it may give other bits a second time, and a small fold, since it costs next to nothing;
 *  - a state that kiln_set put in place, once it is costly or its loop has been read before;
 *  - one costly state that kiln_set has replaced, for the other fields of a step that is not all in place
 * yet;
 *  - any other costly node that is being computed a second time for a new consumer, which is how a loop
 * without kiln_set shows. With a handle it is spare, so that forgotten handles do not hold memory. */
#include "array/graph/walk.h"

#include "runtime/foreign.h"

#include <stdlib.h>

enum {
    STEP_WORK = 16, /* the least that a node counts for, so that a chain of cheap steps adds up */
    COSTLY = 64,
    SMALL_FOLD_BYTES = 64 << 10,
    MODEST_BYTES = 64 << 20
};

typedef struct frame {
    kiln__node *node;
    int next_input;
} frame;

void kiln__walk_free(kiln__walk *walk) {
    free(walk->visits);
    kiln__text_free(&walk->stack);
}

static int inputs_of(const kiln__node *node) { return kiln__node_is_ready(node) ? 0 : node->input_count; }

static bool is_lazy(const kiln__node *node) {
    return !kiln__node_is_ready(node) && node->form.op != KILN__SCALAR;
}

static int own_work(const kiln__form *form) {
    if (kiln__is_collective(form->op))
        return COSTLY;
    if (form->op == KILN__APPLY)
        return form->fn->cost > STEP_WORK ? form->fn->cost : STEP_WORK;
    return form->op == KILN__GATHER || form->op == KILN__CONCATENATE || form->op == KILN__WINDOW ? STEP_WORK
                                                                                                 : 0;
}

static kiln_status append(kiln__walk *walk, kiln__node *node) {
    if (walk->count == walk->capacity) {
        int capacity = walk->capacity ? 2 * walk->capacity : 64;
        kiln__visit *visits = realloc(walk->visits, (size_t)capacity * sizeof *visits);
        if (!visits)
            return kiln__fail_memory();
        walk->visits = visits;
        walk->capacity = capacity;
    }
    kiln__visit visit = {.node = node, .ready = kiln__node_is_ready(node), .doubtful = node->verdict != NULL};
    for (int i = 0; i < inputs_of(node); i++) {
        kiln__visit *input = &walk->visits[node->inputs[i]->visit];
        input->uses++;
        input->revisited |= !node->seen;
        visit.doubtful |= input->doubtful;
        visit.work = input->work > visit.work ? input->work : visit.work;
    }
    if (is_lazy(node)) {
        bool checks = kiln__form_checks(&node->form);
        walk->checks |= checks;
        visit.doubtful |= checks;
        visit.work += visit.work < COSTLY ? own_work(&node->form) : 0;
        walk->oldest = node->serial < walk->oldest ? node->serial : walk->oldest;
    }
    node->walk = walk->serial;
    node->visit = walk->count;
    walk->visits[walk->count++] = visit;
    return KILN_OK;
}

static void push(kiln__walk *walk, kiln__node *node) {
    kiln__text *stack = &walk->stack;
    if (stack->length + sizeof(frame) < stack->capacity) {
        *(frame *)(stack->data + stack->length) = (frame){node, 0};
        stack->length += sizeof(frame);
    } else {
        kiln__text_append(stack, &(frame){node, 0}, sizeof(frame));
    }
}

static frame *top(const kiln__walk *walk) { return (frame *)(walk->stack.data + walk->stack.length) - 1; }

static kiln_status visit_all(kiln__walk *walk, kiln__node *root) {
    if (root->walk != walk->serial)
        push(walk, root);
    while (walk->stack.length && !walk->stack.failed) {
        frame *current = top(walk);
        kiln__node *node = current->node;
        if (current->next_input < inputs_of(node)) {
            kiln__node *input = node->inputs[current->next_input++];
            if (input->walk != walk->serial)
                push(walk, input);
            continue;
        }
        walk->stack.length -= sizeof(frame);
        if (append(walk, node) != KILN_OK)
            return KILN_ERROR_MEMORY;
    }
    return kiln__text_status(&walk->stack);
}

/* Whether `state` needs a lazy node of the walk. Only nodes younger than the oldest of those can. */
static bool shares_work(kiln__walk *walk, kiln__node *state) {
    uint64_t searched = walk->serial + 1;
    bool found = false;
    push(walk, state);
    while (walk->stack.length && !walk->stack.failed && !found) {
        kiln__node *node = top(walk)->node;
        walk->stack.length -= sizeof(frame);
        if (!is_lazy(node) || node->serial < walk->oldest || node->walk == searched)
            continue;
        found = node->walk == walk->serial;
        if (!found)
            node->walk = searched;
        for (int i = 0; i < node->input_count; i++)
            push(walk, node->inputs[i]);
    }
    walk->stack.length = 0;
    return found;
}

/* Nothing is kept by choice that dwarfs the data: all pairs of two vectors, say. */
static size_t affordable_bytes(const kiln__walk *walk) {
    size_t most = MODEST_BYTES;
    for (int i = 0; i < walk->count; i++) {
        const kiln__visit *visit = &walk->visits[i];
        if ((visit->ready || visit->keeping) && 4 * kiln__node_bytes(visit->node) > most)
            most = 4 * kiln__node_bytes(visit->node);
    }
    return most;
}

static bool must_keep(const kiln__node *node) {
    return node->form.op == KILN__SCATTER ||
           (node->form.op == KILN__FOLD && kiln__node_bytes(node) <= SMALL_FOLD_BYTES);
}

static kiln__keeping choose_keeping(const kiln__visit *visit, bool frugal, size_t affordable) {
    const kiln__node *node = visit->node;
    size_t bytes = kiln__node_bytes(node);
    if (must_keep(node))
        return KILN__KEEP;
    if (frugal || bytes > affordable || visit->work == 0 || node->form.op == KILN__WINDOW)
        return KILN__DROP;
    if (node->states && (node->carried || visit->work >= COSTLY))
        return KILN__KEEP;
    if (node->seen && visit->revisited && visit->work >= COSTLY)
        return node->handles ? KILN__KEEP_SPARE : KILN__KEEP;
    return KILN__DROP;
}

/* Foreign memory is also held by the handle that wraps it. */
static bool owns_whole_buffer(const kiln__node *node) {
    const kiln__buffer *buffer = node->buffer;
    return node->form.op == KILN__STORED && buffer && buffer->bytes == kiln__node_bytes(node) &&
           (buffer->foreign ? buffer->foreign->expendable && buffer->references == 2
                            : buffer->references == 1);
}

static bool is_former_state(const kiln__visit *visit, size_t affordable) {
    const kiln__node *node = visit->node;
    return node->rewrites && !node->handles && visit->work >= COSTLY && kiln__node_bytes(node) <= affordable;
}

static void decide(kiln__walk *walk, const kiln__walk_request *request) {
    bool frugal = request->frugal;
    size_t affordable = affordable_bytes(walk);
    bool takes_former = !frugal;
    for (int i = walk->count - 1; i >= 0; i--) {
        kiln__visit *visit = &walk->visits[i];
        const kiln__node *node = visit->node;
        visit->survives |= node->references > visit->uses;
        visit->donated = !visit->survives && owns_whole_buffer(node);
        if (visit->survives && !visit->keeping && is_lazy(node)) {
            bool former = takes_former && is_former_state(visit, affordable);
            takes_former &= !former;
            visit->keeping = former ? KILN__KEEP : choose_keeping(visit, frugal, affordable);
            if (request->forgetful && visit->keeping && !must_keep(node))
                visit->keeping = KILN__KEEP_SPARE;
        }
        if (visit->survives && visit->keeping != KILN__KEEP)
            for (int k = 0; k < inputs_of(node); k++)
                walk->visits[node->inputs[k]->visit].survives = true;
    }
}

static void add_word(kiln__walk *walk, uint64_t word) {
    if (walk->word_count == sizeof walk->words / sizeof *walk->words) {
        walk->key = kiln__digest_add(walk->key, walk->words, sizeof walk->words);
        walk->word_count = 0;
    }
    walk->words[walk->word_count++] = word;
}

static void add_operation(kiln__walk *walk, const kiln__node *node) {
    const kiln__form *form = &node->form;
    add_word(walk, (uint64_t)form->op << 32 | (uint64_t)form->axis << 16 | (uint64_t)form->mode);
    add_word(walk, form->fn      ? kiln__function_identity(form->fn)
                   : form->field ? (uintptr_t)form->field
                                 : (uint64_t)form->start);
    if (form->op == KILN__SLICE)
        add_word(walk, (uint64_t)form->step);
    if (form->op == KILN__SEGMENTS)
        add_word(walk, (uint64_t)form->start);
    for (int axis = 0; axis < form->rank && (form->op == KILN__PERMUTE || form->op == KILN__WINDOW); axis++)
        add_word(walk, (uint64_t)form->order[axis]);
    for (int k = 0; k < node->input_count; k++)
        add_word(walk, (uint64_t)node->inputs[k]->visit);
}

static void make_key(kiln__walk *walk) {
    walk->key = (kiln__digest){0, 0};
    walk->word_count = 0;
    for (const kiln__visit *visit = walk->visits; visit < walk->visits + walk->count; visit++) {
        const kiln__node *node = visit->node;
        add_word(walk, (uint64_t)inputs_of(node) << 32 | (unsigned)kiln__node_alignment(node) << 8 |
                           (unsigned)node->form.rank << 4 | (unsigned)visit->ready << 2 |
                           (unsigned)visit->donated << 1 | (visit->keeping != KILN__DROP));
        add_word(walk, (uintptr_t)node->form.type);
        for (int axis = 0; axis < node->form.rank; axis++)
            add_word(walk, (uint64_t)node->form.dims[axis]);
        if (!visit->ready)
            add_operation(walk, node);
    }
    walk->key = kiln__digest_add(walk->key, walk->words, walk->word_count * sizeof *walk->words);
}

static kiln_status keep_root(kiln__walk *walk, kiln__node *root, kiln__keeping keeping) {
    kiln_status status = visit_all(walk, root);
    if (status == KILN_OK)
        walk->visits[root->visit].keeping = keeping;
    return status;
}

kiln_status kiln__walk_run(kiln__walk *walk, const kiln__walk_request *request) {
    if (walk->stack.failed)
        kiln__text_free(&walk->stack);
    walk->serial += 2;
    walk->stack.length = 0;
    walk->count = 0;
    walk->checks = false;
    walk->oldest = UINT64_MAX;

    kiln_status status = KILN_OK;
    for (size_t i = 0; i < request->root_count && status == KILN_OK; i++)
        if (!kiln__node_is_ready(request->roots[i]))
            status = keep_root(walk, request->roots[i], KILN__KEEP);
    for (size_t i = 0; i < request->state_count && status == KILN_OK && !request->frugal; i++) {
        kiln__node *state = request->states[i];
        if (state->walk != walk->serial && state->carried && shares_work(walk, state) &&
            kiln__node_bytes(state) <= affordable_bytes(walk))
            status = keep_root(walk, state, request->forgetful ? KILN__KEEP_SPARE : KILN__KEEP);
    }
    if (status != KILN_OK)
        return status;
    decide(walk, request);
    make_key(walk);
    return KILN_OK;
}

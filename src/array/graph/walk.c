/* Which intermediates keep their values, of those that something will still refer to:
 *  - a scatter, since it may give other bits a second time, and a small fold, since it costs next to nothing;
 *  - a state that kiln_set put in place, once it is costly or its loop has been read before;
 *  - one costly state that kiln_set has replaced, for the other fields of a step that is not all set yet;
 *  - the next state of a loop that reads from each before it sets it, as a spare until then;
 *  - any other costly node that is being computed a second time for a new consumer, which is how a loop
 *    without kiln_set shows. With a handle it is spare, so that forgotten handles do not hold memory. */
#include "array/graph/walk.h"

#include "runtime/foreign.h"

#include <stdlib.h>

enum {
    STEP_WORK = 16, /* the least that a node counts for, so that a chain of cheap steps adds up */
    COSTLY = 64,
    SMALL_FOLD_BYTES = 64 << 10,
    MODEST_BYTES = 64 << 20
};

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

/* Nothing is kept by choice that dwarfs the data: all pairs of two vectors, say. */
static void afford(kiln__walk *walk, const kiln__node *data) {
    if (4 * kiln__node_bytes(data) > walk->affordable)
        walk->affordable = 4 * kiln__node_bytes(data);
}

static bool grow(kiln__walk *walk) {
    int capacity = walk->capacity ? 2 * walk->capacity : 64;
    kiln__visit *visits = realloc(walk->visits, (size_t)capacity * sizeof *visits);
    if (!visits)
        return false;
    walk->visits = visits;
    walk->capacity = capacity;
    return true;
}

static inline bool append(kiln__walk *walk, kiln__node *node) {
    if (walk->count == walk->capacity && !grow(walk))
        return false;
    kiln__visit *visits = walk->visits;
    bool ready = kiln__node_is_ready(node), fresh = !node->seen;
    int work = 0;
    if (ready) {
        afford(walk, node);
    } else if (node->form.op != KILN__SCALAR) {
        for (int i = 0, count = node->input_count; i < count; i++) {
            kiln__visit *input = &visits[node->inputs[i]->visit];
            input->uses++;
            input->revisited |= fresh;
            work = input->work > work ? input->work : work;
        }
        work += work < COSTLY ? own_work(&node->form) : 0;
        walk->oldest = node->serial < walk->oldest ? node->serial : walk->oldest;
    }
    if (node->heir && node->states &&
        (size_t)walk->forebear_count < sizeof walk->forebears / sizeof(kiln__node *))
        walk->forebears[walk->forebear_count++] = node;
    node->walk = walk->serial;
    node->visit = walk->count++;
    visits[node->visit] = (kiln__visit){.node = node, .ready = ready, .work = work};
    return true;
}

/* Depth first, with no recursion. Each lazy node on the path holds the one above it in `next`, and the number
 * of its inputs that are done in `visit`. */
static bool visit_all(kiln__walk *walk, kiln__node *root) {
    uint64_t serial = walk->serial;
    kiln__node *node = root->walk == serial ? NULL : root;
    root->next = NULL;
    for (int done = 0; node;) {
        while (done < node->input_count && node->inputs[done]->walk == serial)
            done++;
        kiln__node *next = done < node->input_count ? node->inputs[done++] : node;
        if (next != node && !kiln__node_is_ready(next)) {
            node->visit = done;
            next->next = node;
            node = next;
            done = 0;
        } else if (!append(walk, next)) {
            return false;
        } else if (next == node && (node = node->next)) {
            done = node->visit;
        }
    }
    return true;
}

/* Whether `state` needs a lazy node of the walk. Only nodes younger than the oldest of those can. */
static bool shares_work(const kiln__walk *walk, kiln__node *state) {
    uint64_t searched = walk->serial + 1;
    state->next = NULL;
    for (kiln__node *node = state, *waiting; node; node = waiting) {
        waiting = node->next;
        for (int i = 0; i < node->input_count; i++) {
            kiln__node *input = node->inputs[i];
            if (!is_lazy(input) || input->serial < walk->oldest || input->walk == searched)
                continue;
            if (input->walk == walk->serial)
                return true;
            input->walk = searched;
            input->next = waiting;
            waiting = input;
        }
    }
    return false;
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

/* Each state has one. A single cheap map is as quickly computed again, and then in place. */
static bool claims_to_be_heir(kiln__walk *walk, const kiln__visit *visit) {
    const kiln__node *node = visit->node;
    for (int i = 0; i < walk->forebear_count && node->handles && visit->work > STEP_WORK; i++) {
        const kiln__node *state = walk->forebears[i];
        if (node->serial > state->serial && node->size == state->size &&
            kiln__form_operation(&node->form) == state->heir) {
            walk->forebears[i] = walk->forebears[--walk->forebear_count];
            return true;
        }
    }
    return false;
}

static void decide(kiln__walk *walk, const kiln__walk_request *request) {
    bool frugal = request->frugal;
    size_t affordable = walk->affordable;
    bool takes_former = !frugal;
    for (int i = walk->count - 1; i >= 0; i--) {
        kiln__visit *visit = &walk->visits[i];
        kiln__node *node = visit->node;
        visit->survives |= node->references > visit->uses;
        if (!visit->survives) {
            visit->donated = owns_whole_buffer(node);
            continue;
        }
        if (!visit->keeping && is_lazy(node)) {
            bool former = takes_former && is_former_state(visit, affordable);
            takes_former &= !former;
            visit->keeping = former ? KILN__KEEP : choose_keeping(visit, frugal, affordable);
            node->expected =
                !visit->keeping && !frugal && !request->forgetful && claims_to_be_heir(walk, visit);
            if (node->expected || (request->forgetful && visit->keeping && !must_keep(node)))
                visit->keeping = KILN__KEEP_SPARE;
        }
        if (visit->keeping != KILN__KEEP)
            for (int k = 0; k < inputs_of(node); k++)
                walk->visits[node->inputs[k]->visit].survives = true;
    }
}

/* Returns the end of what it wrote. */
static uint64_t *describe(const kiln__visit *visit, uint64_t *word) {
    const kiln__node *node = visit->node;
    const kiln__form *form = &node->form;
    uint64_t flags = (unsigned)form->rank << 4 | (unsigned)visit->ready << 2 | (unsigned)visit->donated << 1 |
                     (visit->keeping != KILN__DROP);
    *word++ = visit->ready ? flags | (uint64_t)kiln__node_alignment(node) << 8
                           : flags | (uint64_t)form->op << 8 | (uint64_t)form->axis << 16 |
                                 (uint64_t)form->mode << 24 | (uint64_t)node->input_count << 32;
    *word++ = (uintptr_t)form->type;
    memcpy(word, form->dims, sizeof form->dims);
    word += form->rank;
    if (visit->ready)
        return word;
    *word++ = form->fn      ? kiln__function_identity(form->fn)
              : form->field ? (uintptr_t)form->field
                            : (uint64_t)form->start;
    if (form->op == KILN__SLICE || form->op == KILN__SEGMENTS)
        *word++ = (uint64_t)(form->op == KILN__SLICE ? form->step : form->start);
    if (form->op == KILN__PERMUTE || form->op == KILN__WINDOW)
        for (int axis = 0; axis < form->rank; axis++)
            *word++ = (uint64_t)form->order[axis];
    for (int i = 0, count = node->input_count; i < count; i += 2)
        *word++ = (uint64_t)node->inputs[i]->visit << 32 | (uint64_t)node->inputs[i + (i + 1 < count)]->visit;
    return word;
}

static void make_key(kiln__walk *walk) {
    enum { BATCH = 512, LONGEST = 4 + 2 * KILN_MAX_RANK + KILN__MAX_INPUTS / 2 };
    uint64_t words[2 + BATCH + LONGEST];
    walk->key = (kiln__digest){0, 0};
    for (const kiln__visit *visit = walk->visits, *last = visit + walk->count; visit < last;) {
        uint64_t *end = words;
        *end++ = walk->key.low;
        *end++ = walk->key.high;
        while (visit < last && end < words + BATCH)
            end = describe(visit++, end);
        walk->key = kiln__digest_of(words, (size_t)(end - words) * sizeof *words);
    }
}

static bool keep_root(kiln__walk *walk, kiln__node *root, kiln__keeping keeping) {
    if (!visit_all(walk, root))
        return false;
    walk->visits[root->visit].keeping = keeping;
    afford(walk, root);
    return true;
}

kiln_status kiln__walk_run(kiln__walk *walk, const kiln__walk_request *request) {
    walk->serial += 2;
    walk->count = walk->forebear_count = 0;
    walk->oldest = UINT64_MAX;
    walk->affordable = MODEST_BYTES;
    for (size_t i = 0; i < request->root_count; i++)
        if (!kiln__node_is_ready(request->roots[i]) && !keep_root(walk, request->roots[i], KILN__KEEP))
            return kiln__fail_memory();
    for (size_t i = 0; i < request->state_count && !request->frugal; i++) {
        kiln__node *state = request->states[i];
        if (is_lazy(state) && state->walk != walk->serial && state->carried &&
            kiln__node_bytes(state) <= walk->affordable && shares_work(walk, state) &&
            !keep_root(walk, state, request->forgetful ? KILN__KEEP_SPARE : KILN__KEEP))
            return kiln__fail_memory();
    }
    decide(walk, request);
    make_key(walk);
    return KILN_OK;
}

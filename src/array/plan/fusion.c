/* Decides which terms are cut. A term is fused into its consumers unless
 *  - it must exist: it is wanted, it is a collective, or something reads it whole;
 *  - computing it again costs more than storing it (the cost rule);
 *  - it is the last of the maps that follow a cut term, and so is stored in that term's place;
 *  - it has a loop, and the device is the CPU;
 *  - its consumer's kernel would grow too large, or keep too many temporaries alive (limits.c).
 * Costs are in instructions for each element. docs/arrays.md states the rule for users. */
#include "array/plan/plan.h"

#include <math.h>

enum {
    BYTE_COST = 10,       /* a GPU runs about this many instructions while it moves a byte */
    MAX_LAUNCH_COST = 64, /* a small array's share of a launch is capped, or loops would never store */
    SHORT_FOLD = 32,      /* up to this length a fold is unrolled */
    MANY_FOLDS = 1 << 14, /* if there are this many, which pays for a kernel of its own for each length */
    MANY_LOOPS = 1 << 10,
    GATHER_COST = 40, /* of a load from anywhere */
    MAX_UNROLLED_COST = 1024,
    MAX_COPIED_COST = 4096,
    MAX_COPIED_LOADS = 32, /* those of the parts of a concatenation take time where they are not wanted too */
    MAX_CONTEXTS = 32,
    MODEST_BYTES = 64 << 20
};
static const double launch_cost = 6e7;

/* One way in which a term is reached: from the passes at `level`, through the index changes in `path`. */
typedef struct context {
    int level;
    uint64_t path; /* 0 for none */
    double evaluations, copies;
} context;

typedef struct estimate {
    double cost, bytes; /* of one element, with all its producers fused */
    double loads;       /* from arrays, likewise */
    bool windowed;      /* it holds a stencil */
    bool deferred;      /* it takes a deferred fold */
    bool in_window, gathered, crowded;
    int context_count;
    context *contexts;
    bool follows; /* it could be computed right where the cut terms that it takes are */
} estimate;

static bool is_view(const kiln__term *term) {
    return term->form.op >= KILN__WINDOW && term->form.op <= KILN__ROLL;
}

/* How many elements of the input one element takes. */
static double fan_in(const kiln__term *term, int input) {
    if (term->form.op == KILN__WINDOW && input == 0)
        return (double)kiln__window_size(&term->form);
    if (term->form.op == KILN__FOLD && !term->collective)
        return (double)term->inputs[0]->form.dims[term->form.axis];
    return 1;
}

static double own_cost(const kiln__term *term) {
    switch (term->form.op) {
    case KILN__APPLY: return term->form.fn->cost;
    case KILN__FOLD: return fan_in(term, 0) * term->form.fn->cost;
    case KILN__GATHER: return GATHER_COST;
    case KILN__CONCATENATE: return 4;
    case KILN__ROLL: return 2;
    default: return 0;
    }
}

static bool is_short_fold(const kiln__term *term, const estimate *estimates) {
    if (term->form.op != KILN__FOLD)
        return false;
    int64_t length = term->inputs[0]->form.dims[term->form.axis];
    double cost = estimates[term->inputs[0]->id].cost + term->form.fn->cost;
    return length <= SHORT_FOLD && term->size >= MANY_FOLDS && (double)length * cost <= MAX_UNROLLED_COST;
}

static estimate as_stored(const kiln__term *term) {
    return (estimate){
        .cost = 1, .bytes = (double)term->form.type->size, .loads = 1, .deferred = term->deferred};
}

static void estimate_costs(kiln__term *term, estimate *estimates) {
    estimate *own = &estimates[term->id];
    term->collective = kiln__is_collective(term->form.op) && !is_short_fold(term, estimates);
    own->cost = own_cost(term);
    own->windowed = term->form.op == KILN__WINDOW;
    for (int i = 0; i < term->input_count; i++) {
        const kiln__term *input = term->inputs[i];
        int level = input->level + input->collective;
        term->level = level > term->level ? level : term->level;
        if (kiln__access_of(term, i) == KILN__WHOLE)
            continue;
        /* A stencil under a window is sure to be stored. */
        estimate stored = as_stored(input);
        const estimate *from = &estimates[input->id];
        from = term->form.op == KILN__WINDOW && from->windowed ? &stored : from;
        own->cost = fmin(own->cost + fan_in(term, i) * from->cost, 1e6);
        own->bytes = fmin(
            own->bytes + from->bytes * fmin((double)input->size / (double)term->size, fan_in(term, i)), 1e6);
        own->loads = fmin(own->loads + (input->size > 1 ? from->loads : 0), 1e3);
        own->windowed |= from->windowed;
        own->deferred |= from->deferred;
    }
    if (term->collective || term->form.op == KILN__STORED)
        *own = as_stored(term);
}

static void add_context(kiln__planner *planner, estimate *to, context added) {
    for (int i = 0; i < to->context_count; i++)
        if (to->contexts[i].level == added.level && to->contexts[i].path == added.path)
            return;
    if (to->context_count == MAX_CONTEXTS)
        to->crowded = true;
    else
        KILN__PUSH(&planner->arena, to->contexts, to->context_count, added);
}

static const char *apply_cost_rule(const kiln__term *term, const estimate *own, size_t affordable) {
    double evaluations = 0, copies = 0;
    int passes = 0;
    bool rides_along = false;
    for (int i = 0; i < own->context_count; i++) {
        const context *reached = &own->contexts[i];
        bool new_pass = true;
        for (int k = 0; k < i; k++)
            new_pass &= own->contexts[k].level != reached->level;
        passes += new_pass;
        evaluations += reached->evaluations;
        copies += reached->copies;
        rides_along |= reached->path == 0;
    }
    if (own->in_window && own->windowed)
        return "a stencil reads its neighbours";
    bool too_long = (copies > 1 && copies * own->cost > MAX_COPIED_COST) ||
                    (own->context_count > 2 && own->context_count * own->loads > MAX_COPIED_LOADS);
    if (own->crowded || (too_long && evaluations <= 1.5 * (double)term->size))
        return "it is used in too many ways to copy its code";
    if (kiln__term_bytes(term) > affordable ||
        (term->size == 1 && own->deferred && own->cost <= MAX_LAUNCH_COST))
        return NULL;
    double repeats = evaluations / (double)term->size - 1;
    /* A gather makes one scattered load from a stored array, and one for each input from a fused one. */
    double cost = own->cost + (own->gathered && own->loads > 1 ? GATHER_COST * (own->loads - 1) : 0);
    double again = repeats * cost + fmin(passes - 1, repeats) * BYTE_COST * own->bytes;
    double storing = (1 + passes) * BYTE_COST * (double)term->form.type->size +
                     (rides_along ? 0 : fmin(launch_cost / (double)term->size, MAX_LAUNCH_COST));
    return again > storing ? "storing it is cheaper than computing it again" : NULL;
}

static bool is_worth_own_map(const kiln__term *term, const estimate *own, size_t affordable) {
    double evaluations = term->kept ? (double)term->size : 0;
    for (int i = 0; i < own->context_count; i++)
        evaluations += own->contexts[i].evaluations;
    return term->form.op == KILN__APPLY && term->form.fn->head.iterates && !term->form.fn->head.subscripts &&
           !term->form.fn->checks && !own->windowed && term->size >= MANY_LOOPS &&
           evaluations >= (double)term->size && (term->kept || kiln__term_bytes(term) <= affordable);
}

/* Index changes of one kind and extent lead to the same place, whichever term makes them. */
static uint64_t extend_path(uint64_t path, const kiln__term *term, int input) {
    const kiln__term *from = term->inputs[input];
    uint64_t step[3 + 2 * KILN_MAX_RANK] = {path};
    if (term->form.op != KILN__APPLY) {
        step[1] = (uint64_t)term->id + 1;
        step[2] = (uint64_t)input;
    }
    for (int axis = 0; axis < KILN_MAX_RANK; axis++) {
        step[3 + 2 * axis] = (uint64_t)term->form.dims[axis];
        step[4 + 2 * axis] = (uint64_t)from->form.dims[axis];
    }
    return kiln__digest_of(step, sizeof step).low;
}

static void pass_contexts_on(kiln__planner *planner, kiln__term *term, estimate *estimates) {
    estimate *own = &estimates[term->id];
    int64_t size = term->collective ? kiln__elements_of(term)->size : term->size;
    /* A sort shares its pass with nothing. */
    context alone = {term->form.op == KILN__SORT ? -1 - term->id : term->level, 0, (double)size, 1};
    const context *contexts = term->cut ? &alone : own->contexts;
    for (int i = 0; i < term->input_count; i++) {
        kiln__term *input = term->inputs[i];
        kiln__access access = kiln__access_of(term, i);
        if (access == KILN__WHOLE && !kiln__term_is_apart(input))
            input->cut = term->form.op == KILN__SCATTER ? "a scatter updates it" : "it is read as a whole";
        if (kiln__term_is_apart(input) || input->input_count == 0)
            continue;
        estimate *from = &estimates[input->id];
        from->in_window |= term->form.op == KILN__WINDOW || (!term->cut && own->in_window);
        from->gathered |= (term->form.op == KILN__GATHER && i == 0) || (!term->cut && own->gathered);
        from->crowded |= !term->cut && own->crowded;
        double share = term->form.op == KILN__CONCATENATE ? (double)input->size / (double)term->size : 1;
        if (term->collective && input == kiln__init_of(term))
            share = (double)input->size / (double)size;
        for (int k = 0; k < (term->cut ? 1 : own->context_count); k++) {
            context reached = contexts[k];
            reached.path = access == KILN__IN_STEP ? reached.path : extend_path(reached.path, term, i);
            reached.evaluations *= share * fan_in(term, i);
            reached.copies *= fan_in(term, i);
            add_context(planner, from, reached);
        }
    }
}

static bool has_results_side(const kiln__term *term) {
    int op = term->form.op;
    return term->cut && !term->deferred &&
           (!term->collective || op == KILN__FOLD || op == KILN__SCAN || op == KILN__SEGMENTS);
}

/* Computing it beside the terms that it takes must not make more to store. */
static bool follows_cut_terms(const kiln__term *term, const estimate *estimates) {
    size_t taken = 0;
    for (int i = 0; i < term->input_count; i++) {
        const kiln__term *input = term->inputs[i];
        bool in_step = kiln__access_of(term, i) == KILN__IN_STEP;
        bool leads = input->cut ? has_results_side(input) && !input->kept : estimates[input->id].follows;
        if (in_step && leads && (input->uses == 1 || term->form.op == KILN__FIELD || term->size == 1))
            taken += input->form.type->size;
        else if (input->size != 1 || !(kiln__term_is_apart(input) || input->form.op == KILN__SCALAR))
            return false;
    }
    return taken >= term->form.type->size;
}

static void cut_after_followers(kiln__term *term, estimate *estimates) {
    bool follows = estimates[term->id].follows = !term->collective && follows_cut_terms(term, estimates);
    for (int i = 0; i < term->input_count && !follows; i++) {
        kiln__term *input = term->inputs[i];
        bool joins_it = term->cut && !term->collective && kiln__access_of(term, i) == KILN__IN_STEP;
        if (estimates[input->id].follows && kiln__term_can_be_cut(input) && !joins_it)
            input->cut = "a later pass reads it";
    }
}

void kiln__plan_cuts(kiln__planner *planner) {
    estimate *estimates = KILN__NEW(&planner->arena, estimate, (size_t)planner->term_count);
    size_t affordable = MODEST_BYTES;
    bool on_cpu = planner->dev->traits.skeletons == KILN__CPU_SKELETONS;
    for (int i = 0; i < planner->term_count; i++) {
        kiln__term *term = planner->terms[i];
        estimate_costs(term, estimates);
        term->cut = term->kept ? "it is a result" : term->collective ? "a later pass reads it" : NULL;
        if (kiln__term_is_apart(term) && 4 * kiln__term_bytes(term) > affordable)
            affordable = 4 * kiln__term_bytes(term);
    }
    for (int i = planner->term_count - 1; i >= 0; i--) {
        kiln__term *term = planner->terms[i];
        if (kiln__term_can_be_cut(term) && !is_view(term))
            term->cut = apply_cost_rule(term, &estimates[i], affordable);
        term->loops = on_cpu && is_worth_own_map(term, &estimates[i], affordable);
        if (term->loops && !term->cut)
            term->cut = "its loop is quicker in a map of its own";
        pass_contexts_on(planner, term, estimates);
    }
    for (int i = 0; i < planner->term_count; i++)
        cut_after_followers(planner->terms[i], estimates);
}

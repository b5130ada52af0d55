/* Copies a walk into terms, and says how each kind of term takes its inputs. */
#include "array/plan/plan.h"

#include "array/graph/build.h"

kiln__access kiln__access_of(const kiln__term *term, int input) {
    const kiln__term *from = term->inputs[input];
    switch (term->form.op) {
    case KILN__APPLY:
        if (kiln__takes_whole(term->form.fn, input))
            return KILN__WHOLE;
        return from->size == term->size ? KILN__IN_STEP : KILN__MOVED;
    case KILN__FIELD:
    case KILN__BROADCAST:
    case KILN__RESHAPE: return from->size == term->size ? KILN__IN_STEP : KILN__MOVED;
    case KILN__GATHER: return input == 1 && from->size == term->size ? KILN__IN_STEP : KILN__MOVED;
    case KILN__FOLD: return term->collective ? KILN__IN_STEP : KILN__MOVED;
    case KILN__SCAN: return input == 0 ? KILN__IN_STEP : KILN__MOVED;
    case KILN__SEGMENTS: return input == 0 ? KILN__IN_STEP : input == 1 ? KILN__WHOLE : KILN__MOVED;
    case KILN__SCATTER:
        if (input == 0)
            return KILN__WHOLE;
        return from->size == term->inputs[2]->size ? KILN__IN_STEP : KILN__MOVED;
    case KILN__COMPACT:
    case KILN__SORT: return KILN__IN_STEP;
    default: return KILN__MOVED;
    }
}

kiln__term *kiln__init_of(const kiln__term *term) {
    int input = term->form.op == KILN__SCAN ? 1 : term->form.op == KILN__SEGMENTS ? 2 : term->input_count;
    return input < term->input_count ? term->inputs[input] : NULL;
}

int64_t kiln__window_size(const kiln__form *window) {
    int64_t size = 1;
    for (int axis = 0; axis < window->rank; axis++)
        size *= window->order[axis];
    return size;
}

int kiln__own_weight(const kiln__term *term) {
    switch (term->form.op) {
    case KILN__SCALAR: return 1 + (int)(term->form.type->size / 24);
    case KILN__APPLY: return 1 + (term->form.fn->cost < 512 ? term->form.fn->cost : 512) / 32;
    case KILN__PERMUTE:
    case KILN__BROADCAST: return 1 + term->form.rank / 3;
    default: return 1;
    }
}

static kiln__term *add_term(kiln__planner *planner, const kiln__form *form, int64_t size, int input_count) {
    kiln__term *term = KILN__NEW(&planner->arena, kiln__term, 1);
    *term =
        (kiln__term){.form = *form, .size = size, .id = planner->term_count, .visit = -1, .alignment = 16};
    /* A CPU's compiler makes no vector code of a fold with masked loads. */
    term->unmasked = form->op == KILN__WINDOW && planner->dev->traits.skeletons == KILN__CPU_SKELETONS;
    term->input_count = input_count;
    term->inputs = KILN__NEW(&planner->arena, kiln__term *, (size_t)input_count);
    KILN__PUSH(&planner->arena, planner->terms, planner->term_count, term);
    return term;
}

/* A scatter works in place, so it needs a base that nothing else will look at. */
static kiln__term *private_base(kiln__planner *planner, kiln__term *base) {
    if (base->uses == 1 && !base->kept && (base->form.op != KILN__STORED || base->donated) &&
        base->form.op != KILN__SCALAR)
        return base;
    kiln__form form = kiln__form_like(&base->form, KILN__RESHAPE);
    kiln__term *copy = add_term(planner, &form, base->size, 1);
    copy->inputs[0] = base;
    copy->uses = 1;
    return copy;
}

void kiln__plan_terms(kiln__planner *planner, const kiln__walk *walk) {
    kiln__term **by_visit = KILN__NEW(&planner->arena, kiln__term *, (size_t)walk->count);
    for (int i = 0; i < walk->count; i++) {
        const kiln__visit *visit = &walk->visits[i];
        const kiln__node *node = visit->node;
        kiln__form form = visit->ready ? kiln__form_like(&node->form, KILN__STORED) : node->form;
        kiln__term *base =
            form.op == KILN__SCATTER ? private_base(planner, by_visit[node->inputs[0]->visit]) : NULL;

        kiln__term *term = by_visit[i] =
            add_term(planner, &form, node->size, visit->ready ? 0 : node->input_count);
        for (int k = 0; k < term->input_count; k++)
            term->inputs[k] = k == 0 && base ? base : by_visit[node->inputs[k]->visit];
        term->visit = i;
        term->alignment = kiln__node_alignment(node);
        term->uses = visit->uses;
        term->kept = visit->keeping != KILN__DROP;
        term->donated = visit->donated;
    }
}

/* A fold is deferred only if no launch must be added for it: all that follows from it is small arrays. */
void kiln__plan_deferrals(kiln__planner *planner) {
    enum { ONE_BLOCK = 1 << 13, MAX_BYTES = 32 };
    if (planner->dev->traits.skeletons != KILN__GPU_SKELETONS)
        return;
    bool *wanted_alone = KILN__NEW(&planner->arena, bool, (size_t)planner->term_count);
    for (int i = planner->term_count - 1; i >= 0; i--) {
        kiln__term *term = planner->terms[i];
        int64_t size = kiln__is_collective(term->form.op) ? kiln__elements_of(term)->size : term->size;
        wanted_alone[i] |= term->kept;
        term->deferred = term->form.op == KILN__FOLD && term->size == 1 && !wanted_alone[i] &&
                         size > ONE_BLOCK && size <= KILN__SMALL_STAGE && term->form.type->size <= MAX_BYTES;
        for (int k = 0; k < term->input_count; k++)
            wanted_alone[term->inputs[k]->id] |=
                size == 1 ? wanted_alone[i] || kiln__access_of(term, k) == KILN__WHOLE
                          : size > KILN__SMALL_STAGE || kiln__access_of(term, k) == KILN__WHOLE;
    }
}

/* Puts each cut term in the earliest stage that can take it, or in a new one. A stage can take a term that
 * runs over as many elements, if all that the term reads comes from earlier stages, or from this one at the
 * element's own position. So results that read the same input share a pass, and maps follow their fold. */
#include "array/plan/plan.h"

#include <stdlib.h>

enum { LOOK_BACK = 16, MAX_TUPLE_BYTES = 64, LIGHT = 32, SMALL_WINDOW = 9 };

/* What a cut term's kernel code would read. */
typedef struct needs {
    int count;
    kiln__read *reads;
    int weight;
    int in_step_count; /* of the terms, those that another member of a stage may have already */
    kiln__term **in_step;
    int cost;       /* of its functions */
    int64_t window; /* the most elements in any */
    int earliest;   /* the last stage that makes any of it */
} needs;

static void add_read(kiln__planner *planner, kiln__read **reads, int *count, kiln__read added) {
    for (int i = 0; i < *count; i++)
        if ((*reads)[i].term == added.term) {
            (*reads)[i].in_step &= added.in_step;
            (*reads)[i].in_order &= added.in_order;
            (*reads)[i].after |= added.after;
            (*reads)[i].whole |= added.whole;
            return;
        }
    KILN__PUSH(&planner->arena, *reads, *count, added);
}

/* How far a path through the terms strays from each element's own position. */
typedef enum drift { IN_STEP, IN_ORDER, ANYWHERE, WHOLE } drift;

static drift drift_of(const kiln__term *term, int input) {
    kiln__access access = kiln__access_of(term, input);
    if (access != KILN__MOVED || (term->form.op != KILN__APPLY && term->form.op != KILN__BROADCAST))
        return access == KILN__IN_STEP ? IN_STEP : access == KILN__WHOLE ? WHOLE : ANYWHERE;
    const kiln__form *from = &term->inputs[input]->form;
    int axis = from->rank;
    while (axis > 0 && from->dims[axis - 1] == 1)
        axis--;
    int64_t leading = kiln__extent(&term->form, 0, term->form.rank - from->rank + axis);
    return axis == 0 || leading == term->inputs[input]->size ? IN_ORDER : ANYWHERE;
}

static int weight_of(const kiln__term *input) {
    return kiln__term_is_apart(input) ? kiln__read_weight(input) : kiln__own_weight(input);
}

static int weight_with(const kiln__stage *stage, const needs *wanted) {
    int weight = stage->weight + wanted->weight;
    for (int i = 0; i < wanted->in_step_count; i++)
        weight -= wanted->in_step[i]->host == stage ? weight_of(wanted->in_step[i]) : 0;
    return weight;
}

/* A term's mark is the planner's plus the most drift that it was reached with. */
static void collect(kiln__planner *planner, const kiln__term *term, drift so_far, needs *found) {
    found->cost += term->form.fn ? term->form.fn->cost * (term->form.op == KILN__FOLD ? LIGHT : 1) : 0;
    if (term->form.op == KILN__WINDOW && kiln__window_size(&term->form) > found->window)
        found->window = kiln__window_size(&term->form);
    for (int i = 0; i < term->input_count; i++) {
        kiln__term *input = term->inputs[i];
        drift step = drift_of(term, i), total = step > so_far ? step : so_far;
        if (input->mark >= planner->mark + (int)total)
            continue;
        if (input->mark < planner->mark) {
            found->weight += weight_of(input);
            if (total == IN_STEP || input->form.op == KILN__SCALAR)
                KILN__PUSH(&planner->arena, found->in_step, found->in_step_count, input);
        }
        input->mark = planner->mark + (int)total;
        if (!kiln__term_is_apart(input)) {
            collect(planner, input, total, found);
            continue;
        }
        add_read(planner, &found->reads, &found->count,
                 (kiln__read){input, .in_step = total == IN_STEP, .in_order = total <= IN_ORDER,
                              .whole = total == WHOLE});
        if (input->stage && input->stage->index > found->earliest)
            found->earliest = input->stage->index;
    }
}

static needs needs_of(kiln__planner *planner, const kiln__term *term) {
    needs found = {.weight = 1 + kiln__own_weight(term)};
    planner->mark++;
    collect(planner, term, IN_STEP, &found);
    planner->mark += WHOLE;
    return found;
}

static kiln__domain domain_of(const kiln__term *term) {
    const kiln__form *form = &kiln__elements_of(term)->form;
    if (term->form.op == KILN__SCATTER || term->form.op == KILN__COMPACT)
        return (kiln__domain){1, kiln__elements_of(term)->size, 1, false};
    int axis = term->form.axis;
    return (kiln__domain){kiln__extent(form, 0, axis), form->dims[axis],
                          kiln__extent(form, axis + 1, form->rank),
                          term->form.op == KILN__SCAN && (term->form.mode & KILN_REVERSE)};
}

static bool can_supply(const kiln__stage *stage, const needs *wanted, bool after) {
    for (int i = 0; i < wanted->count; i++) {
        const kiln__read *read = &wanted->reads[i];
        if (read->term->stage == stage &&
            (!read->in_step || read->term->after != after || read->term->deferred))
            return false;
    }
    return true;
}

/* Where a launch costs more than the work, a light map is computed again for each neighbour that reads it. */
static bool can_repeat(const kiln__planner *planner, const kiln__stage *stage, const needs *wanted) {
    bool light = planner->dev->traits.skeletons == KILN__GPU_SKELETONS && stage->kind == KILN__APPLY &&
                 stage->size <= KILN__SMALL_STAGE / 2 && stage->weight <= LIGHT && wanted->weight <= LIGHT &&
                 wanted->window <= SMALL_WINDOW && !stage->repeats;
    for (int i = 0; i < stage->read_count; i++)
        light &= stage->reads[i].in_step || stage->reads[i].term->size == 1;
    for (int i = 0; i < stage->member_count; i++)
        light &= stage->members[i]->light;
    for (int i = 0; i < wanted->count; i++)
        light &= !wanted->reads[i].whole;
    return light;
}

static bool takes_from(const kiln__stage *stage, const needs *wanted) {
    for (int i = 0; i < wanted->count; i++)
        if (wanted->reads[i].term->stage == stage)
            return true;
    return false;
}

static bool same_inputs(const kiln__term *a, const kiln__term *b, int input) {
    return input >= a->input_count || a->inputs[input] == b->inputs[input];
}

static bool runs_as_one(const kiln__stage *stage, const kiln__term *term) {
    if (stage->kind == KILN__APPLY)
        return term->form.op == KILN__FOLD && stage->size == kiln__elements_of(term)->size;
    const kiln__term *other = stage->operands[0];
    kiln__domain domain = domain_of(term);
    size_t bytes = term->form.type->size;
    for (int i = 0; i < stage->operand_count; i++)
        bytes += stage->operands[i]->form.type->size;
    if (term->form.op != other->form.op || term->form.mode != other->form.mode ||
        term->deferred != other->deferred || term->input_count != other->input_count ||
        term->size != other->size || bytes > MAX_TUPLE_BYTES || domain.outer != stage->domain.outer ||
        domain.length != stage->domain.length || domain.inner != stage->domain.inner)
        return false;
    switch (term->form.op) {
    case KILN__SEGMENTS: return term->form.mode == KILN__SEGMENTS_FOLD && same_inputs(term, other, 1);
    case KILN__COMPACT: return same_inputs(term, other, 1);
    case KILN__SCATTER: return same_inputs(term, other, 1) && same_inputs(term, other, 3);
    default: return term->form.op != KILN__SORT;
    }
}

/* Sets `term->after` to the side on which it fits. */
static bool fits(const kiln__planner *planner, const kiln__stage *stage, kiln__term *term,
                 const needs *wanted) {
    /* A term that takes this stage's results saves a whole pass, which is worth a heavier kernel. */
    bool follows = takes_from(stage, wanted);
    if (weight_with(stage, wanted) >
        KILN__MAX_WEIGHT + (follows ? KILN__MAX_WEIGHT / 8 : KILN__MAX_WEIGHT / 2))
        return false;
    if (term->loops ? stage->loops || stage->kind != KILN__APPLY : stage->loops && term->collective)
        return false;
    term->after = term->collective;
    if (term->collective)
        return runs_as_one(stage, term) && can_supply(stage, wanted, false);
    bool fold = stage->kind == KILN__FOLD;
    if ((fold || stage->kind == KILN__APPLY) && term->size == stage->size &&
        (can_supply(stage, wanted, false) || can_repeat(planner, stage, wanted)))
        return true;
    term->after = true;
    follows |= fold && term->size == 1 && !stage->operands[0]->deferred;
    return (fold || stage->kind == KILN__SCAN || stage->kind == KILN__SEGMENTS) && follows &&
           term->size == stage->result_size && can_supply(stage, wanted, true);
}

static kiln__stage *find_stage(kiln__planner *planner, kiln__term *term, const needs *wanted) {
    int first = planner->stage_count - LOOK_BACK;
    for (int i = first > wanted->earliest ? first : wanted->earliest; i < planner->stage_count; i++)
        if (fits(planner, planner->stages[i], term, wanted))
            return planner->stages[i];
    kiln__stage *stage = KILN__NEW(&planner->arena, kiln__stage, 1);
    *stage = (kiln__stage){.index = planner->stage_count, .kind = KILN__APPLY, .size = term->size};
    stage->domain = (kiln__domain){1, term->size, 1, false};
    KILN__PUSH(&planner->arena, planner->stages, planner->stage_count, stage);
    term->after = term->collective;
    return stage;
}

static void place(kiln__planner *planner, kiln__term *term) {
    needs wanted = needs_of(planner, term);
    kiln__stage *stage = term->stage = find_stage(planner, term, &wanted);
    stage->weight = weight_with(stage, &wanted);
    for (int i = 0; i < wanted.in_step_count; i++)
        wanted.in_step[i]->host = stage;
    stage->loops |= term->loops;
    term->light = wanted.cost <= LIGHT;
    bool repeats = !term->after && !can_supply(stage, &wanted, false);
    stage->repeats |= repeats;
    for (int i = 0; i < stage->read_count && repeats; i++)
        stage->reads[i].in_step = stage->reads[i].in_order = false;
    for (int i = 0; i < wanted.count; i++) {
        kiln__read read = wanted.reads[i];
        read.after = term->after && !term->collective;
        if (read.term->stage != stage)
            add_read(planner, &stage->reads, &stage->read_count, read);
    }
    if (!term->collective) {
        KILN__PUSH(&planner->arena, stage->members, stage->member_count, term);
        return;
    }
    stage->kind = term->form.op;
    stage->domain = domain_of(term);
    stage->size = kiln__elements_of(term)->size;
    stage->result_size = term->size;
    KILN__PUSH(&planner->arena, stage->operands, stage->operand_count, term);
}

static int by_level(const void *first, const void *second) {
    const kiln__term *a = *(kiln__term *const *)first, *b = *(kiln__term *const *)second;
    return a->level != b->level ? a->level - b->level : a->id - b->id;
}

/* A single value that the first passes do not need, a loop's counter say, is placed after them. It can then
 * ride with the result of a fold. */
static void put_single_values_off(kiln__planner *planner) {
    bool *needed = KILN__NEW(&planner->arena, bool, (size_t)planner->term_count);
    for (int i = planner->term_count - 1; i >= 0; i--) {
        kiln__term *term = planner->terms[i];
        term->level += term->level == 0 && term->size == 1 && !term->collective && !needed[i];
        for (int k = 0; k < term->input_count; k++)
            needed[term->inputs[k]->id] |= term->level == 0;
    }
}

void kiln__plan_stages(kiln__planner *planner) {
    put_single_values_off(planner);
    kiln__term **cut = KILN__NEW(&planner->arena, kiln__term *, (size_t)planner->term_count);
    size_t count = 0;
    for (int i = 0; i < planner->term_count; i++)
        if (planner->terms[i]->cut)
            cut[count++] = planner->terms[i];
    qsort(cut, count, sizeof(kiln__term *), by_level);
    for (size_t i = 0; i < count; i++)
        place(planner, cut[i]);
}

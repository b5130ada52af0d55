/* Joins neighbouring stages of stencil steps into passes. A pass takes as many steps as its tile can hold, or
 * a few less if that divides the chain evenly, so that all passes of a loop are one kernel. A stencil that no
 * pass takes stays a map, with one load for each neighbour. */
#include "array/plan/pass.h"

enum { MAX_STEPS = 24 };

static bool reads_from(const kiln__stage *stage, int first) {
    for (int i = 0; i < stage->read_count; i++)
        if (stage->reads[i].term->stage && stage->reads[i].term->stage->index >= first)
            return true;
    return false;
}

static bool reads_partials(const kiln__stage *stage) {
    for (int i = 0; i < stage->read_count; i++)
        if (stage->reads[i].term->deferred)
            return true;
    return false;
}

/* The end of the maps of one size, each of which reads from those before it. */
static int chain_end(const kiln__planner *planner, int first) {
    int end = first + 1;
    while (end < planner->stage_count && planner->stages[end]->kind == KILN__APPLY &&
           planner->stages[end]->size == planner->stages[first]->size &&
           reads_from(planner->stages[end], first))
        end++;
    return end;
}

/* How many of the stages, `length` in all, the first pass takes; 0 for none. */
static int choose_pass(kiln__planner *planner, kiln__stage *const *stages, int length, kiln__pass **chosen) {
    kiln__pass *passes[MAX_STEPS + 1] = {0};
    int weight = 0, most = 0;
    for (int steps = 1; steps <= length && steps <= MAX_STEPS; steps++) {
        kiln__pass *pass = kiln__pass_new(planner, steps, stages);
        weight += stages[steps - 1]->weight;
        if (!pass || reads_partials(stages[steps - 1]) || weight > 4 * KILN__MAX_WEIGHT)
            break;
        if (kiln__pass_fits(pass, &planner->dev->traits, steps))
            passes[most = steps] = pass;
    }
    int steps = most;
    while (steps && (!passes[steps] || length % steps))
        steps--;
    steps = 4 * steps >= 3 * most ? steps : most;
    *chosen = passes[steps];
    return steps;
}

static void add_outer_reads(kiln__planner *planner, kiln__stage *joined, const kiln__stage *stage) {
    for (int i = 0; i < stage->read_count; i++) {
        kiln__term *term = stage->reads[i].term;
        if (term->stage != joined && term->mark != planner->mark)
            KILN__PUSH(&planner->arena, joined->reads, joined->read_count, ((kiln__read){.term = term}));
        term->mark = planner->mark;
    }
}

static kiln__stage *join(kiln__planner *planner, kiln__pass *pass, int count, kiln__stage *const *stages) {
    kiln__stage *joined = KILN__NEW(&planner->arena, kiln__stage, 1);
    *joined = (kiln__stage){
        .kind = KILN__WINDOW, .domain = stages[0]->domain, .size = stages[0]->size, .pass = pass};
    planner->mark++;
    for (int s = 0; s < count; s++) {
        add_outer_reads(planner, joined, stages[s]);
        for (int m = 0; m < stages[s]->member_count; m++) {
            stages[s]->members[m]->stage = joined;
            KILN__PUSH(&planner->arena, joined->members, joined->member_count, stages[s]->members[m]);
        }
    }
    return joined;
}

void kiln__plan_chains(kiln__planner *planner) {
    kiln__stage **stages = planner->stages;
    int count = 0;
    for (int first = 0, end = 0; first < planner->stage_count; count++) {
        end = first < end ? end : chain_end(planner, first);
        kiln__pass *pass;
        int steps = choose_pass(planner, stages + first, end - first, &pass);
        stages[count] = steps ? join(planner, pass, steps, stages + first) : stages[first];
        stages[count]->index = count;
        first += steps ? steps : 1;
    }
    planner->stage_count = count;
}

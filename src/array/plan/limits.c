/* Cuts terms so that no kernel grows too large, or keeps too many temporaries alive. A term's cone is all
 * that would be fused into it, and its depth is the longest path to it from an input.
 *
 * A cone that is too large is cut right across, at the depth where the fewest bytes pass for the work below.
 * In a loop that is between two steps, so its kernels store only the state, and repeat. */
#include "array/plan/plan.h"

enum { MAX_TEMPORARIES = 3, LARGE_BYTES = 1 << 20, SLIGHT_WEIGHT = 4, WIDEST_CUT = 16 };

typedef struct extent {
    int weight, temporaries; /* of its cone, at most */
    int depth, last_use;     /* the depth of its deepest consumer */
} extent;

typedef struct limiter {
    kiln__planner *planner;
    extent *extents;
    kiln__term **cone;
    int cone_count;
    int *counted; /* by depth: the mark under which a temporary with that last use was counted */
} limiter;

/* A temporary that a kernel should not keep waiting: a large one, or a deferred fold. */
static bool is_burden(const kiln__term *term) {
    return term->deferred || (term->cut && !term->kept && kiln__term_bytes(term) >= LARGE_BYTES);
}

/* Temporaries that end together, like the arrays of a loop's state, count as one. */
static bool counts_as_temporary(limiter *l, const kiln__term *term) {
    int *counted = &l->counted[l->extents[term->id].last_use];
    if (!is_burden(term) || term->deferred || *counted == l->planner->mark)
        return term->deferred;
    *counted = l->planner->mark;
    return true;
}

/* Counts each term once, where the running sums count it once for each use. */
static void weigh_cone(limiter *l, const kiln__term *term, extent *total) {
    total->weight += kiln__own_weight(term);
    for (int i = 0; i < term->input_count; i++) {
        kiln__term *input = term->inputs[i];
        if (input->mark == l->planner->mark)
            continue;
        input->mark = l->planner->mark;
        if (kiln__term_is_apart(input)) {
            total->weight += kiln__read_weight(input);
            total->temporaries += counts_as_temporary(l, input);
        } else {
            l->cone[l->cone_count++] = input;
            weigh_cone(l, input, total);
        }
    }
}

/* A slight term is computed again beyond the cut. */
static bool crosses(const limiter *l, const kiln__term *term, int depth) {
    const extent *own = &l->extents[term->id];
    return own->depth <= depth && depth < own->last_use && own->weight > SLIGHT_WEIGHT;
}

/* The weight that a cut at this depth takes away for each byte that it stores, or 0 if it cannot be made. */
static double worth_of_cut(const limiter *l, const kiln__term *top, int depth) {
    double weight = 0, bytes = 0;
    for (int i = 0; i < l->cone_count; i++) {
        const kiln__term *term = l->cone[i];
        weight += l->extents[term->id].depth <= depth ? kiln__own_weight(term) : 0;
        if (!crosses(l, term, depth))
            continue;
        if (!kiln__term_can_be_cut(term) || term->size > WIDEST_CUT * top->size)
            return 0;
        bytes += (double)kiln__term_bytes(term);
    }
    return bytes > 0 && weight > KILN__MAX_WEIGHT / 4.0 ? weight / bytes : 0;
}

static const char too_large[] = "one kernel would be too large";

static bool cut_across(limiter *l, const kiln__term *top) {
    double best = 0;
    int chosen = -1;
    for (int i = 0; i < l->cone_count; i++) {
        int depth = l->extents[l->cone[i]->id].depth;
        double worth = worth_of_cut(l, top, depth);
        chosen = worth > best ? depth : chosen;
        best = worth > best ? worth : best;
    }
    for (int i = 0; i < l->cone_count; i++)
        if (crosses(l, l->cone[i], chosen))
            l->cone[i]->cut = too_large;
    return best > 0;
}

/* Cuts below windows and broadcasts, which may be far larger than what they show. */
static bool cut_heaviest_input(const limiter *l, const kiln__term *term, bool by_temporaries) {
    kiln__term *heaviest = NULL;
    int most = 1;
    for (int i = 0; i < term->input_count; i++) {
        kiln__term *input = term->inputs[i];
        while (!input->cut && (input->form.op == KILN__WINDOW || input->form.op == KILN__BROADCAST) &&
               !kiln__term_is_apart(input->inputs[0]))
            input = input->inputs[0];
        int load = by_temporaries ? l->extents[input->id].temporaries : l->extents[input->id].weight;
        if (kiln__term_can_be_cut(input) && load > most && !(by_temporaries && input->size > term->size)) {
            heaviest = input;
            most = load;
        }
    }
    if (heaviest)
        heaviest->cut = by_temporaries ? "fusing further would hold too many temporaries" : too_large;
    return heaviest;
}

static void limit(limiter *l, const kiln__term *term) {
    extent *own = &l->extents[term->id];
    own->weight = kiln__own_weight(term);
    for (int i = 0; i < term->input_count; i++) {
        const kiln__term *input = term->inputs[i];
        const extent *from = &l->extents[input->id];
        own->weight += kiln__term_is_apart(input) ? kiln__read_weight(input) : from->weight;
        own->temporaries += kiln__term_is_apart(input) ? is_burden(input) : from->temporaries;
    }
    for (bool stale = own->weight > KILN__MAX_WEIGHT || own->temporaries > MAX_TEMPORARIES; stale;) {
        own->weight = own->temporaries = l->cone_count = 0;
        l->planner->mark++;
        weigh_cone(l, term, own);
        stale = own->weight > KILN__MAX_WEIGHT
                    ? cut_across(l, term) || cut_heaviest_input(l, term, false)
                    : own->temporaries > MAX_TEMPORARIES && cut_heaviest_input(l, term, true);
    }
}

void kiln__plan_limits(kiln__planner *planner) {
    kiln__arena *arena = &planner->arena;
    size_t count = (size_t)planner->term_count;
    limiter l = {planner, KILN__NEW(arena, extent, count), KILN__NEW(arena, kiln__term *, count), 0,
                 KILN__NEW(arena, int, count + 1)};
    for (size_t i = 0; i < count; i++) {
        const kiln__term *term = planner->terms[i];
        int *depth = &l.extents[i].depth;
        for (int k = 0; k < term->input_count; k++)
            *depth = (int)kiln__most(*depth, l.extents[term->inputs[k]->id].depth + 1);
        for (int k = 0; k < term->input_count; k++) {
            int *last_use = &l.extents[term->inputs[k]->id].last_use;
            *last_use = (int)kiln__most(*last_use, *depth);
        }
    }
    for (size_t i = 0; i < count; i++)
        limit(&l, planner->terms[i]);
}

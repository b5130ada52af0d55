/* Fault records. A bad index must fail only the results that depend on its check, so checks share a record
 * where the same results depend on them. Most plans need one at most. */
#include "array/plan/plan.h"

static int record_for(kiln__planner *planner, uint64_t dependents) {
    kiln__checks *checks = &planner->checks;
    int record = 0;
    while (record < checks->record_count && checks->of_record[record] != dependents &&
           record < KILN__MAX_RECORDS - 1)
        record++;
    checks->record_count += record == checks->record_count;
    checks->of_record[record] |= dependents;
    return record;
}

void kiln__plan_checks(kiln__planner *planner, const kiln__walk *walk) {
    uint64_t *of_visit = planner->checks.of_visit = KILN__NEW(&planner->arena, uint64_t, (size_t)walk->count);
    for (int i = 0, result = 0; i < walk->count; i++)
        if (walk->visits[i].keeping)
            of_visit[i] = kiln__result_bit(result++);
    for (int i = walk->count - 1; i >= 0; i--) {
        const kiln__node *node = walk->visits[i].node;
        for (int k = 0; k < node->input_count && !walk->visits[i].ready; k++)
            of_visit[node->inputs[k]->visit] |= of_visit[i];
    }
    for (int i = 0; i < planner->term_count; i++) {
        kiln__term *term = planner->terms[i];
        if (!kiln__form_checks(&term->form))
            continue;
        uint64_t dependents = of_visit[term->visit];
        /* Scatters or segments that run as one have the same indices, which are checked once. */
        for (int k = 0; term->collective && k < term->stage->operand_count; k++)
            dependents |= of_visit[term->stage->operands[k]->visit];
        term->record = record_for(planner, dependents);
    }
}

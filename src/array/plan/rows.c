/* Finds folds of rows whose results only ever go back to the same rows, as in a softmax or a normalisation.
 * Such stages share one launch, in which a block takes its rows through all of them, so that memory is read
 * once and the later stages find the rows in the cache. */
#include "array/plan/plan.h"

enum { MAX_STAGES = 4, LONGEST_ROW = 1 << 15, FEW_ELEMENTS = 1 << 13, MAX_ITEM_BYTES = 64 };

static bool has_small_items(const kiln__stage *stage) {
    for (int i = 0; i < stage->operand_count; i++)
        if (stage->operands[i]->form.type->size > MAX_ITEM_BYTES)
            return false;
    return true;
}

/* The rows must run through memory, and keep every processor busy, unless a launch is all that counts. */
static bool can_lead(const kiln__stage *stage, const kiln__traits *traits) {
    bool streams = false;
    for (int i = 0; i < stage->read_count; i++)
        streams |= stage->reads[i].in_step && !stage->reads[i].after;
    return stage->kind == KILN__FOLD && stage->domain.inner == 1 && stage->domain.length <= LONGEST_ROW &&
           streams && (stage->domain.outer >= traits->processors || stage->size <= FEW_ELEMENTS) &&
           has_small_items(stage);
}

static bool can_follow(const kiln__stage *stage, const kiln__stage *leader) {
    bool same_rows = stage->kind == KILN__FOLD && stage->domain.inner == 1 &&
                     stage->domain.length == leader->domain.length;
    if (stage->size != leader->size || !(same_rows || stage->kind == KILN__APPLY) || !has_small_items(stage))
        return false;
    bool follows = false;
    for (int i = 0; i < stage->read_count; i++) {
        const kiln__read *read = &stage->reads[i];
        bool made_here = read->term->stage && read->term->stage->index == leader->index;
        if (made_here && !read->in_order)
            return false;
        follows |= made_here;
    }
    return follows;
}

void kiln__plan_rows(kiln__planner *planner) {
    const kiln__traits *traits = &planner->dev->traits;
    kiln__stage **stages = planner->stages;
    for (int first = 0, next, launches = 0; first < planner->stage_count; first = next) {
        kiln__stage *leader = stages[first];
        /* Later stages still have their old numbers, which are higher. */
        leader->index = launches++;
        bool leads = traits->skeletons == KILN__GPU_SKELETONS && can_lead(leader, traits);
        int weight = leader->weight;
        for (next = first + 1; leads && next < planner->stage_count && next < first + MAX_STAGES; next++) {
            weight += stages[next]->weight;
            if (weight > KILN__MAX_WEIGHT || !can_follow(stages[next], leader))
                break;
            stages[next]->index = leader->index;
            stages[next]->domain = leader->domain;
            stages[next]->shares_launch = leader->shares_launch = true;
        }
    }
}

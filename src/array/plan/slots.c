/* Memory. Each value that outlives its stage has a store, and stores that are never alive together share a
 * slot, which is one buffer when the plan runs.
 *
 * A long plan of small kernels is replayed as a graph, where each changed address costs more than a kernel.
 * So it is made steady: its temporaries lie in one workspace, and share nothing with its inputs and results.
 */
#include "array/plan/plan.h"

enum { STEADY_STAGES = 8, STEADY_BYTES = 2 << 20, MAX_WORKSPACE = 32 << 20, ALIGNMENT = 256 };

kiln__store *kiln__store_new(kiln__planner *planner, size_t bytes, int stage) {
    kiln__store *store = KILN__NEW(&planner->arena, kiln__store, 1);
    *store = (kiln__store){.bytes = bytes, .first = stage, .last = stage, .donor = -1};
    KILN__PUSH(&planner->arena, planner->stores, planner->store_count, store);
    return store;
}

static kiln__store *store_of(kiln__planner *planner, kiln__term *term) {
    if (!term->store) {
        term->store =
            kiln__store_new(planner, kiln__term_bytes(term) * (term->deferred ? KILN__MAX_PARTIALS : 1),
                            term->stage ? term->stage->index : -1);
        term->store->kept = term->kept;
        term->store->donor = term->donated ? term->visit : -1;
    }
    return term->store;
}

/* An element may be written where it was read, if nothing else needs what was there. */
static void reuse_in_place(kiln__planner *planner, const kiln__stage *stage) {
    planner->mark++;
    for (int m = 0; m < stage->member_count; m++) {
        const kiln__term *member = stage->members[m];
        for (int r = 0; r < stage->read_count && member->store && !member->after; r++) {
            const kiln__read *read = &stage->reads[r];
            kiln__store *old = read->term->store;
            if (old && !old->kept && old->last == stage->index && old->bytes == member->store->bytes &&
                read->in_step && !read->after && !kiln__is_bulky(read->term->form.type) &&
                read->term->mark != planner->mark) {
                read->term->mark = planner->mark;
                member->store->overwrites = old;
                break;
            }
        }
    }
}

static void store_operand(kiln__planner *planner, kiln__term *operand) {
    int op = operand->form.op;
    if (op == KILN__SCATTER)
        store_of(planner, operand)->overwrites = store_of(planner, operand->inputs[0]);
    if (op == KILN__COMPACT) {
        kiln__term *first = operand->stage->operands[0];
        operand->length =
            first->length ? first->length : kiln__store_new(planner, sizeof(int64_t), operand->stage->index);
        operand->length->kept = true;
    }
}

void kiln__plan_stores(kiln__planner *planner) {
    for (int i = 0; i < planner->term_count; i++)
        if (planner->terms[i]->kept || planner->terms[i]->donated)
            store_of(planner, planner->terms[i]);
    for (int s = 0; s < planner->stage_count; s++) {
        const kiln__stage *stage = planner->stages[s];
        for (int r = 0; r < stage->read_count; r++)
            if (stage->reads[r].term->stage || stage->reads[r].term->donated)
                store_of(planner, stage->reads[r].term)->last = stage->index;
        for (int i = 0; i < stage->operand_count; i++)
            store_operand(planner, stage->operands[i]);
    }
    planner->steady =
        planner->stage_count >= STEADY_STAGES && planner->dev->traits.skeletons == KILN__GPU_SKELETONS;
    for (int i = 0; i < planner->store_count; i++)
        planner->steady &= planner->stores[i]->bytes <= STEADY_BYTES;
    for (int s = 0; s < planner->stage_count && !planner->steady; s++)
        if (!planner->stages[s]->shares_launch)
            reuse_in_place(planner, planner->stages[s]);
}

typedef struct store_list {
    int count;
    kiln__store **stores;
} store_list;

/* A result's buffer has its exact size. A temporary may take one of about its size, which grows if it can. */
static bool suits(const kiln__planner *planner, const kiln__slot *slot, const kiln__store *store) {
    if (store->kept || store->donor >= 0)
        return slot->bytes == store->bytes && slot->offset < 0 && !planner->steady;
    if (slot->offset < 0 && planner->steady)
        return false;
    size_t most = slot->donor < 0 && slot->offset < 0 ? 2 * slot->bytes : slot->bytes;
    return store->bytes <= most && 2 * store->bytes > slot->bytes;
}

static int take_slot(kiln__planner *planner, store_list *finished, const kiln__store *store) {
    enum { SEARCHED = 64 };
    int found = -1;
    for (int i = finished->count - 1; i >= 0 && i >= finished->count - SEARCHED; i--) {
        const kiln__slot *slot = &planner->slots[finished->stores[i]->slot];
        found = suits(planner, slot, store) && (found < 0 || slot->bytes == store->bytes) ? i : found;
        if (found == i && slot->bytes == store->bytes)
            break;
    }
    if (found >= 0) {
        int taken = finished->stores[found]->slot;
        finished->stores[found] = finished->stores[--finished->count];
        if (store->bytes > planner->slots[taken].bytes)
            planner->slots[taken].bytes = store->bytes;
        return taken;
    }
    kiln__slot slot = {store->bytes, store->donor, -1};
    if (planner->steady && !store->kept && store->donor < 0) {
        slot.offset = (int)planner->workspace_bytes;
        planner->workspace_bytes += kiln__align(store->bytes, ALIGNMENT);
        planner->steady = planner->workspace_bytes < MAX_WORKSPACE;
    }
    KILN__PUSH(&planner->arena, planner->slots, planner->slot_count, slot);
    return planner->slot_count - 1;
}

void kiln__plan_slots(kiln__planner *planner) {
    kiln__arena *arena = &planner->arena;
    size_t times = (size_t)planner->stage_count + 1;
    store_list *begin = KILN__NEW(arena, store_list, times), *end = KILN__NEW(arena, store_list, times);
    for (int i = 0; i < planner->store_count; i++)
        if (planner->stores[i]->overwrites)
            planner->stores[i]->overwrites->last = planner->stage_count; /* its heir frees the slot */
    for (int i = 0; i < planner->store_count; i++) {
        kiln__store *store = planner->stores[i];
        KILN__PUSH(arena, begin[store->first + 1].stores, begin[store->first + 1].count, store);
        if (!store->kept && store->last < planner->stage_count)
            KILN__PUSH(arena, end[store->last + 1].stores, end[store->last + 1].count, store);
    }
    for (int i = planner->store_count - 1; i >= 0; i--)
        for (kiln__store *store = planner->stores[i];
             store->kept && store->overwrites && !store->overwrites->kept; store = store->overwrites)
            store->overwrites->kept = true; /* its slot becomes a result's */
    store_list finished = {0, KILN__NEW(arena, kiln__store *, (size_t)planner->store_count)};
    for (size_t time = 0; time < times; time++) {
        for (int i = 0; i < begin[time].count; i++) {
            kiln__store *store = begin[time].stores[i];
            store->slot = store->overwrites ? store->overwrites->slot : take_slot(planner, &finished, store);
        }
        for (int i = 0; i < end[time].count; i++)
            finished.stores[finished.count++] = end[time].stores[i];
    }
}

/* One run of a schedule on the evaluator's walk: memory, verdicts, arguments, the launch, and the results. */
#include "array/run/evaluate.h"

#include "base/log.h"

/* A spare value outlives the one that follows from it by this many rounds, for a second read. */
enum { SPARE_GRACE = 1 };

/* Grows one of the regions that all schedules share. It starts as zeros. */
static kiln_status reserve(kiln_device *dev, kiln__buffer **region, size_t bytes) {
    if (bytes <= (*region ? (*region)->bytes : 0))
        return KILN_OK;
    kiln__buffer_release(dev, *region);
    *region = NULL;
    kiln__buffer *grown = kiln__buffer_new(dev, bytes);
    kiln_status status = grown ? kiln__buffer_zero(dev, grown, 0, grown->bytes) : kiln__last_status();
    if (status == KILN_OK)
        *region = grown;
    else
        kiln__buffer_release(dev, grown);
    return status;
}

static kiln_status fill_slots(kiln__evaluator *evaluator, kiln__schedule *schedule) {
    kiln_device *dev = evaluator->graph.dev;
    for (int i = 0; i < schedule->slot_count; i++) {
        const kiln__slot *slot = &schedule->slots[i];
        if (slot->offset >= 0 || schedule->buffers[i])
            continue;
        schedule->buffers[i] = slot->donor < 0
                                   ? kiln__buffer_new(dev, slot->bytes)
                                   : kiln__buffer_retain(evaluator->walk.visits[slot->donor].node->buffer);
        if (!schedule->buffers[i])
            return kiln__last_status();
    }
    kiln_status status = reserve(dev, &evaluator->workspace, schedule->workspace_bytes);
    return status == KILN_OK ? reserve(dev, &evaluator->zeroed, schedule->zeroed_bytes) : status;
}

/* The runtime hands freed blocks out last first, so this order gives the next run the same addresses. */
static void empty_slots(kiln_device *dev, kiln__schedule *schedule) {
    for (int i = schedule->slot_count - 1; i >= 0; i--) {
        kiln__buffer_release(dev, schedule->buffers[i]);
        schedule->buffers[i] = NULL;
    }
}

/* The results among `dependents` come to stand or fall with `verdict`. Neighbours that were alike stay so. */
static kiln_status pass_doubt_on(kiln__verdicts *verdicts, const kiln__schedule *schedule,
                                 kiln__verdict *verdict, uint64_t dependents) {
    kiln__verdict *before = verdict, *after = verdict;
    kiln_status status = KILN_OK;
    for (int i = 0; i < schedule->result_count && status == KILN_OK; i++) {
        kiln__verdict **own = &schedule->results[i].verdict;
        if (!(dependents & kiln__result_bit(i)))
            continue;
        if (*own == before) {
            kiln__verdict_release(*own);
            *own = kiln__verdict_retain(after);
        } else {
            before = *own;
            status = kiln__verdict_join(verdicts, own, verdict);
            after = *own;
        }
    }
    return status;
}

/* Orders the inputs' uses, and passes their verdicts on. */
static kiln_status claim_inputs(kiln__evaluator *evaluator, const kiln__schedule *schedule, bool jointly) {
    kiln__graph *graph = &evaluator->graph;
    kiln_status status = KILN_OK;
    for (int i = 0; i < evaluator->walk.count && status == KILN_OK; i++) {
        const kiln__visit *visit = &evaluator->walk.visits[i];
        kiln__node *node = visit->node;
        kiln__node_unshare(graph, node);
        if (node->buffer)
            status = kiln__buffer_use(graph->dev, node->buffer, NULL, visit->donated);
        if (node->verdict && status == KILN_OK)
            status = pass_doubt_on(&graph->verdicts, schedule, node->verdict,
                                   jointly ? UINT64_MAX : schedule->checks.of_visit[i]);
    }
    return status;
}

/* Counts in `*opened` those that it fills in, whether it succeeds or not. */
static kiln_status open_records(kiln__graph *graph, const kiln__schedule *schedule, bool jointly,
                                kiln__verdict **records, int *opened) {
    kiln_status status = KILN_OK;
    for (int i = 0; i < schedule->checks.record_count && status == KILN_OK; i++, ++*opened) {
        bool shared = i > 0 && (jointly || kiln__verdicts_are_scarce(&graph->verdicts));
        records[i] = shared ? kiln__verdict_retain(records[0])
                            : kiln__verdict_open(graph->dev, &graph->verdicts, NULL);
        status = records[i] ? pass_doubt_on(&graph->verdicts, schedule, records[i],
                                            jointly ? UINT64_MAX : schedule->checks.of_record[i])
                            : kiln__last_status();
    }
    return status;
}

static void patch_arguments(kiln__evaluator *evaluator, const kiln__schedule *schedule,
                            kiln__verdict *const *records) {
    const kiln__verdicts *verdicts = &evaluator->graph.verdicts;
    for (const kiln__patch *patch = schedule->patches; patch < schedule->patches + schedule->patch_count;
         patch++) {
        void *address;
        switch (patch->kind) {
        case KILN__PATCH_SCALAR:
            memcpy(patch->at, evaluator->walk.visits[patch->from].node->inputs, patch->size);
            continue;
        case KILN__PATCH_READY: address = kiln__node_address(evaluator->walk.visits[patch->from].node); break;
        case KILN__PATCH_STORE: address = schedule->buffers[patch->from]->address; break;
        case KILN__PATCH_WORKSPACE:
            address = evaluator->workspace ? evaluator->workspace->address + patch->from : NULL;
            break;
        case KILN__PATCH_ZEROED: address = evaluator->zeroed ? evaluator->zeroed->address : NULL; break;
        case KILN__PATCH_FAULT: address = kiln__verdict_record(verdicts, records[patch->from]); break;
        default: address = kiln__verdicts_spare(verdicts);
        }
        memcpy(patch->at, &address, sizeof address);
    }
}

static void store_result(kiln__graph *graph, const kiln__visit *visit, const kiln__schedule *schedule,
                         const kiln__result *result) {
    kiln__node *node = visit->node;
    kiln__verdict_release(node->verdict);
    node->verdict = kiln__verdict_retain(result->verdict);
    if (result->length_slot >= 0) {
        kiln__buffer_release(graph->dev, node->length); /* of a spare value that was dropped */
        node->length = kiln__buffer_retain(schedule->buffers[result->length_slot]);
    }
    node->carried = node->states > 0;
    kiln__node_store(graph, node, kiln__buffer_retain(schedule->buffers[result->slot]), 0,
                     visit->keeping == KILN__KEEP_SPARE);
}

static void store_results(kiln__evaluator *evaluator, const kiln__schedule *schedule) {
    kiln__graph *graph = &evaluator->graph;
    const kiln__walk *walk = &evaluator->walk;
    bool spares = false;
    for (int i = 0; i < schedule->result_count; i++)
        spares |= walk->visits[schedule->results[i].visit].keeping == KILN__KEEP_SPARE;
    graph->spare_round += spares;
    for (int i = 0; i < walk->count; i++) {
        kiln__node *node = walk->visits[i].node;
        node->seen = !walk->visits[i].ready && node->input_count > 0;
        if (walk->visits[i].survives)
            kiln__node_note_orphan(graph, node);
        if (spares && walk->visits[i].ready)
            node->superseded = graph->spare_round;
    }
    for (int i = 0; i < schedule->result_count; i++)
        store_result(graph, &walk->visits[schedule->results[i].visit], schedule, &schedule->results[i]);
    if (spares)
        kiln__graph_drop_spares(graph, graph->spare_round + 1 - SPARE_GRACE);
}

/* A run that stopped part-way may have overwritten the inputs that it was given, and dirtied the zeros. */
static void note_broken_run(kiln__evaluator *evaluator) {
    kiln__graph *graph = &evaluator->graph;
    kiln__buffer_release(graph->dev, evaluator->zeroed);
    evaluator->zeroed = NULL;
    for (int i = 0; i < evaluator->walk.count; i++) {
        kiln__node *node = evaluator->walk.visits[i].node;
        if (!evaluator->walk.visits[i].donated)
            continue;
        kiln__verdict_release(node->verdict);
        node->verdict = kiln__verdict_failed(&graph->verdicts, true);
    }
}

/* On the CPU the kernels run inside this call, so other threads get the graph meanwhile. Every node of the
 * walk lies below a kept one, and holding those keeps all alive. */
static kiln_status launch(kiln__evaluator *evaluator, kiln__schedule *schedule,
                          const kiln__launcher *launcher) {
    kiln__graph *graph = &evaluator->graph;
    const kiln__visit *visits = evaluator->walk.visits;
    if (kiln__logging(KILN__LOG_PLAN))
        kiln__log(KILN__LOG_PLAN, "of %d launches\n%s", schedule->step_count,
                  schedule->explanation ? schedule->explanation : "made before plans were logged");
    for (int i = 0; i < schedule->result_count; i++)
        kiln__node_retain(visits[schedule->results[i].visit].node);
    kiln__unlock(&graph->lock);
    kiln_status status = launcher ? launcher->launch(launcher->context, schedule)
                                  : kiln__steps_run(graph->dev, (size_t)schedule->step_count, schedule->steps,
                                                    &schedule->replay);
    kiln__lock(&graph->lock);
    if (status == KILN_OK)
        store_results(evaluator, schedule);
    else
        note_broken_run(evaluator);
    for (int i = 0; i < schedule->result_count; i++)
        kiln__node_release(graph, visits[schedule->results[i].visit].node);
    return status;
}

kiln_status kiln__run(kiln__evaluator *evaluator, kiln__schedule *schedule, const kiln__launcher *launcher,
                      bool jointly) {
    kiln__graph *graph = &evaluator->graph;
    kiln__verdict *records[KILN__MAX_RECORDS];
    int opened = 0;
    kiln_status status = fill_slots(evaluator, schedule);
    if (status == KILN_OK)
        status = claim_inputs(evaluator, schedule, jointly);
    if (status == KILN_OK)
        status = open_records(graph, schedule, jointly, records, &opened);
    if (status == KILN_OK) {
        patch_arguments(evaluator, schedule, records);
        status = launch(evaluator, schedule, launcher);
    }
    for (int i = 0; i < opened; i++) {
        kiln__verdict_launched(&graph->verdicts, records[i]);
        kiln__verdict_release(records[i]);
    }
    for (int i = 0; i < schedule->result_count; i++) {
        kiln__verdict_release(schedule->results[i].verdict);
        schedule->results[i].verdict = NULL;
    }
    empty_slots(graph->dev, schedule);
    return status;
}

#include "array/run/evaluate.h"

#include "base/log.h"

#include <stdlib.h>
#include <string.h>

/* Spare values outlive the one that follows from them by this many rounds, in case a second read needs them.
 */
enum { SPARE_GRACE = 1 };

/* More than the states of any one loop, whose last values a body's own temporaries may still hold. */
enum { MANY_ORPHANS = 6 };

void kiln__evaluator_init(kiln__evaluator *evaluator, kiln_device *dev) {
    evaluator->graph.dev = dev;
    kiln__mutex_init(&evaluator->graph.lock);
    kiln__mutex_init(&evaluator->order);
}

void kiln__evaluator_free(kiln__evaluator *evaluator) {
    kiln__graph *graph = &evaluator->graph;
    kiln__schedules_free(graph->dev, &evaluator->schedules);
    free(evaluator->walk.visits);
    kiln__buffer_release(graph->dev, evaluator->zeroed);
    kiln__buffer_release(graph->dev, evaluator->workspace);
    kiln__nodes_free(graph);
    kiln__verdicts_free(&graph->verdicts);
    kiln__functions_free(&graph->functions);
    kiln__mutex_destroy(&graph->lock);
    kiln__mutex_destroy(&evaluator->order);
}

void kiln__take_order(kiln__evaluator *evaluator) {
    if (kiln__try_lock(&evaluator->order))
        return;
    kiln__unlock(&evaluator->graph.lock);
    kiln__lock(&evaluator->order);
    kiln__lock(&evaluator->graph.lock);
}

/* ---- Views that need no kernel ---- */

static bool is_contiguous_view(const kiln__node *node) {
    const kiln__form *form = &node->form;
    return !kiln__node_is_ready(node) &&
           (form->op == KILN__RESHAPE ||
            (form->op == KILN__SLICE && form->step == 1 && kiln__extent(form, 0, form->axis) == 1));
}

/* What must be computed for `root`: nothing, if it is a run of a value that is there; else what it reshapes.
 */
static kiln__node *source_of(kiln__node *root) {
    kiln__node *below = root;
    while (is_contiguous_view(below))
        below = below->inputs[0];
    if (kiln__node_is_ready(below))
        return NULL;
    while (root->form.op == KILN__RESHAPE)
        root = root->inputs[0];
    return root;
}

static kiln_status share_buffer(kiln__graph *graph, kiln__node *root) {
    if (kiln__node_is_ready(root)) {
        kiln__node_commit(graph, root);
        return KILN_OK;
    }
    size_t offset = 0;
    kiln__node *below = root;
    while (is_contiguous_view(below)) {
        const kiln__form *form = &below->form;
        offset += (size_t)(form->start * kiln__extent(form, form->axis + 1, form->rank)) * form->type->size;
        below = below->inputs[0];
        if (kiln__verdict_join(&graph->verdicts, &root->verdict, below->verdict) != KILN_OK)
            return KILN_ERROR_MEMORY;
    }
    kiln__node_commit(graph, below);
    kiln__node_store(graph, root, kiln__buffer_retain(below->buffer), below->offset + offset, false);
    return KILN_OK;
}

/* ---- One run ---- */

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
    if (result->length_slot >= 0)
        node->length = kiln__buffer_retain(schedule->buffers[result->length_slot]);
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

/* ---- Evaluation ---- */

static kiln_status walk_from(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                             bool frugal) {
    kiln__node *few[16], **sources = count <= 16 ? few : malloc(count * sizeof(kiln__node *));
    if (!sources)
        return kiln__fail_memory();
    kiln__walk_request request = {0,       evaluator->state_count,
                                  sources, evaluator->states,
                                  frugal,  evaluator->graph.orphans >= MANY_ORPHANS};
    for (size_t i = 0; i < count; i++)
        if ((sources[request.root_count] = source_of(roots[i])))
            request.root_count++;
    kiln_status status = kiln__walk_run(&evaluator->walk, &request);
    if (sources != few)
        free(sources);
    return status;
}

kiln_status kiln__prepare(kiln__evaluator *evaluator) {
    kiln_device *dev = evaluator->graph.dev;
    kiln__schedule *schedule = kiln__schedule_new(dev, &evaluator->walk);
    if (!schedule)
        return kiln__last_status();
    kiln__unlock(&evaluator->order);
    kiln__unlock(&evaluator->graph.lock);
    kiln_status status = kiln__schedule_link(schedule);
    if (status != KILN_OK)
        kiln__schedule_free(dev, schedule);
    kiln__lock(&evaluator->order);
    kiln__lock(&evaluator->graph.lock);
    return status == KILN_OK ? kiln__schedules_add(dev, &evaluator->schedules, schedule) : status;
}

/* Fills the root's slot ahead of the run. */
static kiln_status offer(kiln__evaluator *evaluator, kiln__schedule *schedule, kiln__node *root,
                         kiln__buffer *destination) {
    const kiln__node *source = source_of(root);
    for (const kiln__result *r = schedule->results; r < schedule->results + schedule->result_count; r++) {
        const kiln__slot *slot = &schedule->slots[r->slot];
        if (evaluator->walk.visits[r->visit].node != source || slot->donor >= 0 ||
            slot->bytes != destination->bytes || destination->references > 1)
            continue;
        if (kiln__buffer_use(evaluator->graph.dev, destination, NULL, true) != KILN_OK)
            return kiln__last_status();
        schedule->buffers[r->slot] = kiln__buffer_retain(destination);
    }
    return KILN_OK;
}

static kiln_status compute(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                           kiln__buffer *destination, bool frugal) {
    for (;;) {
        kiln_status status = walk_from(evaluator, count, roots, frugal);
        if (status != KILN_OK || evaluator->walk.count == 0)
            return status;
        kiln__schedule *schedule = kiln__schedules_find(&evaluator->schedules, evaluator->walk.key);
        if (schedule && destination && offer(evaluator, schedule, roots[0], destination) != KILN_OK)
            return kiln__last_status();
        if (schedule)
            return kiln__run(evaluator, schedule, NULL, false);
        status = kiln__prepare(evaluator);
        if (status != KILN_OK)
            return status;
    }
}

kiln_status kiln__compute_into(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                               kiln__buffer *destination) {
    kiln__graph *graph = &evaluator->graph;
    kiln__watch_disturb();
    size_t stored = 0;
    while (stored < count && roots[stored]->form.op == KILN__STORED)
        stored++;
    if (stored == count)
        return KILN_OK;
    kiln_status status = kiln__verdicts_make_room(graph->dev, &graph->verdicts, &graph->lock);
    if (status != KILN_OK)
        return status;

    kiln__take_order(evaluator);
    status = compute(evaluator, count, roots, destination, false);
    /* What was added by choice, a loop's other states say, must not be why these roots fail. */
    if (status == KILN_ERROR_MEMORY)
        kiln__graph_drop_spares(graph, UINT64_MAX);
    if (status == KILN_ERROR_MEMORY || (status == KILN_ERROR_COMPILE && evaluator->state_count > 1))
        status = compute(evaluator, count, roots, destination, true);
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        status = share_buffer(graph, roots[i]);
    kiln__unlock(&evaluator->order);
    return status;
}

kiln_status kiln__explain(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                          kiln_format format, kiln__text *out) {
    kiln__take_order(evaluator);
    kiln_status status = walk_from(evaluator, count, roots, false);
    if (status == KILN_OK)
        status = kiln__walk_explain(evaluator->graph.dev, &evaluator->walk, format, out);
    kiln__unlock(&evaluator->order);
    return status;
}

kiln_status kiln__preview(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                          const kiln__traits *traits, kiln__kernel_visitor *visit, void *context) {
    kiln__take_order(evaluator);
    kiln_status status = walk_from(evaluator, count, roots, false);
    if (status == KILN_OK)
        status = kiln__walk_preview(evaluator->graph.dev, &evaluator->walk, traits, visit, context);
    kiln__unlock(&evaluator->order);
    return status;
}

kiln__buffer *kiln__allocate(kiln__evaluator *evaluator, size_t bytes) {
    kiln__graph *graph = &evaluator->graph;
    kiln__buffer *buffer = kiln__buffer_new(graph->dev, bytes);
    if (buffer || kiln__last_status() != KILN_ERROR_MEMORY)
        return buffer;
    kiln__take_order(evaluator);
    kiln__graph_drop_spares(graph, UINT64_MAX);
    kiln__unlock(&evaluator->order);
    for (size_t i = 0; i < evaluator->state_count; i++) {
        kiln__node *state = kiln__node_retain(evaluator->states[i]);
        kiln__compute(evaluator, 1, &state);
        kiln__node_release(graph, state);
    }
    return kiln__buffer_new(graph->dev, bytes);
}

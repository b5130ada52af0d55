/* Memory that arrays hold and could do without.
 *
 * A filter's buffer has room for every element, and only a copy frees the rest. That is cheap where little
 * was kept. Otherwise it waits until the result has lasted a while, as most do not. */
#include "array/run/evaluate.h"

enum { WORTH_FREEING = 1 << 20, LASTING_AGE = 8 };

static bool can_move(const kiln__node *node) {
    return !node->pins && node->buffer->references == 1 && !node->buffer->loans;
}

/* It needs `order`. */
static void shrink_from_age(kiln__graph *graph, int age) {
    for (kiln__node *node = graph->roomy, *next; node; node = next) {
        next = node->next;
        if (node->age < age || !can_move(node))
            continue;
        kiln__node_unlist(node);
        kiln__buffer *roomy = node->buffer, *fitted = kiln__buffer_new(graph->dev, kiln__node_bytes(node));
        bool copied = fitted && kiln__buffer_copy(graph->dev, fitted, roomy, 0, fitted->bytes) == KILN_OK;
        node->buffer = copied ? fitted : roomy;
        kiln__buffer_release(graph->dev, copied ? roomy : fitted);
    }
}

void kiln__age_room(kiln__evaluator *evaluator) {
    bool due = false;
    for (kiln__node *node = evaluator->graph.roomy; node; node = node->next) {
        node->age += node->age < LASTING_AGE;
        due |= node->age == LASTING_AGE && can_move(node);
    }
    if (!due)
        return;
    kiln__take_order(evaluator);
    shrink_from_age(&evaluator->graph, LASTING_AGE);
    kiln__unlock(&evaluator->order);
}

void kiln__note_room(kiln__evaluator *evaluator, kiln__node *filtered) {
    size_t bytes = kiln__node_bytes(filtered), room = filtered->buffer->bytes;
    if (room < WORTH_FREEING || room - bytes < room / 8)
        return;
    filtered->age = bytes <= room / 8 ? LASTING_AGE : 0;
    kiln__node_list(filtered, &evaluator->graph.roomy);
    kiln__age_room(evaluator);
}

void kiln__give_memory_back(kiln__evaluator *evaluator) {
    kiln__graph_drop_spares(&evaluator->graph, UINT64_MAX);
    shrink_from_age(&evaluator->graph, 0);
}

kiln__buffer *kiln__allocate(kiln__evaluator *evaluator, size_t bytes) {
    kiln__graph *graph = &evaluator->graph;
    kiln__buffer *buffer = kiln__buffer_new(graph->dev, bytes);
    if (buffer || kiln__last_status() != KILN_ERROR_MEMORY)
        return buffer;
    kiln__take_order(evaluator);
    kiln__give_memory_back(evaluator);
    kiln__unlock(&evaluator->order);
    for (size_t i = 0; i < evaluator->state_count; i++) {
        kiln__node *state = kiln__node_retain(evaluator->states[i]);
        kiln__compute(evaluator, 1, &state);
        kiln__node_release(graph, state);
    }
    return kiln__buffer_new(graph->dev, bytes);
}

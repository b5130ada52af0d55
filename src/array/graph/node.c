#include "array/graph/node.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(kiln__form) == 3 * sizeof(void *) + 104, "a form is hashed as bytes");

/* Leaves room to multiply by an element's size, and to add two of the products. */
#define MAX_ELEMENTS (INT64_MAX / 2 / KILN__MAX_ELEMENT_BYTES)

enum { USUAL_EXTRA = 64 };
#ifdef __SANITIZE_ADDRESS__
enum { MAX_UNUSED = 0 };
#else
enum { MAX_UNUSED = 4096 };
#endif

bool kiln__form_checks(const kiln__form *form) {
    if (form->op == KILN__GATHER)
        return form->mode != KILN__TRUSTED;
    return form->op == KILN__SCATTER || form->op == KILN__SEGMENTS || (form->fn && form->fn->checks);
}

kiln__label kiln__form_label(const kiln__form *form) {
    kiln__label label;
    size_t length = (size_t)snprintf(label.text, sizeof label.text, "%.64s[", form->type->name);
    for (int axis = 0; axis < form->rank; axis++)
        length += (size_t)snprintf(label.text + length, sizeof label.text - length, "%s%" PRId64,
                                   axis ? "," : "", form->dims[axis]);
    snprintf(label.text + length, sizeof label.text - length, "]");
    return label;
}

static bool count_elements(const kiln__form *form, int64_t *size) {
    if (form->type->size > KILN__MAX_ELEMENT_BYTES) {
        kiln__fail(KILN_ERROR_ARGUMENT, "%s takes %zu bytes, and an element may take at most %d",
                   form->type->name, form->type->size, KILN__MAX_ELEMENT_BYTES);
        return false;
    }
    int64_t product = 1;
    bool empty = false;
    for (int axis = 0; axis < form->rank; axis++) {
        empty |= form->dims[axis] == 0;
        if (form->dims[axis] &&
            (__builtin_mul_overflow(product, form->dims[axis], &product) || product > MAX_ELEMENTS)) {
            kiln__fail(KILN_ERROR_ARGUMENT, "%s has too many elements", kiln__form_label(form).text);
            return false;
        }
    }
    *size = empty ? 0 : product;
    return true;
}

static kiln__node *allocate(kiln__graph *graph, const kiln__form *form, int64_t size, size_t extra) {
    bool oversized = extra > USUAL_EXTRA, reused = graph->unused && !oversized;
    kiln__node *node = reused ? graph->unused : malloc(sizeof *node + (oversized ? extra : USUAL_EXTRA));
    if (!node) {
        kiln__fail_memory();
        return NULL;
    }
    if (reused) {
        graph->unused = node->next;
        graph->unused_count--;
    }
    static const kiln__node blank = {.references = 1};
    memcpy(&node->size, &blank.size, sizeof *node - sizeof *form);
    node->form = *form;
    node->size = size;
    node->serial = ++graph->serial;
    node->oversized = oversized;
    return node;
}

static void deallocate(kiln__graph *graph, kiln__node *node) {
    if (node->oversized || graph->unused_count >= MAX_UNUSED) {
        free(node);
        return;
    }
    node->next = graph->unused;
    graph->unused = node;
    graph->unused_count++;
}

void kiln__nodes_free(kiln__graph *graph) {
    for (kiln__node *node = graph->unused, *next; node; node = next) {
        next = node->next;
        free(node);
    }
}

static uint64_t stir(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 32;
}

/* A quick hash, whose hits are checked. Scalars count by value: they are never shared themselves, or a chance
 * equality would change a kernel. */
static kiln__digest identity_of(const kiln__form *form, int count, kiln__node *const *inputs) {
    uint64_t hash = stir((uintptr_t)form->fn + (uintptr_t)form->field + (uintptr_t)form->type,
                         (uint64_t)form->start * 64 + (uint64_t)form->step * 4096 + (uint64_t)form->op);
    for (int axis = 0; axis < form->rank; axis++)
        hash = stir(hash, (uint64_t)form->dims[axis] * 64 + (uint64_t)form->order[axis]);
    for (int i = 0; i < count; i++)
        hash = stir(hash, inputs[i]->form.op == KILN__SCALAR ? inputs[i]->identity.low : inputs[i]->serial);
    hash = stir(hash, (uint64_t)form->axis * 16 + (uint64_t)form->mode);
    return (kiln__digest){hash, 0};
}

static bool is_same_input(const kiln__node *a, const kiln__node *b) {
    return a == b || (a->form.op == KILN__SCALAR && b->form.op == KILN__SCALAR &&
                      a->form.type == b->form.type && kiln__digest_equal(a->identity, b->identity));
}

static bool is_same_recipe(const kiln__node *node, const kiln__form *form, int count,
                           kiln__node *const *inputs) {
    bool same = node->input_count == count && memcmp(&node->form, form, sizeof *form) == 0;
    for (int i = 0; i < count && same; i++)
        same = is_same_input(node->inputs[i], inputs[i]);
    return same;
}

kiln__node *kiln__node_new(kiln__graph *graph, const kiln__form *form, int count, kiln__node *const *inputs) {
    int64_t size;
    if (!count_elements(form, &size))
        return NULL;
    if (size == 0 || form->op == KILN__STORED) {
        kiln__form stored = kiln__form_like(form, KILN__STORED);
        return allocate(graph, &stored, size, 0);
    }
    kiln__digest identity = identity_of(form, count, inputs);
    kiln__node *twin = kiln__table_get(&graph->shareable, identity);
    if (twin && is_same_recipe(twin, form, count, inputs))
        return kiln__node_retain(twin);

    kiln__node *node = allocate(graph, form, size, (size_t)count * sizeof(kiln__node *));
    if (!node || (!twin && kiln__table_put(&graph->shareable, identity, node) != KILN_OK)) {
        free(node);
        return NULL;
    }
    kiln__function_use(form->fn, 1);
    node->identity = identity;
    node->shareable = !twin;
    node->input_count = count;
    for (int i = 0; i < count; i++) {
        kiln__node *input = node->inputs[i] = kiln__node_retain(inputs[i]);
        node->carried |= input->carried || input->seen;
        if (!kiln__node_is_ready(input) && input->depth > node->depth)
            node->depth = input->depth;
    }
    node->depth += form->op == KILN__APPLY || form->op >= KILN__CONCATENATE;
    return node;
}

kiln__node *kiln__node_scalar(kiln__graph *graph, const kiln__type *type, const kiln_arg *value) {
    kiln__form form = {.type = type, .op = KILN__SCALAR};
    int64_t size;
    kiln__node *node = count_elements(&form, &size) ? allocate(graph, &form, size, type->size) : NULL;
    if (!node)
        return NULL;
    if (!value) {
        memset(node->inputs, 0, type->size);
    } else if (kiln__type_convert(type, value, node->inputs) != KILN_OK) {
        free(node);
        return NULL;
    }

    node->identity = kiln__digest_of(node->inputs, type->size);

    return node;
}

void kiln__node_unshare(kiln__graph *graph, kiln__node *node) {
    if (node->shareable)
        kiln__table_remove(&graph->shareable, node->identity);
    node->shareable = false;
}

static void unlist_spare(kiln__node *node) {
    if (!node->previous)
        return;
    *node->previous = node->next;
    if (node->next)
        node->next->previous = node->previous;
    node->previous = NULL;
}

static void drop_reference(kiln__node *node, kiln__node **dying) {
    if (--node->references > 0)
        return;
    unlist_spare(node);
    node->next = *dying;
    *dying = node;
}

/* A list in place of recursion, since a recipe may be a million nodes deep. */
void kiln__node_release(kiln__graph *graph, kiln__node *node) {
    kiln__node *dying = NULL;
    if (node)
        drop_reference(node, &dying);
    while (dying) {
        node = dying;
        dying = node->next;
        for (int i = 0; i < node->input_count; i++)
            drop_reference(node->inputs[i], &dying);
        kiln__node_unshare(graph, node);
        if (node->buffer)
            kiln__buffer_release(graph->dev, node->buffer);
        if (node->length)
            kiln__buffer_release(graph->dev, node->length);
        graph->orphans -= node->orphan;
        kiln__verdict_release(node->verdict);
        kiln__function_use(node->form.fn, -1);
        deallocate(graph, node);
    }
}

void kiln__node_commit(kiln__graph *graph, kiln__node *node) {
    if (node->form.op == KILN__STORED)
        return;
    unlist_spare(node);
    kiln__node_unshare(graph, node);
    kiln__function_use(node->form.fn, -1);
    node->form = kiln__form_like(&node->form, KILN__STORED);
    for (int i = 0; i < node->input_count; i++)
        kiln__node_release(graph, node->inputs[i]);
    node->input_count = 0;
}

void kiln__node_store(kiln__graph *graph, kiln__node *node, kiln__buffer *buffer, size_t offset, bool spare) {
    node->buffer = buffer;
    node->offset = offset;
    node->seen = false;
    node->depth = 0;
    node->superseded = 0;
    if (!spare) {
        kiln__node_commit(graph, node);
        return;
    }
    node->next = graph->spares;
    node->previous = &graph->spares;
    if (node->next)
        node->next->previous = &node->next;
    graph->spares = node;
}

void kiln__graph_drop_spares(kiln__graph *graph, uint64_t round) {
    for (kiln__node *node = graph->spares, *next; node; node = next) {
        next = node->next;
        if (round != UINT64_MAX && (node->superseded == 0 || node->superseded >= round))
            continue;
        unlist_spare(node);
        kiln__buffer_release(graph->dev, node->buffer);
        node->buffer = NULL;
    }
}

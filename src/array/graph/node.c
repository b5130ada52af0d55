#include "array/graph/node.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(kiln__form) == 3 * sizeof(void *) + 104, "a form is compared as bytes");

/* Leaves room to multiply by an element's size, and to add two of the products. */
#define MAX_ELEMENTS (INT64_MAX / 2 / KILN__MAX_ELEMENT_BYTES)

enum { USUAL_EXTRA = 48, FIRST_BUCKETS = 1024 };
#ifdef __SANITIZE_ADDRESS__
enum { MAX_UNUSED = 0 };
#else
enum { MAX_UNUSED = 4096 };
#endif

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
    free(graph->buckets);
}

/* ---- Equal subexpressions ---- */

static uint64_t stir(uint64_t hash) {
    hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 32;
}

/* Its hits are checked. Scalars count by value: they are never shared themselves, or a chance equality would
 * change a kernel. */
static uint64_t hash_recipe(const kiln__form *form, int64_t size, int count, kiln__node *const *inputs) {
    uint64_t hash = (uintptr_t)form->fn + (uintptr_t)form->field + (uint64_t)form->op +
                    (uint64_t)size * 0x9E3779B1U + (uint64_t)form->start * 0x85EBCA77U +
                    (uint64_t)form->step * 0xC2B2AE3DU + (uint64_t)form->axis * 32;
    for (int i = 0; i < count; i++)
        hash =
            hash * 0x27D4EB2FU + (inputs[i]->form.op == KILN__SCALAR ? inputs[i]->hash : inputs[i]->serial);
    return stir(hash);
}

static bool is_same_input(const kiln__node *a, const kiln__node *b) {
    return a == b ||
           (a->form.op == KILN__SCALAR && b->form.op == KILN__SCALAR && a->form.type == b->form.type &&
            !a->placeholder && !b->placeholder && memcmp(a->inputs, b->inputs, a->form.type->size) == 0);
}

static bool is_same_recipe(const kiln__node *node, const kiln__form *form, int count,
                           kiln__node *const *inputs) {
    bool same = node->input_count == count && memcmp(&node->form, form, sizeof *form) == 0;
    for (int i = 0; i < count && same; i++)
        same = is_same_input(node->inputs[i], inputs[i]);
    return same;
}

static void share(kiln__node **buckets, size_t bucket_count, kiln__node *node) {
    kiln__node **bucket = &buckets[node->hash & (bucket_count - 1)];
    node->alike = *bucket;
    *bucket = node;
}

static bool add_buckets(kiln__graph *graph) {
    size_t count = graph->bucket_count ? 2 * graph->bucket_count : FIRST_BUCKETS;
    kiln__node **buckets = calloc(count, sizeof(kiln__node *));
    if (!buckets)
        return !kiln__fail_memory();
    for (size_t i = 0; i < graph->bucket_count; i++)
        for (kiln__node *node = graph->buckets[i], *next; node; node = next) {
            next = node->alike;
            share(buckets, count, node);
        }
    free(graph->buckets);
    graph->buckets = buckets;
    graph->bucket_count = count;
    return true;
}

/* ---- Lifetimes ---- */

kiln__node *kiln__node_new(kiln__graph *graph, const kiln__form *form, int count, kiln__node *const *inputs) {
    int64_t size;
    if (!count_elements(form, &size))
        return NULL;
    if (size == 0 || form->op == KILN__STORED) {
        kiln__form stored = kiln__form_like(form, KILN__STORED);
        return allocate(graph, &stored, size, 0);
    }
    if (graph->shareable_count == graph->bucket_count && !add_buckets(graph))
        return NULL;
    uint64_t hash = hash_recipe(form, size, count, inputs);
    for (kiln__node *twin = graph->buckets[hash & (graph->bucket_count - 1)]; twin; twin = twin->alike)
        if (twin->hash == hash && is_same_recipe(twin, form, count, inputs))
            return kiln__node_retain(twin);

    kiln__node *node = allocate(graph, form, size, (size_t)count * sizeof(kiln__node *));
    if (!node)
        return NULL;
    kiln__function_use(form->fn, 1);
    node->hash = hash;
    node->shareable = true;
    share(graph->buckets, graph->bucket_count, node);
    graph->shareable_count++;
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
    node->hash = kiln__digest_of(node->inputs, type->size).low;
    return node;
}

void kiln__node_list(kiln__node *node, kiln__node **list) {
    node->next = *list;
    node->previous = list;
    if (node->next)
        node->next->previous = &node->next;
    *list = node;
}

void kiln__node_unlist(kiln__node *node) {
    if (!node->previous)
        return;
    *node->previous = node->next;
    if (node->next)
        node->next->previous = node->previous;
    node->previous = NULL;
}

/* A list in place of recursion, since a recipe may be a million nodes deep. */
void kiln__node_free(kiln__graph *graph, kiln__node *node) {
    kiln__node_unlist(node);
    node->next = NULL;
    for (kiln__node *dying; node; node = dying) {
        dying = node->next;
        for (int i = 0; i < node->input_count; i++) {
            kiln__node *input = node->inputs[i];
            if (--input->references > 0)
                continue;
            kiln__node_unlist(input);
            input->next = dying;
            dying = input;
        }
        kiln__node_unshare(graph, node);
        if (node->buffer)
            kiln__buffer_release(graph->dev, node->buffer);
        if (node->length)
            kiln__buffer_release(graph->dev, node->length);
        graph->orphans -= node->orphan;
        if (node->verdict)
            kiln__verdict_release(node->verdict);
        kiln__function_use(node->form.fn, -1);
        deallocate(graph, node);
    }
}

void kiln__node_commit(kiln__graph *graph, kiln__node *node) {
    if (node->form.op == KILN__STORED)
        return;
    kiln__node_unlist(node);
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
    if (spare)
        kiln__node_list(node, &graph->spares);
    else
        kiln__node_commit(graph, node);
}

void kiln__graph_drop_spares(kiln__graph *graph, uint64_t round) {
    for (kiln__node *node = graph->spares, *next; node; node = next) {
        next = node->next;
        if (round != UINT64_MAX && (node->superseded == 0 || node->superseded >= round))
            continue;
        kiln__node_unlist(node);
        kiln__buffer_release(graph->dev, node->buffer);
        node->buffer = NULL;
    }
}
